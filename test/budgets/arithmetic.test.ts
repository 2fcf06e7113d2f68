import fc from 'fast-check';
import { expect, it } from 'vitest';
import { MAX_UNITS, toAmount, toUnits } from '../../src/budgets/amount.ts';
import { bucketAt } from '../../src/budgets/window.ts';
import { formatDuration, parseDuration } from '../../src/text/duration.ts';

const seeded = { seed: 7, numRuns: 2000 };

it('reads every amount of six decimals exactly', () => {
  fc.assert(
    fc.property(
      fc.oneof(fc.nat(1e8), fc.integer({ min: 0, max: MAX_UNITS * 1e6 })),
      (amount) => toAmount(toUnits(amount)) === amount,
    ),
    seeded,
  );
});

it('ignores the noise of sums and products', () => {
  const cents = fc.nat(1e7);
  fc.assert(
    fc.property(cents, cents, fc.nat(99), (a, b, n) => toAmount(a / 100 + (b / 100) * n) === (a + b * n) * 1e4),
    seeded,
  );
});

it('lets nothing be free, and refuses what is no amount', () => {
  expect([1e-300, 0.0000011, 0].map(toAmount)).toEqual([1, 2, 0]);
  for (const value of [-0.01, Number.NaN, Number.POSITIVE_INFINITY, MAX_UNITS + 1, '5', null])
    expect(toAmount(value)).toBeUndefined();
});

it('counts a charge for its whole sliding window, and hardly longer', () => {
  const property = fc.property(
    fc.integer({ min: 1, max: 3e9 }),
    fc.integer({ min: 1e12, max: 2e12 }),
    (milliseconds, now) => {
      const { bucket, notAfter } = bucketAt({ kind: 'sliding', milliseconds }, now, 25);
      return notAfter >= now + 25 && bucket >= notAfter + milliseconds && bucket <= now + milliseconds * 1.001 + 36;
    },
  );
  fc.assert(property, seeded);
});

it.each([
  ['day', 'UTC', '2027-01-02T23:59:59.999Z', '2027-01-03T00:00:00.000Z'],
  ['day', 'UTC', '2027-01-03T00:00:00.000Z', '2027-01-04T00:00:00.000Z'],
  ['day', 'Asia/Kolkata', '2027-01-02T19:00:00Z', '2027-01-03T18:30:00.000Z'],
  ['day', 'America/New_York', '2027-03-14T06:00:00Z', '2027-03-15T04:00:00.000Z'],
  ['week', 'UTC', '2027-01-03T12:00:00Z', '2027-01-04T00:00:00.000Z'],
  ['week', 'Europe/Berlin', '2027-01-03T23:30:00Z', '2027-01-10T23:00:00.000Z'],
  ['month', 'UTC', '2028-02-01T00:00:00Z', '2028-03-01T00:00:00.000Z'],
  ['month', 'Pacific/Auckland', '2026-12-31T12:00:00Z', '2027-01-31T11:00:00.000Z'],
])('ends the %s in %s that holds %s at %s', (period, timezone, now, end) => {
  expect(new Date(bucketAt({ kind: 'calendar', period, timezone }, Date.parse(now), 25).bucket).toISOString()).toBe(
    end,
  );
});

it('reads back every duration that it writes', () => {
  fc.assert(
    fc.property(fc.nat(), (milliseconds) => parseDuration(formatDuration(milliseconds)) === milliseconds),
    seeded,
  );
  for (const text of ['', '5', '1 hour', '-1s', 's']) expect(parseDuration(text)).toBeUndefined();
});
