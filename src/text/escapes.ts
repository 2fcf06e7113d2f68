import { tryParse } from '../json/json.ts';

const ESCAPE = /\\(?:u([\da-fA-F]{4})|([nrtbf])|(["'/\\]))/g;
/** How often JSON may have been put inside a JSON string. */
export const MAX_ENCODINGS = 3;

/** `text` with one layer of JSON escapes read. */
export function unescaped(text: string): string {
  if (!text.includes('\\')) return text;
  return text.replace(ESCAPE, (_, code?: string, control?: string, itself?: string) => {
    if (code) return String.fromCharCode(Number.parseInt(code, 16));
    return control ? (JSON.parse(`"\\${control}"`) as string) : (itself ?? '');
  });
}

/** For each offset in `unescaped(text)`, its end included, the offset in `text`. */
export function origins(text: string): Uint32Array {
  const offsets = new Uint32Array(text.length + 1);
  let from = 0;
  let to = 0;
  for (const { 0: written, index } of text.matchAll(ESCAPE)) {
    while (from <= index) offsets[to++] = from++;
    from = index + written.length;
  }
  while (from <= text.length) offsets[to++] = from++;
  return offsets;
}

/** `text` with all its JSON escapes read. Where it is not JSON a backslash may be only that, so both readings are kept. */
export function decoded(text: string, encodings = MAX_ENCODINGS): string {
  const plain = encodings === 0 ? text : unescaped(text);
  if (plain === text) return text;
  const deeper = decoded(plain, encodings - 1);
  return /^\s*["[{]/.test(text) && tryParse(text) !== undefined ? deeper : `${text}\n${deeper}`;
}
