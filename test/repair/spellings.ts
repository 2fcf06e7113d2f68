import { tool } from './support.ts';

export const tools = [tool('book', { room: { type: 'string' }, seats: { type: 'integer' } }), tool('clock.now', {})];
export const booking = { name: 'book', arguments: { room: 'Oak', seats: 8 } };

const args = '{"room": "Oak", "seats": 8}';
export const json = `{"name": "book", "arguments": ${args}}`;
const python = 'book(room="Oak", seats=8)';
const parameters = '<parameter name="room">Oak</parameter>\n<parameter name="seats">8</parameter>';

/** `booking`, announced by a tag or a token. */
export const marked = {
  hermes: `<tool_call>\n${json}\n</tool_call>`,
  'hermes, left open': `<tool_call>${json}`,
  'hermes, fenced within': `<tool_call>\n\`\`\`json\n${json}\n\`\`\`\n</tool_call>`,
  'hermes, in Python quotes': `<tool_call>{'arguments': {'room': 'Oak', 'seats': 8,}, 'name': 'book'}</tool_call>`,
  'qwen coder': `<tools>\n${json}\n</tools>`,
  'qwen xml':
    '<tool_call>\n<function=book>\n<parameter=room>\nOak\n</parameter>\n<parameter=seats>\n8\n</parameter>\n</function>\n</tool_call>',
  seed: '<seed:tool_call><function=book><parameter=room>Oak</parameter><parameter=seats>8</parameter></function></seed:tool_call>',
  minimax: `<minimax:tool_call>\n<invoke name="book">\n${parameters}\n</invoke>\n</minimax:tool_call>`,
  glm: '<tool_call>book\n<arg_key>room</arg_key>\n<arg_value>Oak</arg_value>\n<arg_key>seats</arg_key>\n<arg_value>8</arg_value>\n</tool_call>',
  'llama tag': `<|python_tag|>{"type": "function", "name": "book", "parameters": ${args}}<|eom_id|>`,
  'llama function': `<function=book>${args}</function>`,
  'llama function, with a space': `<function=book ${args}</function>`,
  'llama 4': `<|python_start|>[${python}]<|python_end|>`,
  mistral: `[TOOL_CALLS][{"name": "book", "arguments": ${args}, "id": "a1b2c3d4e"}]</s>`,
  'mistral with an id': `[TOOL_CALLS]book[CALL_ID]a1b2c3d4e[ARGS]${args}`,
  'mistral without ARGS': `[TOOL_CALLS]book${args}`,
  'deepseek r1': `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>book\n\`\`\`json\n${args}\n\`\`\`<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  'deepseek 3.1': `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>book<｜tool▁sep｜>${args}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  'deepseek 3.2': `<｜DSML｜function_calls>\n<｜DSML｜invoke name="book">\n${parameters.replace(/parameter/g, '｜DSML｜parameter')}\n</｜DSML｜invoke>\n</｜DSML｜function_calls>`,
  kimi: `<|tool_call_begin|> functions.book:12 <|tool_call_argument_begin|> ${args} <|tool_call_end|>`,
  granite: `<|tool_call|>[${json}]`,
  phi: `functools[${json}]`,
  'phi 4': `<|tool_call|>[${json}]<|/tool_call|>`,
  nemotron: `<TOOLCALL>[${json}]</TOOLCALL>`,
  lfm: `<|tool_call_start|>[${python}]<|tool_call_end|>`,
  command: `<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "book", "parameters": ${args}}]<|END_ACTION|>`,
  internlm: `<|action_start|><|plugin|>\n{"name": "book", "parameters": ${args}}<|action_end|>`,
  'gemma 4': '<|tool_call>call:book{room:<|"|>Oak<|"|>,seats:8}<tool_call|>',
  functiongemma: '<start_function_call>call:book{room:<escape>Oak<escape>,seats:8}<end_function_call>',
  harmony: `<|channel|>commentary to=functions.book <|constrain|>json<|message|>${args}<|call|>`,
  'harmony, recipient first': `<|start|>assistant to=functions.book<|channel|>commentary json<|message|>${args}`,
};

/** `booking`, in forms that count only as the whole reply. */
export const unmarked = {
  json,
  list: `[\n  ${json}\n]`,
  'arguments first': `{"arguments": ${args}, "name": "book"}`,
  llama: `{"name": "book", "parameters": ${args}}`,
  tool: `{"tool": "book", "args": ${args}}`,
  openai: `{"id": "call_1", "type": "function", "function": {"name": "book", "arguments": ${JSON.stringify(args)}}}`,
  'openai message': `{"tool_calls": [{"function": ${json}}]}`,
  anthropic: `{"type": "tool_use", "id": "t1", "name": "book", "input": ${args}}`,
  'plain fence': `\`\`\`\n${json}\n\`\`\``,
  'fenced tags': `\`\`\`xml\n<tool_call>${json}</tool_call>\n\`\`\``,
  'closing tag only': `${json}\n</tool_call>`,
  'mistral, stripped': `book[ARGS]${args}`,
  'mistral, stripped of both tokens': `book${args}`,
  python,
  'python list': `[${python}]<end_of_turn>`,
  gemini: `\`\`\`tool_code\nprint(default_api.${python})\n\`\`\``,
};
