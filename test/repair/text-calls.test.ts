import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Holdback } from '../../src/repair/holdback.ts';
import { parseLiteral } from '../../src/repair/literal.ts';
import { isParseError } from '../../src/repair/parse-errors.ts';
import { booking, json, marked, tools, unmarked } from './spellings.ts';
import { outcome, split, tool } from './support.ts';

/** The outcome, which must not depend on the chunks. */
function read(content, reply = {}, context = {}) {
  const whole = outcome(tools, { content, ...reply }, context);
  expect(outcome(tools, { content, ...reply }, { ...context, chunks: content.split('') })).toEqual(whole);
  return whole;
}

describe.each(Object.entries({ ...marked, ...unmarked }))('%s', (family, call) => {
  test('is a call, alone or twice', () => {
    expect(read(call)).toMatchObject({ calls: [booking], text: '' });
    expect(read(`\n${call}\n${call}\n`).calls).toEqual([booking, booking]);
    expect(read(`<think>Hm.</think>\n${call}`).calls).toEqual([booking]);
    expect(read(`It would be free</think>${call}`).calls).toEqual([booking]);
  });

  test('is a call after prose only if it is marked', () => {
    const content = `Booking it now.\n${call}`;
    const expected = family in marked ? { calls: [booking], text: 'Booking it now.\n' } : { text: content };
    expect(read(content)).toMatchObject(expected);
  });

  test('is prose when quoted', () => {
    for (const content of [
      `It goes like so.\n\`\`\`\`\n${call}\n\`\`\`\``,
      `Here is one.\n${call}\nI have not sent it.`,
      `For example:\n${call}`,
      `The page says:\n${call}`,
      `${call} is how I would ask.`,
      `It looks like the one below:\n${call}`,
      `<think>\n${call}\n</think>No need.`,
    ]) {
      expect(read(content)).toEqual({ text: content });
    }
  });

  test('is never dispatched when cut off, incomplete, unoffered or with repair off', () => {
    expect(read(call, { done_reason: 'length' })).toEqual({ refused: 'cut_off' });
    expect(read(call.replace('book', 'unbook'))).not.toHaveProperty('calls');
    expect(read(call, {}, { repair: false })).toEqual({ text: call });
    for (let end = 1; end <= call.lastIndexOf('8') + 1; end++) {
      expect(outcome(tools, { content: call.slice(0, end) })).not.toHaveProperty('calls');
    }
  });
});

test.each([
  '<tool_call>{"name": "book", "arguments": {"room": "Oak", "room": "Elm", "seats": 8}}</tool_call>',
  '<tool_call>{"name": "book", "arguments": {"room": "C:\\new\\dir", "seats": 8}}</tool_call>',
  '<tool_call>{"name": "book", "arguments": {"room": "Oak", "seats": 9007199254740993}}</tool_call>',
  '<tool_call>{"name": "book", "arguments": {"room": "Oak", "seats": 8}, "dry_run": true}</tool_call>',
  `<tool_call>${json}</tool_call><tool_call>{"name": "book", "argum`,
  `<tool_call>${json}</tool_call>\nThe room is yours.`,
  `<tool_call>${json}</tool_call>\nOr else.\n<tool_call>${json}</tool_call>`,
  '<function=book><parameter=room>Oak<parameter=seats>8</parameter></function>',
  '{"name": "book", "arguments": {"room": "Oak", "seats": 8}',
  `${json}}`,
  `<tool_call>\n${json}}\n</tool_call>`,
  `<tool_call>${json} // books it\n</tool_call>`,
  '<tool_call>{"name": "book", "arguments": {"room": "Oak"}}, "seats": 8}}',
  `One moment.\n<tool_call>${json}</function>`,
  `One moment.\n${marked.hermes}\n<tool_response>{"booked": true}</tool_response>\nDone.`,
  '[book(room=name, seats=8)]',
  '[book("Oak", 8)]',
  '[book(room="Oak", seats=4+4)]',
  `<tool_call>${'['.repeat(100_000)}`,
])('has no single reading: %#', (content) => {
  expect(read(content)).toEqual({ refused: 'malformed' });
});

test.each([
  '{"name": "book"}',
  '{"name": "book", "description": "Books a room", "parameters": {}}',
  '{"name": "sine", "parameters": {"hertz": 50}}',
  '[book](https://example.com)',
  '```python\nbook(room=name, seats=8)\n```',
  '```python\nprint("book")\n```',
  `Use \`<tool_call>${json}</tool_call>\``,
  `> <tool_call>${json}</tool_call>`,
  `It ends in \`</think>\` ${json}`,
  '<tool_call> is the tag that Qwen uses.',
  'book(room, seats) reserves a room.',
  'clock.now() tells the time.',
  '[',
])('stays text: %s', (content) => {
  expect(read(content)).toEqual({ text: content });
});

test.each(['One moment. ', '好的。', 'One moment'])('a marked call may follow %j on its line', (text) => {
  for (const call of [marked.hermes, marked.mistral])
    expect(read(text + call)).toMatchObject({ calls: [booking], text });
});

test.each(['It looks like Oak is free, so let me book it:\n', 'I would be happy to book that:\n'])(
  '%j introduces no example',
  (text) => expect(read(text + marked.hermes)).toMatchObject({ calls: [booking], text }),
);

test('a key of millions of letters has no reading', () => {
  expect(outcome(tools, { content: `<tool_call>{ж${'a'.repeat(12e6)}` })).toEqual({ refused: 'malformed' });
});

test('XML values keep their inner space, and take their types from the schema', () => {
  const properties = { code: { type: 'string' }, body: { type: 'string' }, tags: { type: 'array' } };
  const values = { code: '007', body: '  if a < b:\n    "x"\n', tags: '["a"]' };
  const elements = Object.entries(values).map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>`);
  const { calls } = outcome([tool('save', properties)], { content: `<function=save>${elements.join('')}</function>` });
  expect(calls[0].arguments).toEqual({ ...values, tags: ['a'] });
});

describe('a reply', () => {
  const tool_calls = [{ function: booking }];

  test('that repeats its parsed call as text runs it once; one with another call is asked again', () => {
    expect(read(json, { tool_calls })).toEqual({ calls: [booking], text: '', repairs: [] });
    expect(read(marked.hermes.replace('Oak', 'Elm'), { tool_calls })).toEqual({ refused: 'malformed' });
  });

  test('of prose may be cut off', () => {
    expect(read('Once upon', { done_reason: 'length' })).toEqual({ text: 'Once upon' });
  });

  test('may be empty only without tools, or as a plain stop after a result', () => {
    expect(read(' \n')).toEqual({ refused: 'empty' });
    expect(read('', { done_reason: 'length' })).toEqual({ refused: 'cut_off' });
    expect(read('', { eval_count: 30 }, { afterToolResult: true })).toEqual({ refused: 'empty' });
    expect(read('', { eval_count: 1 }, { afterToolResult: true })).toEqual({ text: '' });
    expect(outcome([], { content: '' })).toEqual({ text: '' });
  });
});

describe('holdback', () => {
  test.each([
    ['The', ' room', ' is', ' free', '.', ' 1 < 2', '\n', 'Go'],
    ['{"city"', ': "Oslo"}'],
    ['[1', ', 2]'],
    ['```js', '\nbook()'].map((chunk, index) => (index ? chunk : `${chunk}\n`)),
    ['<div', '>'],
  ])('does not delay %j', (...chunks) => {
    const holdback = new Holdback(['book']);
    expect(chunks.map((chunk) => holdback.push(chunk))).toEqual(chunks);
  });

  test.each([
    ['Hi.\n<tool', 'box>', 'Hi.\n'],
    ['{"name": ', '"Dewey the', ''],
    ['boo', 'ts', ''],
    [`\`\`\`json\n${json}\n\`\`\`\n`, 'That', ''],
  ])('lets %j go at %j', (first, second, early) => {
    const holdback = new Holdback(['book']);
    expect(holdback.push(first)).toBe(early);
    expect(early + holdback.push(second)).toBe(first + second);
  });

  test('keeps nothing when no tool is offered', () => {
    expect(new Holdback([]).push(marked.hermes)).toBe(marked.hermes);
  });

  test('loses no text and gives one outcome, for any mix of fragments in any chunks', () => {
    const calls = Object.values({ ...marked, ...unmarked });
    const fragment = fc.oneof(
      fc.constantFrom(...calls),
      fc
        .tuple(fc.constantFrom(...calls), fc.nat(90), fc.nat(90))
        .map(([call, from, to]) => call.slice(from % 3 && from, to)),
      fc.constantFrom('\n', ' ', '`', '```', 'Done.', 'so', ':', '"', '\\', '<think>', '</think>', ' '.repeat(390)),
    );
    const holds = (fragments, cuts) => {
      const content = fragments.join('');
      const chunks = split(content, cuts);
      const holdback = new Holdback(['book']);
      expect(chunks.map((chunk) => holdback.push(chunk)).join('') + holdback.rest()).toBe(content);
      expect(outcome(tools, { content }, { chunks })).toEqual(read(content));
    };
    fc.assert(fc.property(fc.array(fragment, { maxLength: 5 }), fc.array(fc.nat()), holds), { seed: 1, numRuns: 2000 });
  });
});

test('any JSON reads as JSON.parse reads it', () => {
  const same = (text) => {
    expect(parseLiteral(text)).toEqual(JSON.parse(text));
  };
  fc.assert(fc.property(fc.json({ stringUnit: 'binary', maxDepth: 5 }), same), { seed: 1, numRuns: 500 });
});

test.each([
  ['failed to parse JSON: invalid character', true],
  ['empty function name', true],
  ['XML syntax error on line 3: unexpected EOF', true],
  ["error parsing tool call: raw='{', err=unexpected end", true],
  ["tool 'x' not found", true],
  ['llama-server returned invalid tool call arguments for "x"', true],
  ["model 'x' not found", false],
  ['model runner has unexpectedly stopped', false],
  ['the input length exceeds the context length', false],
])('%s: a parse error? %s', (text, expected) => {
  expect(isParseError(text)).toBe(expected);
});
