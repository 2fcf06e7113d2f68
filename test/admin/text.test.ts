import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { diffLines } from '../../src/admin/diff.ts';
import { formatSpan, formatUnits, parseUnits, splitArguments } from '../../src/admin/wording.ts';
import { printJson } from '../../src/cli/output.ts';
import { visible } from '../../src/text/visible.ts';

const without = (diff, omitted) => diff.flatMap(({ sign, text }) => (sign === omitted ? [] : [text])).join('\n');

it('keeps both texts whole in a diff', () => {
  const text = fc.array(fc.constantFrom('a', 'b', 'c', '')).map((lines) => lines.join('\n'));
  const property = fc.property(text, text, (before, after) => {
    const diff = diffLines(before, after);
    expect([without(diff, '+'), without(diff, '-')]).toEqual([before, after]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it('marks only what changed, and still shows all of a huge change', () => {
  expect(diffLines('a\nb\nc\nd', 'x\nb\nc\ny').map(({ sign }) => sign)).toEqual([...'-+  -+']);
  const [before, after] = ['a', 'b'].map((word) => Array.from({ length: 200_000 }, (_, i) => word + i).join('\n'));
  expect(diffLines(before, after)).toHaveLength(400_000);
});

it('lists the arguments of a diff that are not both text', () => {
  const diff = { old: 'from', new: 'to' };
  expect(splitArguments({ diff, arguments: { from: 'a', to: 5 } }).listed).toHaveLength(2);
  expect(splitArguments({ diff, arguments: { from: 'a', to: 'b', file: 'f' } }).listed).toEqual([['file', 'f']]);
});

it('prints JSON that is inert and parses to the same value', () => {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  const unit = fc.oneof(fc.constantFrom(...'\x1b\x7f\x9b\u202e\u2028\u{e0041}\\"\n'), fc.string({ unit: 'binary' }));
  const property = fc.property(fc.string({ unit }), (text) => {
    printJson({ [text]: text }, 0);
    const printed = write.mock.lastCall[0].slice(0, -1);
    expect(visible(printed)).toBe(printed);
    expect(JSON.parse(printed)).toEqual({ [text]: text });
  });
  try {
    fc.assert(property, { seed: 1 });
  } finally {
    write.mockRestore();
  }
});

it('reads plain numbers only', () => {
  expect(['0', ' 10.30 '].map(parseUnits)).toEqual([0, 10.3]);
  for (const text of ['', '1,000', '$50', '-1', '1e3', '0x10', '0.0000001']) expect(parseUnits(text)).toBeUndefined();
});

it('writes amounts as Intl does', () => {
  const { format } = new Intl.NumberFormat('en-US', { maximumFractionDigits: 6 });
  const amount = fc.bigInt(0n, 8n * 10n ** 15n).map((millionths) => Number(millionths) / 1e6);
  const property = fc.property(amount, amount, (a, b) => {
    expect([a, Math.floor(b)].map(formatUnits)).toEqual([a, Math.floor(b)].map(format));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
  expect(formatUnits(0.1 + 0.2)).toBe('0.3');
});

it('counts down in the two largest parts', () => {
  expect([-5, 1, 59_001, 3_725_000, 90_000_000].map(formatSpan)).toEqual(['0s', '1s', '1m 00s', '1h 02m', '1d 01h']);
});
