import { LRUCache } from 'lru-cache';
import type { Message } from '../conversation/conversation.ts';

const NOT_BASE64 = /[^\w+/=]/;
const LONG = 400;
/** V8 hashes a longer string by its length alone, so such keys could all collide. */
const TOO_LONG = 16_383;

/** An agent sends its whole history again on each turn, and looking a text up costs less than escaping it. */
const spelt = new LRUCache<string, string>({
  max: 4000,
  maxSize: 2_000_000,
  sizeCalculation: (json) => json.length,
  memoMethod: (text) => JSON.stringify(text),
});

/**
 * The `messages` of a request to `/api/chat`, as pieces of JSON. Histories and images are most of what passes through
 * the proxy, and each string of that size costs fresh pages of memory, so the whole is never made into one.
 */
export function spellMessages(messages: readonly Message[]): string[] {
  const pieces = ['['];
  for (const message of messages) {
    const { role, content, thinking, images = [], tool_calls, tool_name, tool_call_id } = message;
    if (pieces.length > 1) pieces.push(',');
    if (content.length < LONG && images.length === 0) {
      pieces.push(JSON.stringify(message));
      continue;
    }
    const head = JSON.stringify({ role, thinking, tool_calls, tool_name, tool_call_id }).slice(0, -1);
    pieces.push(`${head},"content":`, content.length > TOO_LONG ? JSON.stringify(content) : spelt.memo(content));
    for (const [i, image] of images.entries()) {
      pieces.push(
        i === 0 ? ',"images":[' : ',',
        ...(NOT_BASE64.test(image) ? [JSON.stringify(image)] : ['"', image, '"']),
      );
    }
    pieces.push(images.length > 0 ? ']}' : '}');
  }
  pieces.push(']');
  return pieces;
}

/** A short body stays text, which is the cheaper to send. */
export function joinBody(pieces: string[]): string | Buffer {
  if (lengthOf(pieces) < 16_384) return pieces.join('');
  const bytes = Buffer.allocUnsafe(pieces.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0));
  let at = 0;
  for (const piece of pieces) at += bytes.write(piece, at);
  return bytes;
}

export function lengthOf(texts: string[]): number {
  return texts.reduce((sum, text) => sum + text.length, 0);
}
