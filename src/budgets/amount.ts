/** A quantity of some unit, in whole millionths, so that sums are exact. */
export type Amount = number;

/** Amounts by unit. */
export type Spends = ReadonlyMap<string, Amount>;

export const ONE: Amount = 1_000_000;

/** The largest limit or spend, in units. Above it, doubles (JavaScript's and Lua's) no longer hold every millionth. */
export const MAX_UNITS = 8_000_000_000;

/**
 * The amount for a number of units; undefined unless that is a number from 0 to `MAX_UNITS`.
 * A true fraction of a millionth rounds up, so that nothing is free. Float noise (0.1 + 0.2) does not.
 */
export function toAmount(units: unknown): Amount | undefined {
  if (typeof units !== 'number' || !(units >= 0 && units <= MAX_UNITS)) return undefined;
  const whole = Math.floor(units);
  const nearest = whole * ONE + Math.round((units - whole) * ONE);
  const noise = Math.max(units * 4 * Number.EPSILON, nearest > 0 ? 1e-11 : 0);
  return units - nearest / ONE > noise ? nearest + 1 : nearest;
}

export function toUnits(amount: Amount): number {
  return amount / ONE;
}

export function inUnits(spends: Spends): Record<string, number> {
  const units: Record<string, number> = {};
  for (const [unit, amount] of spends) units[unit] = toUnits(amount);
  return units;
}
