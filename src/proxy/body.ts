import type { IncomingMessage, ServerResponse } from 'node:http';
import { Failure } from '../conversation/failure.ts';
import { isObject, type Json, type JsonObject, MAX_DEPTH, withinDepth } from '../json/json.ts';
import { ReaderLeft } from '../ollama/upstream.ts';

const MB = 1024 * 1024;
const MAX_BODY = 64 * MB;
const MAX_VALUES = 500_000;
/** The bodies of all requests in progress. Small ones are always let in, so that large ones cannot lock them out. */
const MAX_HELD = 192 * MB;
const SMALL = 64 * 1024;

/** Reads request bodies within the limits of size, nesting and memory. */
export class BodyReader {
  #held = 0;

  async read(request: IncomingMessage, response: ServerResponse): Promise<{ bytes: Buffer; json: JsonObject }> {
    const encoding = request.headers['content-encoding'];
    if (encoding && encoding.toLowerCase() !== 'identity') {
      throw new Failure(
        'unsupported_encoding',
        'Compressed bodies are refused. Send plain JSON, with no Content-Encoding.',
      );
    }
    if (Number(request.headers['content-length']) > MAX_BODY) throw tooLarge();
    const bytes = await this.#collect(request, response);
    // Parsing costs many times a body's size if it is all brackets, so a large one is measured first.
    if (bytes.length > MAX_VALUES) checkStructure(bytes);
    let json: Json;
    try {
      json = JSON.parse(bytes.toString());
    } catch (error) {
      const position = /at position \d+/.exec((error as Error).message)?.[0];
      const problem = bytes.length === 0 ? 'is missing' : `is not valid JSON${position ? ` ${position}` : ''}`;
      throw new Failure('bad_request', `The request body ${problem}.`);
    }
    if (!isObject(json)) throw new Failure('bad_request', 'The request body must be a JSON object.');
    if (!withinDepth(json)) throw tooDeep();
    return { bytes, json };
  }

  #collect(request: IncomingMessage, response: ServerResponse): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      let parts: Buffer[] = [];
      let size = 0;
      let held = 0;
      const onData = (part: Buffer) => {
        parts.push(part);
        size += part.length;
        if (size <= SMALL) return;
        if (held === 0) response.once('close', () => (this.#held -= held));
        this.#held += size - held;
        held = size;
        if (size <= MAX_BODY && this.#held <= MAX_HELD) return;
        request.off('data', onData);
        parts = [];
        reject(size > MAX_BODY ? tooLarge() : overloaded());
      };
      if (request.destroyed) return reject(new ReaderLeft());
      request.on('data', onData);
      request.on('error', () => reject(new ReaderLeft()));
      request.on('end', () => {
        resolve(parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts));
        parts = [];
      });
    });
  }
}

function checkStructure(bytes: Buffer): void {
  let depth = 0;
  let values = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === 0x22) at = endOfString(bytes, at);
    else if (byte === 0x5d || byte === 0x7d) depth--;
    else if (byte === 0x2c || byte === 0x5b || byte === 0x7b) {
      if (byte !== 0x2c && ++depth > MAX_DEPTH) throw tooDeep();
      if (++values > MAX_VALUES)
        throw new Failure('too_large', `The request holds more than ${MAX_VALUES} JSON values.`);
    }
  }
}

function endOfString(bytes: Buffer, start: number): number {
  const quote = bytes.indexOf(0x22, start + 1);
  if (quote < 0) return bytes.length;
  if (bytes[quote - 1] !== 0x5c) return quote;
  let at = start + 1;
  while (at < bytes.length && bytes[at] !== 0x22) at += bytes[at] === 0x5c ? 2 : 1;
  return at;
}

function tooLarge(): Failure {
  return new Failure('too_large', `The request body is larger than ${MAX_BODY / MB} MB.`);
}

function tooDeep(): Failure {
  return new Failure('bad_request', `The request nests more than ${MAX_DEPTH} levels deep.`);
}

function overloaded(): Failure {
  return new Failure('overloaded', 'Too many large requests are in progress. Try again.', { retryAfterSeconds: 1 });
}
