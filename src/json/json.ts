export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** How deeply JSON from a client, a model or a tool may nest. Code that walks checked JSON may recurse. */
export const MAX_DEPTH = 64;

/** How many values one JSON text may hold. Parsed, each takes up to `VALUE_BYTES` of memory, however short its text. */
export const MAX_VALUES = 500_000;
export const VALUE_BYTES = 100;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Whether `value` nests no deeper than `depth`. */
export function withinDepth(value: Json, depth = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return true;
  if (depth === 0) return false;
  if (Array.isArray(value)) return value.every((item) => withinDepth(item, depth - 1));
  for (const key in value) if (!withinDepth(value[key] as Json, depth - 1)) return false;
  return true;
}

/** The value that `text` spells, or undefined if it is not JSON, nests too deeply or holds too many values. */
export function tryParse(text: string): Json | undefined {
  if (text.length > MAX_VALUES && countValues(text) > MAX_VALUES) return undefined;
  try {
    const value: Json = JSON.parse(text);
    return withinDepth(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** A string as it is, and anything else as nothing. `String()` throws on an object with a key `toString`. */
export function asText(value: Json | undefined): string {
  return typeof value === 'string' ? value : '';
}

/** About how many values JSON text holds, without parsing it: its commas and opening brackets outside strings. */
export function countValues(text: string): number {
  let values = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === 0x22) at = endOfString(text, at);
    else if (code === 0x2c || code === 0x5b || code === 0x7b) values++;
  }
  return values;
}

/** Takes a bounded number of escapes at a time, since each uses some of the engine's stack. */
const IN_STRING = /[^"\\]*(?:\\.?[^"\\]*){0,1000}/sy;

/** Where the string that opens at `start` of JSON text has its closing quote. */
export function endOfString(text: string, start: number): number {
  const quote = text.indexOf('"', start + 1);
  if (quote < 0) return text.length;
  if (text.charCodeAt(quote - 1) !== 0x5c) return quote;
  IN_STRING.lastIndex = start + 1;
  do IN_STRING.test(text);
  while (text[IN_STRING.lastIndex] === '\\');
  return IN_STRING.lastIndex;
}

/** JSON text that is the same for equal values, whatever the order of their keys. */
export function canonical(value: Json): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  const members = Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonical(value[key] as Json)}`);
  return `{${members.join(',')}}`;
}
