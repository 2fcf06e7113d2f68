import { crc32 } from 'node:zlib';
import type { Call, Message } from '../conversation/conversation.ts';
import { canonical, isObject, type Json } from '../json/json.ts';
import { digest } from '../text/digest.ts';

/** The lengths, in messages, of the endings by which a history is known. */
const LENGTHS = [1, 2, 4, 8, 16];
/** Text further back than this many messages counts by its length and its two ends. */
const IN_FULL = 4;
const SAMPLE = 48;
/** Further back than this, a message counts by its length alone, unless it opens the history. */
const FAR = 16;
const TRAIL = 15;

/**
 * Fingerprints of a history that ends in one of our replies: first the whole, then ever shorter endings.
 * They leave out what clients change between requests: system prompts, ids, thinking and text beside a call.
 */
export function endings(messages: readonly Message[], end: number, reply: Message): string[] {
  const found = [digest(spell(reply, true))];
  let text = '';
  let length = 1;
  const opening = messages.findIndex(({ role }) => role !== 'system');
  for (let at = end - 1; at >= 0; at--) {
    const message = messages[at] as Message;
    if (message.role === 'system') continue;
    length++;
    text += length <= FAR || at === opening ? spell(message, length <= IN_FULL) : `${message.content.length} `;
    if (!LENGTHS.includes(length)) continue;
    found.unshift(digest(found[0] + text));
    text = '';
  }
  return [`${text ? digest(found[0] + text) : found[0]}.`, ...found];
}

/** Short marks of what comes before a reply, which tell apart histories that share one of their `endings`. */
export interface Trail {
  opening: string;
  /** For the messages just before the reply, the nearest first. A call's mark starts with `!`. */
  marks: string[];
}

export function trailOf(messages: readonly Message[], end: number): Trail {
  const mark = (message: Message) =>
    message.tool_calls ? `!${checksum(spell(message, true))}` : checksum(spell(message, false));
  const marks: string[] = [];
  for (let at = end - 1; at >= 0 && marks.length < TRAIL; at--) {
    const message = messages[at] as Message;
    if (message.role !== 'system') marks.push(mark(message));
  }
  const first = marks.length > 0 ? messages.find(({ role }) => role !== 'system') : undefined;
  return { opening: first ? mark(first) : '', marks };
}

/**
 * How well the trail that a request shows fits one that was stored: by the length of their common ending, then by
 * their openings. Negative if they differ in opening and in a call: clients drop and summarise, but invent no calls.
 */
export function fit(shown: Trail, stored: Trail): number {
  const parting = shown.marks.findIndex((mark, i) => mark !== stored.marks[i]);
  if (parting < 0) return 2 * shown.marks.length;
  if (shown.opening === stored.opening) return 2 * parting + 1;
  const mark = shown.marks[parting] as string;
  const isOtherCall = mark.startsWith('!') && parting < stored.marks.length && !stored.marks.includes(mark);
  return isOtherCall ? -1 : 2 * parting;
}

function checksum(text: string): string {
  return (crc32(text) >>> 12).toString(36);
}

function spell({ role, content, tool_calls: calls }: Message, inFull: boolean): string {
  if (calls) return `${calls.map((call) => (inFull ? looseKey(call.function) : call.function.name)).join('\n')}\0`;
  const thinkingEnds = role === 'assistant' && content.includes('</think>') ? content.lastIndexOf('</think>') : -1;
  const text = (thinkingEnds < 0 ? content : content.slice(thinkingEnds + '</think>'.length)).trim();
  if (inFull || text.length <= 2 * SAMPLE) return `${role} ${text}\0`;
  return `${role} ${text.length} ${text.slice(0, SAMPLE)}${text.slice(-SAMPLE)}\0`;
}

/** Like `callKey`, but blind to empty arguments, which some clients drop from their history. */
export function looseKey(call: Call): string {
  let key = call.name;
  for (const name of Object.keys(call.arguments).sort()) {
    const value = call.arguments[name] as Json;
    if (!isEmpty(value)) key += ` ${JSON.stringify(name)}:${canonical(value)}`;
  }
  return key;
}

function isEmpty(value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return value === null || value === '' || (isObject(value) && Object.keys(value).length === 0);
}
