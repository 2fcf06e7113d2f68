import fc from 'fast-check';
import { expect, test } from 'vitest';
import { countValues } from '../../src/json/json.ts';
import { append } from '../../src/text/append.ts';

test('appending pieces gives their concatenation', () => {
  const pieces = fc.array(fc.string({ unit: 'binary', maxLength: 400, size: 'max' }), { maxLength: 30 });
  fc.assert(
    fc.property(pieces, (list) => list.reduce(append, '') === list.join('')),
    { seed: 1 },
  );
});

test('counting the values of JSON text is blind to what its strings hold', () => {
  const count = (value) =>
    typeof value !== 'object' || value === null
      ? 0
      : Object.values(value).reduce((sum: number, item) => sum + count(item), Math.max(1, Object.keys(value).length));
  const tricky = fc.string({ unit: fc.constantFrom('"', '\\', ',', '[', '{', 'a') });
  fc.assert(
    fc.property(fc.tuple(tricky, fc.jsonValue(), tricky), (value) => {
      expect(countValues(JSON.stringify(value))).toBe(count(value));
    }),
    { seed: 1 },
  );
});

test.each([
  ['many escapes', `[${JSON.stringify('",'.repeat(10_000_000))},0]`, 2],
  ['one escape', `[${JSON.stringify(`"${','.repeat(30_000_000)}`)},0]`, 2],
  ['no end', '["\\",[', 1],
  ['half an escape at its end', '["\\",[\\', 1],
])('counting passes over a string with %s', (_, text, values) => {
  expect(countValues(text)).toBe(values);
});
