/** JSON, timestamps and durations. There is one kind of number, and a map is read by its own keys only. */
export type Value = null | boolean | number | string | Date | Duration | readonly Value[] | ValueMap;
export type ValueMap = { readonly [key: string]: Value };
export type Kind = 'null' | 'bool' | 'number' | 'string' | 'timestamp' | 'duration' | 'list' | 'map';

export class Duration {
  readonly milliseconds: number;

  constructor(milliseconds: number) {
    this.milliseconds = milliseconds;
  }
}

/** Why there is no value. Not an `Error`: `&&`, `||`, `all` and `exists` may discard many, and stacks are dear. */
export class Fault {
  readonly message: string;

  constructor(message: string) {
    this.message = message;
  }
}

const MAX_STEPS = 2_000_000;
let stepsLeft = MAX_STEPS;

/** Begins an evaluation. They are synchronous, so one counter serves them all. */
export function resetSteps(): void {
  stepsLeft = MAX_STEPS;
}

/** Counts work on lists, so that nested loops over a model's arguments cannot stall the process. */
export function step(count: number): void {
  stepsLeft -= count;
  if (stepsLeft < 0) throw new Fault(`it takes more than ${MAX_STEPS} steps`);
}

export function kindOf(value: Value): Kind {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'number') return 'number';
  if (typeof value === 'boolean') return 'bool';
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'list';
  if (value instanceof Date) return 'timestamp';
  return value instanceof Duration ? 'duration' : 'map';
}

export function describeKind(kind: Kind | undefined): string {
  if (kind === 'bool') return 'true or false';
  return kind === 'null' ? 'null' : `a ${kind ?? 'value'}`;
}

/** The item of a list or the entry of a map; undefined if there is none, or if `container` is neither. */
export function member(container: Value | undefined, key: Value): Value | undefined {
  if (container === undefined) return undefined;
  const kind = kindOf(container);
  if (kind === 'list') return typeof key === 'number' ? (container as Value[])[key] : undefined;
  if (kind !== 'map' || typeof key === 'object') return undefined;
  return Object.hasOwn(container as ValueMap, key as string) ? (container as ValueMap)[key as string] : undefined;
}

/** A map's keys. Listing them is work, which is counted. */
export function keysOf(map: ValueMap): string[] {
  const keys = Object.keys(map);
  step(keys.length);
  return keys;
}

export function equal(a: Value, b: Value | undefined): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || kindOf(a) !== kindOf(b)) return false;
  if (a instanceof Date) return a.getTime() === (b as Date).getTime();
  if (a instanceof Duration) return a.milliseconds === (b as Duration).milliseconds;
  if (Array.isArray(a)) {
    step(a.length);
    return a.length === (b as Value[]).length && a.every((item, at) => equal(item, (b as Value[])[at]));
  }
  const keys = keysOf(a as ValueMap);
  return (
    keys.length === keysOf(b as ValueMap).length && keys.every((key) => equal(member(a, key) ?? null, member(b, key)))
  );
}

export function includes(list: readonly Value[], value: Value): boolean {
  step(list.length);
  return typeof value === 'object' ? list.some((item) => equal(value, item)) : list.includes(value);
}

/**
 * `result` without binary noise: where it is within rounding error of a number with six decimals, it is that number.
 * `scale` is the largest magnitude that went into it. So 0.1 + 0.2 is 0.3, while 1 / 3 keeps all its digits.
 */
export function exact(result: number, scale = Math.abs(result)): number {
  if (Number.isInteger(result)) return result;
  if (!Number.isFinite(result)) throw new Fault('a number is divided by zero or is too large');
  const whole = Math.trunc(result);
  const millionths = whole * 1e6 + Math.round((result - whole) * 1e6);
  if (!Number.isSafeInteger(millionths)) return result;
  return Math.abs(millionths / 1e6 - result) <= scale * 2 * Number.EPSILON ? millionths / 1e6 : result;
}

export function add(a: number, b: number): number {
  return exact(a + b, Math.max(Math.abs(a), Math.abs(b), Math.abs(a + b)));
}
