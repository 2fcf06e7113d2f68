import type { Message } from '../conversation/conversation.ts';

const NOT_BASE64 = /[^\w+/=]/;

/**
 * The `messages` of a request to `/api/chat`, as pieces of JSON. Histories and images are most of what passes through
 * the proxy, and each string of that size costs fresh pages of memory, so the whole is never made into one.
 */
export function spellMessages(messages: readonly Message[]): string[] {
  const pieces = ['['];
  for (const message of messages) {
    if (pieces.length > 1) pieces.push(',');
    if (!message.images?.length || message.images.some((image) => NOT_BASE64.test(image))) {
      pieces.push(JSON.stringify(message));
      continue;
    }
    pieces.push(JSON.stringify({ ...message, images: undefined }).slice(0, -1));
    for (const [i, image] of message.images.entries()) pieces.push(i === 0 ? ',"images":["' : '","', image);
    pieces.push('"]}');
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
