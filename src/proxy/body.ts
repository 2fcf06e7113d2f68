import { isAscii } from 'node:buffer';
import type { IncomingMessage } from 'node:http';
import { Failure } from '../conversation/failure.ts';
import { countValues, isObject, type Json, type JsonObject, MAX_DEPTH, MAX_VALUES, VALUE_BYTES } from '../json/json.ts';
import { COPIES, type Reader, ReaderLeft } from '../ollama/upstream.ts';
import { HEAP } from './exchange/room.ts';

const MB = 1024 * 1024;
const MAX_BODY = 64 * MB;
/** The memory that any request takes, and each piece in which its body comes. */
const REQUEST_BYTES = 32 * 1024;
const PIECE_BYTES = 256;
/**
 * Whatever a smaller body holds, parsing it takes a twentieth of the heap at most. A larger one is weighed more closely:
 * JSON within any of its strings counts, since a rule may parse it.
 */
const LARGE = HEAP / 1024;

/** Reads a request's body within the limits of size, nesting and memory. */
export async function readBody(request: IncomingMessage, client: Reader): Promise<{ bytes: Buffer; json: JsonObject }> {
  const encoding = request.headers['content-encoding'];
  if (encoding && encoding.toLowerCase() !== 'identity') {
    throw new Failure(
      'unsupported_encoding',
      'Compressed bodies are refused. Send plain JSON, with no Content-Encoding.',
    );
  }
  if (Number(request.headers['content-length']) > MAX_BODY) throw tooLarge();
  client.hold(REQUEST_BYTES);
  const bytes = await collect(request, client);
  const isLarge = bytes.length > LARGE;
  // One character beyond Latin-1 doubles the size of every copy of the text around it.
  if (isLarge && (!isAscii(bytes) || bytes.includes('\\u'))) client.hold(COPIES * bytes.length);
  const json = parse(bytes.toString());
  if (!isObject(json)) throw new Failure('bad_request', 'The request body must be a JSON object.');
  client.hold(VALUE_BYTES * weigh(json, MAX_DEPTH, isLarge));
  return { bytes, json };
}

function collect(request: IncomingMessage, client: Reader): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let parts: Buffer[] = [];
    let size = 0;
    const onData = (part: Buffer) => {
      try {
        size += part.length;
        if (size > MAX_BODY) throw tooLarge();
        client.hold(PIECE_BYTES + COPIES * part.length);
        parts.push(part);
      } catch (error) {
        request.off('data', onData);
        parts = [];
        reject(error);
      }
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

function parse(text: string): Json {
  // Parsing costs many times a body's size if it is all brackets, so a long one is measured first.
  if (text.length > MAX_VALUES && countValues(text) > MAX_VALUES) {
    throw new Failure('too_large', `The request holds more than ${MAX_VALUES} JSON values.`);
  }
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = /at position \d+/.exec((error as Error).message)?.[0];
    const problem = text === '' ? 'is missing' : `is not valid JSON${position ? ` ${position}` : ''}`;
    throw new Failure('bad_request', `The request body ${problem}.`);
  }
}

/** Counts the values, with those in a call's arguments that come as text. Throws if they nest deeper than `depth`. */
function weigh(value: Json, depth: number, inStrings: boolean): number {
  if (typeof value === 'string') return inStrings && /^\s*[[{]/.test(value) ? 1 + countValues(value) : 1;
  if (typeof value !== 'object' || value === null) return 1;
  if (depth === 0) throw new Failure('bad_request', `The request nests more than ${MAX_DEPTH} levels deep.`);
  let values = 1;
  if (Array.isArray(value)) for (const item of value) values += weigh(item, depth - 1, inStrings);
  else for (const key in value) values += weigh(value[key] as Json, depth - 1, inStrings || key === 'arguments');
  return values;
}

function tooLarge(): Failure {
  return new Failure('too_large', `The request body is larger than ${MAX_BODY / MB} MB.`);
}
