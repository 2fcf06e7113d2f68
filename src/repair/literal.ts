import { type Json, type JsonObject, MAX_DEPTH } from '../json/json.ts';
import { clip } from '../text/visible.ts';
import { Cursor, Unreadable } from './cursor.ts';

const WORDS = new Map<string, Json>([
  ['true', true],
  ['false', false],
  ['null', null],
  ['none', null],
]);
const WORD = /(?:true|false|null|none)\b/iy;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const BARE_KEY = /[\p{L}_$][\p{L}\p{N}_$-]{0,1000}/uy;
/** Gemma's quotes, within which nothing is escaped. */
const RAW_QUOTES = ['<|"|>', '<escape>'];
const QUOTES = ['"""', "'''", '"', "'"];
const ESCAPES = new Map(
  Object.entries({ n: '\n', t: '\t', r: '\r', b: '\b', f: '\f', '/': '/', '\\': '\\', '"': '"', "'": "'" }),
);
const HEX_ESCAPE = /u[\da-fA-F]{4}|x[\da-fA-F]{2}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}/y;
const PLAIN = /[^"'\\]*/y;

/**
 * Reads a value in JSON, or in the spellings of Python, JavaScript and Gemma: other quotes, bare keys, a trailing
 * comma. Nothing is completed or guessed: an open string, a repeated key or a number that would change is unreadable.
 */
export function readLiteral(cursor: Cursor, depth = 1): Json {
  if (depth > MAX_DEPTH) throw new Unreadable('the values nest too deeply');
  if (cursor.take('{')) return readMembers(cursor, ':', '}', depth);
  if (cursor.take('[')) return readList(cursor, ']', () => readLiteral(cursor, depth + 1));
  if (cursor.take('(')) {
    const first = readLiteral(cursor, depth + 1);
    cursor.expect(',');
    return [first, ...readList(cursor, ')', () => readLiteral(cursor, depth + 1))];
  }
  const number = cursor.match(NUMBER);
  if (number) return exactNumber(number[0]);
  const word = cursor.match(WORD);
  if (word) return WORDS.get(word[0].toLowerCase()) as Json;
  return readString(cursor) ?? cursor.fail('a value, with strings in quotes,');
}

/** The value that the whole of `text` spells, if there is one. */
export function parseLiteral(text: string): Json | undefined {
  const cursor = new Cursor(text.trim());
  try {
    const value = readLiteral(cursor);
    return cursor.ended ? value : undefined;
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}

/** Reads items between commas, up to and past `close`. */
export function readList<T>(cursor: Cursor, close: string, readItem: () => T): T[] {
  const items: T[] = [];
  while (!cursor.take(close)) {
    items.push(readItem());
    if (!cursor.take(',') && !cursor.sees(close)) cursor.fail(`a comma or ${close}`);
  }
  return items;
}

/** Reads `key: value` or `key=value` pairs, up to and past `close`. */
export function readMembers(cursor: Cursor, separator: ':' | '=', close: string, depth = 1): JsonObject {
  const entries = readList(cursor, close, (): [string, Json] => {
    const key = readString(cursor) ?? cursor.match(BARE_KEY)?.[0] ?? cursor.fail("an argument's name");
    if (!cursor.take(separator)) cursor.fail(`name${separator}value`);
    return [key, readLiteral(cursor, depth + 1)];
  });
  return objectOf(entries);
}

export function objectOf(entries: [string, Json][]): JsonObject {
  const object = Object.fromEntries(entries);
  if (Object.keys(object).length < entries.length) throw new Unreadable('a name is given twice');
  return object;
}

function readString(cursor: Cursor): string | undefined {
  const raw = RAW_QUOTES.find((quote) => cursor.take(quote));
  if (raw) return cursor.until(raw);
  const quote = QUOTES.find((each) => cursor.take(each));
  if (!quote) return undefined;
  let text = '';
  for (;;) {
    text += cursor.match(PLAIN)?.[0];
    if (cursor.ended) cursor.fail('a closing quote');
    if (cursor.text.startsWith(quote, cursor.at)) break;
    const character = cursor.text[cursor.at++];
    text += character === '\\' ? readEscape(cursor) : character;
  }
  cursor.at += quote.length;
  return text;
}

function readEscape(cursor: Cursor): string {
  const hex = cursor.match(HEX_ESCAPE);
  if (hex) return String.fromCodePoint(Number.parseInt(hex[0].slice(1), 16));
  // One stray backslash, as in C:\new\dir, puts the meaning of all the others in doubt.
  const character = ESCAPES.get(cursor.text[cursor.at] ?? '') ?? cursor.fail('a doubled backslash');
  cursor.at++;
  return character;
}

function exactNumber(text: string): number {
  const value = Number(text);
  const digits = (spelling: string) => /[1-9](?:\d*[1-9])?/.exec(spelling.replace(/e.*|\./gi, ''))?.[0];
  if (text.length <= 400 && Number.isFinite(value) && digits(text) === digits(value.toExponential())) return value;
  throw new Unreadable(`the number ${clip(text, 40)} has too many digits to be passed on exactly`);
}
