import { isObject, type Json } from '../json/json.ts';

export type Place = (string | number)[];

/** The values that `path` leads to. An array on the way, or at the end, stands for its items. Null counts as absent. */
export function valuesAt(
  value: Json | undefined,
  path: readonly string[],
  at: Place = [],
): { value: Json; at: Place }[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item, i) => valuesAt(item, path, [...at, i]));
  const [key, ...rest] = path;
  if (key === undefined) return [{ value, at }];
  return isObject(value) && Object.hasOwn(value, key) ? valuesAt(value[key], rest, [...at, key]) : [];
}

/** `items[0].id` */
export function spellPlace(at: Place): string {
  return at.map((step, i) => (typeof step === 'number' ? `[${step}]` : i === 0 ? step : `.${step}`)).join('');
}
