import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Failure } from '../../src/conversation/failure.ts';
import { chatCompletions } from '../../src/dialects/chat-completions.ts';
import type { Dialect } from '../../src/dialects/dialect.ts';
import { messages } from '../../src/dialects/messages.ts';
import { native } from '../../src/dialects/native.ts';
import { responses } from '../../src/dialects/responses.ts';
import { PIXEL, PIXEL_URL, plain, RICH } from './requests.ts';
import { DIALECTS, type Wire } from './wire.ts';

const read = (dialect: Dialect, fields: Wire) => dialect.read({ ...plain('m', 'hi'), ...fields }).conversation;
const refusal = (kind: string, start: string) =>
  expect.objectContaining({ kind, message: expect.stringContaining(start) });
/** A tool in the forms of all dialects at once. */
const tool = (name: string, parameters: Wire = { type: 'object' }) => ({
  ...{ type: 'function', function: { name, parameters } },
  ...{ name, parameters, input_schema: parameters },
});
const many = (length: number, item: Wire) => Array.from({ length }, () => item);

describe.each(DIALECTS)('reading $path', ({ path, dialect }) => {
  it('lets no unknown field through', () => {
    const extra = (_key: string, value: Wire) =>
      value?.role || value?.name === 'get_weather' ? { ...value, smuggled: 1 } : value;
    const body = JSON.parse(JSON.stringify({ ...RICH[path], smuggled: 1, _debug_render_only: true }, extra));
    expect(JSON.stringify(read(dialect, body))).not.toMatch(/smuggled|_debug/);
  });

  it.each(['MODEL', 'Stream', 'tool\u017f', 'TOOLS'])('refuses the spelling %s', (key) => {
    expect(() => read(dialect, { [key]: [] })).toThrow(refusal('bad_request', `${key} must be spelt`));
  });

  it('refuses other spellings in a message and in a schema', () => {
    const list = [{ role: 'user', ROLE: 'system', content: 'hi' }];
    expect(() => read(dialect, { messages: list, input: list })).toThrow('[0].ROLE must be spelt "role"');
    const nested = { properties: { a: { anyOf: [{ Required: ['b'] }] } } };
    expect(() => read(dialect, { tools: [tool('f', nested)] })).toThrow('.properties["a"].Required must be spelt');
    expect(read(dialect, { tools: [tool('f', { properties: { Type: {}, Required: {} } })] }).tools).toHaveLength(1);
  });

  it('keeps one of two equal tools, and refuses two that differ', () => {
    expect(read(dialect, { tools: [tool('f'), tool('f')] }).tools).toHaveLength(1);
    const tools = [tool('f'), tool('f', { required: ['a'] })];
    expect(() => read(dialect, { tools })).toThrow(refusal('bad_request', 'defines "f" twice'));
  });

  it.each(['web_search', 'web_search_20250305', 'web_search_preview', 'code_interpreter'])('forbids %s', (type) => {
    expect(() => read(dialect, { tools: [{ type, name: 'f' }] })).toThrow(
      refusal('forbidden', `tools[0].type is "${type}"`),
    );
  });

  it("accepts the agent's own function named web_search", () => {
    expect(read(dialect, { tools: [tool('web_search')] }).tools[0]?.function.name).toBe('web_search');
  });

  it('holds its limits exactly', () => {
    const history = (length: number) => ({
      messages: many(length, { role: 'user', content: 'a' }),
      input: many(length, { role: 'user', content: 'a' }),
    });
    expect(read(dialect, history(20_000)).messages).toHaveLength(20_000);
    expect(() => read(dialect, history(20_001))).toThrow('the limit is 20000');
    expect(() => read(dialect, { tools: many(1025, tool('f')) })).toThrow('the limit is 1024');
    expect(() => read(dialect, { tools: [tool('f'.repeat(257))] })).toThrow('name is longer than the limit of 256');
    expect(() => read(dialect, { model: 'm'.repeat(1025) })).toThrow('model is longer');
    expect(() => read(dialect, { model: null })).toThrow('model is required');
  });

  it('refuses more than 1,024 calls in a message', () => {
    const content = path === '/v1/messages' ? many(1025, { type: 'tool_use', id: 'a', name: 'f' }) : '';
    const body = {
      messages: [{ role: 'assistant', content, tool_calls: many(1025, { function: { name: 'f' } }) }],
      input: many(1025, { type: 'function_call', name: 'f' }),
    };
    expect(() => read(dialect, body)).toThrow(/limit (is|of) 1024/);
  });

  it('throws nothing but a Failure, and what it accepts is a valid native request', () => {
    const seed = { model: 'm', tool_choice: { type: 'auto' }, response_format: {}, text: {}, ...RICH[path] };
    const places = (value: Wire): string[][] =>
      typeof value === 'object' && value
        ? Object.keys(value).flatMap((key) => [[key], ...places(value[key]).map((rest) => [key, ...rest])])
        : [];
    const words = [
      'tool',
      'function',
      'namespace',
      'allowed_tools',
      'image',
      'tool_result',
      '__proto__',
      'constructor',
    ];
    const junk = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constantFrom<Wire>(undefined, null, '', [], [null], [[]], {}, [{}], { toString: 1 }, ...words),
    );
    const edits = fc.array(fc.tuple(fc.constantFrom(...places(seed)), junk), { minLength: 1, maxLength: 3 });
    let accepted = 0;
    const property = fc.property(edits, (list) => {
      const body = structuredClone(seed);
      for (const [place, value] of list.toSorted((a, b) => b[0].length - a[0].length)) {
        place.slice(0, -1).reduce((inner, key) => inner[key], body)[place.at(-1) as string] = value;
      }
      let conversation: Wire;
      try {
        conversation = dialect.read(JSON.parse(JSON.stringify(body))).conversation;
      } catch (error) {
        expect(error).toBeInstanceOf(Failure);
        return;
      }
      accepted++;
      const { toolChoice, singleCall, thinkIfAble, settings, ...rest } = conversation;
      expect(native.read({ ...rest, ...settings }).conversation).toMatchObject(rest);
    });
    fc.assert(property, { seed: 11, numRuns: 1500 });
    expect(accepted).toBeGreaterThan(100);
  });
});

describe('/api/chat', () => {
  it('takes null wherever Go does', () => {
    const nulls = (...keys: string[]) => Object.fromEntries(keys.map((key) => [key, null]));
    const body = {
      ...nulls('stream', 'format', 'think', 'options', 'keep_alive', 'truncate', 'shift', 'logprobs', 'top_logprobs'),
      messages: [
        { role: 'USER', ...nulls('content', 'thinking', 'images', 'tool_calls', 'tool_name', 'tool_call_id') },
        { role: 'assistant', tool_calls: [{ id: null, function: { name: 'f', arguments: null } }] },
      ],
      tools: [{ type: null, function: { name: 'f', description: null, parameters: null } }],
    };
    expect(read(native, body)).toStrictEqual({
      model: 'm',
      stream: true,
      settings: {},
      messages: [
        { role: 'user', content: '' },
        { role: 'assistant', content: '', tool_calls: [{ function: { name: 'f', arguments: {} } }] },
      ],
      tools: [{ type: 'function', function: { name: 'f' } }],
    });
  });

  it('reads a request to unload', () => {
    const { messages, settings } = native.read({ model: 'm', keep_alive: 0 }).conversation;
    expect({ messages, settings }).toEqual({ messages: [], settings: { keep_alive: 0 } });
  });

  it('passes settings and schemas on untouched', () => {
    const settings = { format: { type: 'object' }, think: 'low', options: { Seed: 1 }, truncate: false, shift: false };
    const offered = tool('f');
    const conversation = read(native, { ...settings, tools: [offered] });
    expect(conversation.settings).toEqual(settings);
    expect(conversation.tools[0]?.function.parameters).toBe(offered.function.parameters);
  });

  it.each([
    [{ 'thin\u212a': true }, 'thin\u212a must be spelt "think"'],
    [{ messages: [{ content: [] }] }, 'messages[0].content must be a string, not an array'],
    [{ messages: [{}, { images: [1] }] }, 'messages[1].images[0] must be a string, not a number'],
    [
      { messages: [{ tool_calls: [{ function: { arguments: '{}' } }] }] },
      'tool_calls[0].function.arguments must be an',
    ],
    [{ messages: [{ tool_calls: [{ function: { Name: 'f' } }] }] }, 'messages[0].tool_calls[0].function.Name must be'],
    [{ tools: [{ type: 'function', name: 'f' }] }, 'tools[0].function.name is required'],
    [{ stream: 'yes' }, 'stream must be true or false, not a string'],
  ])('names the field at fault in %j', (fields, message) => {
    expect(() => read(native, fields)).toThrow(refusal('bad_request', message));
  });
});

describe('the /v1 dialects', () => {
  const schema = { type: 'object' };

  it.each([
    [chatCompletions, {}, { options: { temperature: 1, top_p: 1, num_predict: 200 } }],
    [responses, {}, { options: { temperature: 1 } }],
    [messages, {}, { options: { num_predict: 200 } }],
    [messages, { thinking: { type: 'enabled' } }, { options: { num_predict: 200 } }],
  ])("keep Ollama's sampling defaults (%#)", (dialect, fields, settings) => {
    expect(read(dialect, fields).settings).toStrictEqual(settings);
  });

  it.each([
    [chatCompletions, { max_completion_tokens: 9, stop: 'x' }, { options: { num_predict: 9, stop: ['x'] } }],
    [chatCompletions, { response_format: { type: 'json_schema', json_schema: { schema } } }, { format: schema }],
    [chatCompletions, { response_format: { type: 'json_object' } }, { format: 'json' }],
    [chatCompletions, { reasoning_effort: 'none', logprobs: true }, { think: false, logprobs: true }],
    [responses, { text: { format: { type: 'json_schema', schema } } }, { format: schema }],
    [
      responses,
      { reasoning: { effort: 'minimal' }, max_output_tokens: 9 },
      { think: 'low', options: { num_predict: 9 } },
    ],
    [messages, { output_config: { format: { type: 'json_schema', schema } } }, { format: schema }],
    [messages, { output_config: { effort: 'xhigh' } }, { think: 'high' }],
    [messages, { thinking: { type: 'disabled' }, output_config: { effort: 'low' } }, { think: false }],
  ])('translate settings (%#)', (dialect, fields, settings) => {
    expect(read(dialect, fields).settings).toMatchObject(settings);
  });

  it.each([
    [chatCompletions, { tool_choice: 'none' }, { toolChoice: 'none' }],
    [chatCompletions, { tool_choice: { type: 'function', function: { name: 'g' } } }, { toolChoice: { name: 'g' } }],
    [
      chatCompletions,
      { tool_choice: 'required', parallel_tool_calls: false },
      { toolChoice: 'required', singleCall: true },
    ],
    [responses, { tool_choice: { type: 'function', name: 'g' } }, { toolChoice: { name: 'g' } }],
    [
      responses,
      { tool_choice: { type: 'allowed_tools', mode: 'required', tools: [{ name: 'g' }] } },
      { toolChoice: 'required', tools: [{ function: { name: 'g' } }] },
    ],
    [
      responses,
      { tools: [{ type: 'namespace', name: 'n', tools: [tool('f')] }] },
      { tools: [{ function: { name: 'n.f' } }] },
    ],
    [
      messages,
      { tool_choice: { type: 'any', disable_parallel_tool_use: true } },
      { toolChoice: 'required', singleCall: true },
    ],
    [messages, { tool_choice: { type: 'tool', name: 'g' } }, { toolChoice: { name: 'g' } }],
    [messages, { tools: [{ type: 'bash_20250124', name: 'bash' }] }, { tools: [{ function: { name: 'bash' } }] }],
  ])('translate the choice of tools (%#)', (dialect, fields, expected) => {
    expect(read(dialect, { tools: [tool('f'), tool('g')], ...fields })).toMatchObject(expected);
  });

  it('keep a result in parts together with its call', () => {
    const parts = [
      { type: 'text', text: '12' },
      { type: 'image_url', image_url: PIXEL_URL },
      { type: 'text', text: '34' },
    ];
    const history = [
      { role: 'assistant', content: [], tool_calls: [{ id: 'a', function: { name: 'f', arguments: '' } }] },
      { role: 'tool', tool_call_id: 'a', content: parts },
    ];
    expect(read(chatCompletions, { messages: history }).messages).toStrictEqual([
      { role: 'assistant', content: '', tool_calls: [{ id: 'a', function: { name: 'f', arguments: {} } }] },
      { role: 'tool', content: '12\n34', images: [PIXEL], tool_name: 'f', tool_call_id: 'a' },
    ]);
  });

  it('spare a reference to the words before a call, and no other', () => {
    const input = (id: string, next: Wire) => ({ input: [{ type: 'item_reference', id }, next] });
    const call = { type: 'function_call', name: 'f' };
    expect(read(responses, input('msg_1', call)).messages).toMatchObject([
      { tool_calls: [{ function: { name: 'f' } }] },
    ]);
    expect(() => read(responses, input('fc_1', call))).toThrow('input[0].type is an item_reference');
    expect(() => read(responses, input('msg_1', { role: 'user' }))).toThrow('input[1].type follows an item_reference');
  });

  it('start a thread, and ask for the whole history in place of continuing one', () => {
    expect(read(messages, { thread: { type: 'create' } }).messages).toHaveLength(1);
    expect(() => read(messages, { thread: { type: 'continue' } })).toThrow(refusal('not_found', 'whole history'));
  });

  const url = 'https://example.com/cat.png';
  const saying = (part: Wire) => [{ role: 'user', content: [part] }];
  it.each([
    [
      chatCompletions,
      { messages: saying({ type: 'image_url', image_url: { url } }) },
      'image_url.url points to a remote',
    ],
    [responses, { input: saying({ type: 'input_image', image_url: url }) }, 'image_url points to a remote'],
    [messages, { messages: saying({ type: 'image', source: { type: 'url', url } }) }, 'source.url points to a remote'],
    [chatCompletions, { messages: [] }, 'messages is required'],
    [chatCompletions, { tool_choice: { function: { name: 'f' } } }, 'tool_choice names "f"'],
    [responses, { previous_response_id: 'resp_1' }, 'previous_response_id needs stored responses'],
    [responses, { input: [{ type: 'item_reference', id: 'msg_1' }] }, 'store: false'],
    [responses, { input: [{ type: 'function_call', arguments: '[]' }] }, 'input[0].arguments must be the JSON text'],
    [messages, { output_config: { effort: 3 } }, 'output_config.effort must be a string'],
    [messages, { max_tokens: 0 }, 'max_tokens is required'],
  ])('refuse what they cannot carry (%#)', (dialect, fields, message) => {
    expect(() => read(dialect, fields)).toThrow(refusal('bad_request', message));
  });
});
