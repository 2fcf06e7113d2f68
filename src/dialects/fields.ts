import { Failure } from '../conversation/failure.ts';
import { isObject, type Json, type JsonObject } from '../json/json.ts';

// Readers for the fields of a request. As in Go, null is the same as absent. Every message starts with the
// field's name and gains its path on the way out, so a valid request pays nothing for precise errors.

export const LIMITS = {
  messages: 20_000,
  tools: 1024,
  callsInMessage: 1024,
  /** Characters in a tool's name, or a role. */
  name: 256,
  callId: 1024,
  model: 1024,
} as const;

export function invalid(message: string): Failure {
  return new Failure('bad_request', message);
}

export function wrongType(key: string, expected: string, value: Json): Failure {
  const kind = Array.isArray(value) ? 'an array' : isObject(value) ? 'an object' : `a ${typeof value}`;
  return invalid(`${key} must be ${expected}, not ${value === null ? 'null' : kind}`);
}

/** A client's word, made short and safe to put in a message. */
export function quote(word: string): string {
  return JSON.stringify(word.length > 80 ? `${word.slice(0, 80)}…` : word);
}

export function readString(from: JsonObject, key: string, maxLength = Infinity): string | undefined {
  const value = from[key];
  if (value === undefined || value === null) return undefined;
  if (typeof value !== 'string') throw wrongType(key, 'a string', value);
  if (value.length > maxLength) throw invalid(`${key} is longer than the limit of ${maxLength} characters`);
  return value;
}

export function requireString(from: JsonObject, key: string, maxLength = Infinity): string {
  const value = readString(from, key, maxLength);
  if (!value) throw invalid(`${key} is required`);
  return value;
}

export function readBoolean(from: JsonObject, key: string): boolean | undefined {
  const value = from[key];
  if (value === undefined || value === null) return undefined;
  if (typeof value !== 'boolean') throw wrongType(key, 'true or false', value);
  return value;
}

export function readNumber(from: JsonObject, key: string): number | undefined {
  const value = from[key];
  if (value === undefined || value === null) return undefined;
  if (typeof value !== 'number') throw wrongType(key, 'a number', value);
  if (!Number.isFinite(value)) throw invalid(`${key} is out of range`);
  return value;
}

export function readInteger(from: JsonObject, key: string): number | undefined {
  const value = readNumber(from, key);
  if (value !== undefined && !Number.isInteger(value)) throw invalid(`${key} must be a whole number`);
  return value;
}

export function readObject(from: JsonObject, key: string): JsonObject | undefined {
  const value = from[key];
  if (value === undefined || value === null) return undefined;
  if (!isObject(value)) throw wrongType(key, 'an object', value);
  return value;
}

export function readArray(from: JsonObject, key: string, maxItems = Infinity): Json[] | undefined {
  const value = from[key];
  if (value === undefined || value === null) return undefined;
  if (!Array.isArray(value)) throw wrongType(key, 'an array', value);
  if (value.length > maxItems) throw invalid(`${key} has ${value.length} items; the limit is ${maxItems}`);
  return value;
}

export function readStrings(from: JsonObject, key: string): string[] | undefined {
  return readArray(from, key)?.filter((item, i): item is string => {
    if (item !== null && typeof item !== 'string') throw wrongType(`${key}[${i}]`, 'a string', item);
    return item !== null;
  });
}

export function readModel(body: JsonObject): string {
  return requireString(body, 'model', LIMITS.model);
}

export function readRole(message: JsonObject): string {
  return readString(message, 'role', LIMITS.name)?.toLowerCase() ?? '';
}

/** Reads the object at `key` with `read`. An absent object is read as an empty one. */
export function readInside<T>(from: JsonObject, key: string, read: (inner: JsonObject) => T): T {
  const inner = readObject(from, key) ?? {};
  try {
    return read(inner);
  } catch (error) {
    throw under(key, error);
  }
}

/** Reads each object in the array at `key` with `read`. Nulls are left out. */
export function readEach<T>(from: JsonObject, key: string, maxItems: number, read: (item: JsonObject) => T): T[] {
  const items = readArray(from, key, maxItems);
  const results: T[] = [];
  if (items === undefined) return results;
  for (let i = 0; i < items.length; i++) {
    const item = items[i] as Json;
    if (item === null) continue;
    if (!isObject(item)) throw wrongType(`${key}[${i}]`, 'an object', item);
    try {
      results.push(read(item));
    } catch (error) {
      throw under(`${key}[${i}]`, error);
    }
  }
  return results;
}

/** The same failure, for a field that lies under `path`. */
export function under(path: string, error: unknown): unknown {
  return error instanceof Failure ? new Failure(error.kind, `${path}.${error.message}`) : error;
}

/**
 * Makes a check that refuses any other spelling of these field names. Go matches names whatever their case,
 * so Ollama would have obeyed such a key; dropping it in silence would change what the request means.
 */
export function exactCase(...names: string[]): (object: JsonObject) => void {
  const known = new Set(names);
  const byFold = new Map(names.map((name) => [fold(name), name]));
  return (object) => {
    for (const key in object) {
      if (known.has(key)) continue;
      const name = byFold.get(fold(key));
      if (name !== undefined) throw invalid(`${key} must be spelt "${name}": field names are case-sensitive here`);
    }
  };
}

/** Go folds two letters beyond ASCII into it: the Kelvin sign, which lower-casing covers, and the long s. */
function fold(key: string): string {
  const lower = key.toLowerCase();
  return lower.includes('\u017f') ? lower.replaceAll('\u017f', 's') : lower;
}

/** `object` without the fields that are undefined. */
export function present<T extends object>(object: T): { [K in keyof T]: Exclude<T[K], undefined> } {
  const result: Partial<T> = {};
  for (const key in object) if (object[key] !== undefined) result[key] = object[key];
  return result as { [K in keyof T]: Exclude<T[K], undefined> };
}
