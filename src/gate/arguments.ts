import { isObject, type Json } from '../json/json.ts';
import type { Path } from '../schemas/problem.ts';

/** The values that `path` leads to. An array on the way, or at the end, stands for its items. Null counts as absent. */
export function valuesAt(value: Json | undefined, path: readonly string[], at: Path = []): { value: Json; at: Path }[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item, i) => valuesAt(item, path, [...at, i]));
  const [key, ...rest] = path;
  if (key === undefined) return [{ value, at }];
  return isObject(value) && Object.hasOwn(value, key) ? valuesAt(value[key], rest, [...at, key]) : [];
}
