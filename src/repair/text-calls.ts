import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { Cursor, Unreadable } from './cursor.ts';
import { objectOf, readList, readLiteral, readMembers } from './literal.ts';
import { ARGUMENT_KEYS, ENVELOPE_KEYS, HARMONY, NAME, NAME_KEYS, WRAPPING } from './openings.ts';

/** A call as the model wrote it. */
export interface WrittenCall {
  name: string;
  arguments: Json | undefined;
  /** The spelling has no types: every value is text, and the schema decides. */
  untyped?: boolean;
  /** JSON that does not say `arguments`, and so may as well be data. */
  dataLike?: boolean;
}

/** Well-formed JSON that is not a call. */
export class NotACall extends Unreadable {}

const sticky = (source: string) => new RegExp(source, 'y');

const ELEMENT = sticky(`<function=(${NAME})>?|<(function|invoke|｜DSML｜invoke) name=["'](${NAME})["']>`);
const PARAMETER =
  /\s*<(parameter|param|｜DSML｜parameter)(?:=([^<>\n]+)| name=["']([^<>"'\n]+)["'](?: string="\w+")?)>/y;
const PYTHON_LIST = sticky(String.raw`\[(?=\s*${NAME}\()`);
/** Before the name: Gemma's `call:`, DeepSeek's type, or harmony's recipient. After it: Kimi's ordinal. */
const HEADER = sticky(String.raw`(?:call:|function<[|｜]tool[▁_]sep[|｜]>|${HARMONY})?(${NAME})(?::\d+)?`);
/** Between the name and the arguments. */
const SEPARATOR = sticky(
  [
    String.raw`\s+|\[CALL_ID\]\w+|\[ARGS\]|<\|tool_call_argument_begin\|>|<[|｜]tool[▁_]sep[|｜]>|\`\`\``,
    String.raw`<\|channel\|>(?:commentary|analysis)|<\|constrain\|>|<\|message\|>|json|code`,
  ].join('|'),
);
const LABEL_KEYS = ['type', 'id', 'call_id', 'tool_call_id', 'index'];

/** Reads calls and their wrapping from the start of `text`. `rest` is what follows and is no call, with the space before it. */
export function readTextCalls(text: string): { calls: WrittenCall[]; rest: string } {
  const cursor = new Cursor(text);
  const calls: WrittenCall[] = [];
  for (;;) {
    while (cursor.match(WRAPPING));
    const start = cursor.at;
    if (cursor.ended) return { calls, rest: '' };
    const found = readCalls(cursor);
    if (!found) return { calls, rest: text.slice(text.slice(0, start).trimEnd().length) };
    for (const call of found) calls.push(call);
  }
}

function readCalls(cursor: Cursor): WrittenCall[] | undefined {
  const element = cursor.match(ELEMENT);
  if (element) return [readElement(cursor, (element[1] ?? element[3]) as string, element[2] ?? 'function')];
  if (cursor.match(PYTHON_LIST)) return readList(cursor, ']', () => readNamed(cursor) ?? cursor.fail('a call'));
  if (cursor.sees('{') || cursor.sees('[')) return callsIn(readLiteral(cursor));
  const printed = cursor.match(/print\((?=[\w.]+\()/y);
  const call = readNamed(cursor);
  if (printed) cursor.expect(')');
  return call && [call];
}

/** The spellings that give the name first: Python, Mistral, Kimi, DeepSeek, Gemma, GLM and harmony. */
function readNamed(cursor: Cursor): WrittenCall | undefined {
  const name = cursor.match(HEADER)?.[1];
  if (name === undefined) return undefined;
  if (cursor.match(/\(/y)) return { name, arguments: readParenthesised(cursor) };
  while (cursor.match(SEPARATOR));
  if (cursor.sees('{')) return { name, arguments: readLiteral(cursor) };
  if (!cursor.sees('<arg_key>') && !cursor.sees('</tool_call>')) return undefined;
  const entries: [string, Json][] = [];
  while (cursor.take('<arg_key>')) {
    const key = cursor.until('</arg_key>').trim();
    cursor.expect('<arg_value>');
    entries.push([key, readText(cursor, '</arg_value>', '<arg_key>')]);
  }
  // Without the closing tag, more arguments might have been on their way.
  if (!cursor.sees('</tool_call>')) cursor.fail('</tool_call>');
  return { name, arguments: objectOf(entries), untyped: true };
}

function readParenthesised(cursor: Cursor): Json {
  if (!cursor.sees('{')) return readMembers(cursor, '=', ')');
  const object = readLiteral(cursor);
  cursor.expect(')');
  return object;
}

/** Qwen3-Coder's XML and its relatives, or Llama's JSON within `<function=name>`. */
function readElement(cursor: Cursor, name: string, tag: string): WrittenCall {
  if (cursor.sees('{') || cursor.sees('(')) {
    const call = { name, arguments: cursor.take('(') ? readParenthesised(cursor) : readLiteral(cursor) };
    cursor.take('>');
    cursor.take(`</${tag}>`);
    return call;
  }
  const entries: [string, Json][] = [];
  for (let found = cursor.match(PARAMETER); found; found = cursor.match(PARAMETER)) {
    const text = readText(cursor, `</${found[1]}>`, `<${found[1]}${found[2] ? '=' : ' name='}`);
    // Qwen's template puts each value on lines of its own. Other space belongs to the value.
    entries.push(found[2] ? [found[2].trim(), text.replace(/^\r?\n|\r?\n$/g, '')] : [found[3] as string, text]);
  }
  cursor.expect(`</${tag}>`);
  return { name, arguments: objectOf(entries), untyped: true };
}

function readText(cursor: Cursor, close: string, next: string): string {
  const text = cursor.until(close);
  if (text.includes(next)) throw new Unreadable(`${close} is missing`);
  return text;
}

/** The calls that a JSON value spells. Any key that would be dropped makes it something else. */
function callsIn(value: Json): WrittenCall[] {
  if (Array.isArray(value) && value.length > 0) return value.flatMap(callsIn);
  const object: JsonObject = isObject(value) ? value : {};
  const keys = Object.keys(object).filter((key) => !LABEL_KEYS.includes(key));
  const [only = ''] = keys;
  if (keys.length === 1 && ENVELOPE_KEYS.includes(only) && typeof object[only] === 'object') {
    return callsIn(object[only] as Json);
  }
  const name = object[keys.find((key) => NAME_KEYS.includes(key)) ?? 'name'];
  const argumentKey = keys.find((key) => ARGUMENT_KEYS.includes(key));
  // Beside a bare name, `id` or `type` may well be an argument.
  const expected = argumentKey ? keys.length === 2 : Object.keys(object).length === 1;
  if (typeof name !== 'string' || !expected) throw new NotACall('a call has "name" and "arguments", and nothing else');
  return [{ name, arguments: argumentKey && object[argumentKey], dataLike: argumentKey !== 'arguments' }];
}
