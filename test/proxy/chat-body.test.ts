import fc from 'fast-check';
import { expect, it } from 'vitest';
import { JsonBytes } from '../../src/json/json-bytes.ts';
import { ChatBody } from '../../src/ollama/chat-body.ts';

const escapedBy = (text) => {
  const json = new JsonBytes(0);
  json.raw('"');
  json.inString(text);
  return json.endWith('"').toString();
};

it('escapes every pair of bytes, at every place in a word, as JSON.stringify does', () => {
  const units = [...Array.from({ length: 130 }, (_, code) => String.fromCharCode(code)), '\u00a2', '\u071c', '😀'];
  const texts = units.flatMap((a) => units.flatMap((b) => ['', 'x', 'xx', 'xxx'].map((lead) => lead + a + b)));
  expect(texts.filter((text) => escapedBy(text) !== JSON.stringify(text))).toEqual([]);
});

it('escapes long text whole, whatever stands where it is cut into slices', () => {
  const unit = fc.constantFrom('a', '"', '\\', '\n', '\0', 'é', '語', '😀', '\ud800', '\udc00', '\u2028');
  const length = fc.tuple(fc.constantFrom(0, 16_380, 32_764), fc.nat(5));
  const property = fc.property(unit, length, fc.string({ unit }), (filler, [near, more], odd) => {
    const text = filler.repeat(near + more) + odd;
    expect(escapedBy(text) === JSON.stringify(text.toWellFormed())).toBe(true);
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});

it('spells any messages as JSON that reads back the same, with the latest settings', () => {
  const unit = fc.constantFrom('a', ' ', '"', '\\', '\n', '\0', 'é', '😀', '\u2028');
  const text = fc
    .tuple(fc.string({ unit, maxLength: 3 }), fc.constantFrom(0, 0, 500, 17_000))
    .map(([odd, length]) => '語'.repeat(length) + odd);
  const calls = fc.constant([{ id: 'c', function: { name: 'f', arguments: { a: 1 } } }]);
  const fields = { role: text, content: text, thinking: text, tool_name: text, tool_call_id: text, tool_calls: calls };
  const message = fc.record(
    { ...fields, images: fc.array(text, { minLength: 1, maxLength: 3 }) },
    { requiredKeys: ['role', 'content'] },
  );
  const property = fc.property(fc.array(message, { maxLength: 4 }), text, (messages, model) => {
    const body = new ChatBody('[{"type":"function"}]', messages);
    body.with({ model: 'first', think: true });
    expect(JSON.parse(body.with({ model }).toString())).toEqual({ model, messages, tools: [{ type: 'function' }] });
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});

it('measures the prompt in bytes, without its images', () => {
  const sizeOf = (message) => new ChatBody('[]', [{ role: 'user', content: '', ...message }]);
  const { bytes, images } = sizeOf({ content: '語'.repeat(1000), images: ['A'.repeat(9000), 'B'] });
  expect(bytes - sizeOf({}).bytes).toBeCloseTo(3000, -1);
  expect(images).toBe(2);
});
