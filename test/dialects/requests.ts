import type { Wire } from './wire.ts';

// One request for each dialect that uses every feature which Ollama's own translation keeps.

/** A PNG of one pixel. */
export const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==';
export const PIXEL_URL = `data:image/png;base64,${PIXEL}`;

const name = 'get_weather';
const description = 'Weather in a city';
const parameters = {
  type: 'object',
  properties: {
    unit: { anyOf: [{ type: 'string', enum: ['C', 'F'] }, { type: 'null' }] },
    city: { type: 'string', description: 'Its <name> & "country"' },
  },
  required: ['city'],
};
const args = { unit: 'C', city: 'Zürich' };
const text = (words: string, type = 'text') => ({ type, text: words });
const source = { type: 'base64', media_type: 'image/png', data: PIXEL };

export const RICH: Record<string, Wire> = {
  '/api/chat': {
    messages: [
      { role: 'SYSTEM', content: 'Be brief.' },
      { role: 'user', content: 'Where is this?', images: [PIXEL] },
      {
        role: 'assistant',
        content: 'A moment.',
        thinking: 'Hm.',
        tool_calls: [{ id: 'a', function: { index: 0, name, arguments: args } }],
      },
      { role: 'tool', content: 'rain', tool_name: name, tool_call_id: 'a' },
      { role: 'user', content: 'one call' },
    ],
    tools: [{ type: 'function', function: { name, description, parameters } }],
    options: { seed: 7, temperature: 0.5 },
    think: true,
    keep_alive: '5m',
  },
  '/v1/chat/completions': {
    messages: [
      { role: 'system', content: [text('Be brief.'), text('Be kind.')] },
      { role: 'developer', content: 'No jokes.' },
      { role: 'user', content: [text('Where is this?'), { type: 'image_url', image_url: { url: PIXEL_URL } }] },
      {
        role: 'assistant',
        content: null,
        reasoning: 'Hm.',
        tool_calls: [{ id: 'a', type: 'function', function: { name, arguments: JSON.stringify(args) } }],
      },
      { role: 'tool', content: 'rain', tool_call_id: 'a' },
      { role: 'user', content: 'one call' },
    ],
    tools: [{ type: 'function', function: { name, description, parameters, strict: true } }],
    stream_options: { include_usage: true },
    max_tokens: 200,
    seed: 7,
    stop: 'END',
    reasoning_effort: 'low',
  },
  '/v1/responses': {
    instructions: 'Be brief.',
    input: [
      {
        role: 'user',
        content: [
          text('Where ', 'input_text'),
          text('is this?', 'input_text'),
          { type: 'input_image', image_url: PIXEL_URL },
        ],
      },
      { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'Hm.' },
      { type: 'message', role: 'assistant', content: [text('A moment.', 'output_text')] },
      { type: 'function_call', call_id: 'a', name, arguments: JSON.stringify(args) },
      { type: 'function_call', call_id: 'b', name, arguments: '{"city":"Oslo"}' },
      { type: 'function_call_output', call_id: 'a', output: 'rain' },
      { type: 'function_call_output', call_id: 'b', output: [text('snow', 'input_text')] },
      { role: 'user', content: 'one call' },
    ],
    tools: [{ type: 'function', name, description, parameters }],
    max_output_tokens: 200,
    reasoning: { effort: 'low' },
  },
  '/v1/messages': {
    system: [text('Be brief. '), text('Be kind.')],
    messages: [
      { role: 'user', content: [text('Where is this?'), { type: 'image', source }] },
      {
        role: 'assistant',
        content: [
          { type: 'thinking', thinking: 'Hm.', signature: '' },
          text('A moment.'),
          { type: 'tool_use', id: 'a', name, input: args },
        ],
      },
      { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: [text('rain')] }, text('one call')] },
    ],
    tools: [{ name, description, input_schema: parameters }],
    max_tokens: 200,
    top_k: 5,
    stop_sequences: ['END'],
    thinking: { type: 'enabled', budget_tokens: 100 },
  },
};

/** The least that every dialect accepts: each reads its own fields and drops the others. */
export function plain(model: string, content: string): Wire {
  return { model, messages: [{ role: 'user', content }], input: content, max_tokens: 200 };
}
