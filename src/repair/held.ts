import { clip } from '../text/visible.ts';
import { Unreadable } from './cursor.ts';
import { offeredName } from './names.ts';
import { LOOKAHEAD, opensMarked, opensUnmarked } from './openings.ts';
import { NotACall, readTextCalls, type WrittenCall } from './text-calls.ts';

export type Held = { kind: 'prose' } | { kind: 'calls'; calls: WrittenCall[] } | { kind: 'unreadable'; why: string };

const PROSE: Held = { kind: 'prose' };
/** The last words before a call that is shown or quoted, and not made. "It looks like rain, so let me check:" are not. */
const INTRODUCES_EXAMPLE =
  /(?:\b(?:for (?:example|instance)|e\.g\.|would (?:look|be(?! happy| glad)|send|write)|looks? like(?![^.!?\n]*\b(?:let me|let['’]s|I['’]ll|I will) (?!show)))[^.!?\n]*|\b(?:example|format|syntax|shape|like (?:this|so)|says|said|reads|wrote|contains|contained):)$/i;
/** After a call, these are the remains of its own markup, such as a brace too many, and no prose. */
const REMAINS = /^\s*["'<[\]{})]|(?:<\/[\w:]+|\|)>\s*$/;
const NEXT_MARKER = /[\n.!?] *(?=[<[])/g;

/** What the text that was kept back turns out to be, now that the reply has ended. `shown` went before it. */
export function readHeld(shown: string, held: string, toolNames: readonly string[]): Held {
  const text = held.trimStart();
  if (opensMarked(text) === 'yes') return readMarked(shown.replace(/^.*<\/think>/s, '').trim(), text);
  return opensUnmarked(text, toolNames) === 'yes' ? readUnmarked(text, toolNames) : PROSE;
}

/** Where the next marked call begins a line or a sentence; -1 if none does. */
export function nextMarked(text: string): number {
  for (const found of text.matchAll(NEXT_MARKER)) {
    const at = found.index + found[0].length;
    if (opensMarked(text.slice(at, at + LOOKAHEAD)) === 'yes') return at;
  }
  return -1;
}

function readMarked(before: string, text: string): Held {
  if (INTRODUCES_EXAMPLE.test(before.slice(-200))) return PROSE;
  const read = attempt(text);
  if (read instanceof Unreadable) return { kind: 'unreadable', why: read.message };
  if (read.calls.length === 0) return { kind: 'unreadable', why: 'it does not give a name and arguments' };
  if (read.rest === '') return { kind: 'calls', calls: read.calls };
  if (REMAINS.test(read.rest)) return strayAfter(read.rest);
  // A call in the middle of an explanation is quoted. One that prose merely follows or joins may be meant, or not.
  const isQuoted = nextMarked(read.rest) < 0 && (before !== '' || !/^[ \t\r]*\n/.test(read.rest));
  return isQuoted && /\p{L}/u.test(read.rest) ? PROSE : { kind: 'unreadable', why: 'other text is mixed in with it' };
}

function readUnmarked(text: string, toolNames: readonly string[]): Held {
  const read = attempt(text);
  const isOffered = (name: string) => offeredName(name, toolNames) !== undefined;
  // A Python block is as likely to be the code that the user asked for.
  const isCode = text.startsWith('```py');
  if (read instanceof Unreadable) {
    const namesTool = text
      .slice(0, LOOKAHEAD)
      .match(/[\w.\-/]+/g)
      ?.slice(0, 12)
      .some(isOffered);
    return namesTool && !isCode && !(read instanceof NotACall) ? { kind: 'unreadable', why: read.message } : PROSE;
  }
  const isCall = (call: WrittenCall) =>
    isOffered(call.name) ? !call.dataLike || call.arguments !== undefined : !call.dataLike && !isCode;
  if (read.calls.length === 0 || !read.calls.every(isCall)) return PROSE;
  if (read.rest === '') return { kind: 'calls', calls: read.calls };
  return /^\s*[\]})]/.test(read.rest) ? strayAfter(read.rest) : PROSE;
}

function strayAfter(rest: string): Held {
  return { kind: 'unreadable', why: `${JSON.stringify(clip(rest.trim(), 20))} follows its end` };
}

function attempt(text: string): ReturnType<typeof readTextCalls> | Unreadable {
  try {
    return readTextCalls(text);
  } catch (error) {
    if (error instanceof Unreadable) return error;
    throw error;
  }
}
