import { unescape as decodePercents } from 'node:querystring';
import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { type Dispatcher, Pool } from 'undici';
import { Failure } from '../conversation/failure.ts';
import { asText, countValues, isObject, type Json, type JsonObject, tryParse, VALUE_BYTES } from '../json/json.ts';
import { formatDuration } from '../text/duration.ts';
import { randomId } from '../text/id.ts';
import { clip } from '../text/visible.ts';

/** The most that is read of one answer, and of one that is passed on in chunks, of one chunk. */
const MAX_ANSWER = 256 * 1024 * 1024;
const MAX_LINE = 32 * 1024 * 1024;
const MAX_LINE_VALUES = 2_000_000;
/** Longer than a chunk that holds one token. */
const LONG_LINE = 1024;
/** Bytes of memory for each character that passes through: as it came, parsed, searched and written again. */
export const COPIES = 6;

/** Whoever the answer is for. Ollama is stopped when they leave, and slowed to the pace at which they read. */
export interface Reader {
  /** Calls `listener` when the reader leaves, until it is replaced. */
  onLeave(listener: (() => void) | undefined): void;
  /** Sends on what the last chunks gave. False if the reader is behind: `resume` is then called when it catches up. */
  flush(resume: () => void): boolean;
  /** Counts memory that is kept for the reader until its request ends. Throws a `Failure` if there is no room. */
  hold(bytes: number): void;
}

export interface UpstreamRequest {
  path: string;
  method?: string;
  body?: string | Buffer | Readable;
  /** How long Ollama may stay silent, in milliseconds. */
  silence?: number;
  reader?: Reader;
}

/** The reader left before the answer ended. */
export class ReaderLeft extends Error {}

/** An error that Ollama reported, by status or in its stream. */
export class OllamaError extends Failure {
  readonly text: string;

  constructor(status: number, text: string) {
    if (status === 404) super('unknown_model', text);
    else if (status === 503) super('overloaded', text);
    else if (status >= 400 && status < 500) super('bad_request', text, { status });
    else super('upstream_error', `Ollama failed: ${text}`);
    this.text = text;
  }
}

/** The connection to Ollama. Every method rejects with a `Failure` or `ReaderLeft`. */
export class Upstream {
  /** Without credentials. */
  readonly url: string;
  /** Sent as `Via`, so that a proxy knows its own requests when its upstream points back at it. */
  readonly via = `1.1 tollcall-${randomId(8)}`;
  readonly #pool: Pool;
  readonly #prefix: string;
  readonly #headers: string[];
  readonly silence: number;

  constructor(url: URL, silence: number) {
    this.#prefix = url.pathname.replace(/\/$/, '');
    this.url = url.origin + this.#prefix;
    this.silence = silence;
    this.#pool = new Pool(url.origin, { headersTimeout: 0, bodyTimeout: 0, connectTimeout: 10_000 });
    this.#headers = ['content-type', 'application/json', 'via', this.via];
    if (url.username || url.password) {
      const credentials = Buffer.from(decodePercents(`${url.username}:${url.password}`));
      this.#headers.push('authorization', `Basic ${credentials.toString('base64')}`);
    }
  }

  /** Calls `onChunk` with each object of the answer, streamed or not. If that throws, Ollama is stopped. */
  async chunks(request: UpstreamRequest, onChunk: (chunk: JsonObject) => void): Promise<void> {
    const decoder = new StringDecoder();
    let status = 0;
    let rest = '';
    const read = (line: string) => {
      if (line === '') return;
      if (line.length > LONG_LINE) {
        const values = countValues(line);
        if (values > MAX_LINE_VALUES) throw tooLarge();
        request.reader?.hold(line.length + VALUE_BYTES * values);
      }
      const chunk = parseLine(line);
      if (chunk.error) throw new OllamaError(500, clip(messageOf(chunk.error) || 'it gave no reason', 1000));
      onChunk(chunk);
    };
    await this.send(
      request,
      (code) => {
        status = code;
      },
      (data) => {
        const text = decoder.write(data);
        let start = 0;
        for (let end = text.indexOf('\n'); status === 200 && end >= 0; end = text.indexOf('\n', start)) {
          read(rest + text.slice(start, end));
          rest = '';
          start = end + 1;
        }
        rest += text.slice(start);
        if (rest.length > MAX_LINE) throw tooLarge();
        if (rest.length > LONG_LINE) request.reader?.hold(2 * (text.length - start));
      },
    );
    if (status !== 200) throw errorOf(this.url + request.path, status, rest);
    read(rest);
  }

  /** The whole answer, if its status is 200. */
  async text(request: UpstreamRequest): Promise<string> {
    const parts: Buffer[] = [];
    let status = 0;
    let size = 0;
    await this.send(
      request,
      (code) => {
        status = code;
      },
      (data) => {
        parts.push(data);
        size += data.length;
        if (size > MAX_ANSWER) throw tooLarge();
        request.reader?.hold(2 * data.length);
      },
    );
    const text = Buffer.concat(parts).toString();
    if (status !== 200) throw errorOf(this.url + request.path, status, text);
    return text;
  }

  /** The answer as it comes, whatever its status. */
  send(
    { path, body, method = body === undefined ? 'GET' : 'POST', silence = this.silence, reader }: UpstreamRequest,
    onStart: (status: number, type: string | undefined) => void,
    onData: (data: Buffer) => void,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      let controller: Dispatcher.DispatchController | undefined;
      let started = false;
      let ended = false;
      const end = (error?: Error) => {
        if (ended) return;
        ended = true;
        clearTimeout(timer);
        reader?.onLeave(undefined);
        if (!error) return resolve();
        reject(error);
        controller?.abort(error);
      };
      const timer = setTimeout(() => {
        // While the reader is behind, the silence is theirs.
        if (controller?.paused) return end(new ReaderLeft());
        end(new Failure('upstream_timeout', `Ollama at ${this.url} sent nothing for ${formatDuration(silence)}.`));
      }, silence);
      const resume = () => {
        if (ended) return;
        timer.refresh();
        controller?.resume();
      };
      reader?.onLeave(() => end(new ReaderLeft()));
      if (ended) return;
      this.#pool.dispatch(
        { method, path: this.#prefix + path, headers: this.#headers, body },
        {
          onRequestStart(given) {
            controller = given;
            if (ended) given.abort(new ReaderLeft());
          },
          onResponseStart(_, status, headers) {
            started = true;
            if (status >= 200) onStart(status, headers['content-type']?.toString());
          },
          onResponseData(given, data) {
            if (ended) return;
            timer.refresh();
            try {
              onData(data);
              if (reader && !reader.flush(resume)) given.pause();
            } catch (error) {
              end(error as Error);
            }
          },
          onResponseEnd: () => end(),
          onResponseError: (_, error: NodeJS.ErrnoException) => end(this.#broken(error, started)),
        },
      );
    });
  }

  async isUp(): Promise<boolean> {
    return this.text({ path: '/api/version', silence: 2000 }).then(
      () => true,
      (error) => error instanceof OllamaError && error.kind === 'unknown_model',
    );
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }

  #broken(error: NodeJS.ErrnoException, started: boolean): Failure {
    const cause = error.code ?? error.message;
    return started
      ? new Failure('upstream_error', `Ollama at ${this.url} broke off its answer (${cause}).`)
      : new Failure('upstream_unreachable', `Ollama is unreachable at ${this.url} (${cause}). Is it running?`);
  }
}

function parseLine(line: string): JsonObject {
  try {
    const chunk: unknown = JSON.parse(line);
    if (isObject(chunk)) return chunk;
  } catch {}
  throw new Failure('upstream_error', 'The upstream answered with something other than JSON. Is it Ollama?');
}

/** An error that is not in Ollama's shape comes of a wrong URL, or of something that stands in front of it. */
function errorOf(url: string, status: number, body: string): OllamaError {
  const parsed = tryParse(body);
  const message = isObject(parsed) && messageOf(parsed.error);
  const words = body.trim() && `: ${body.trim()}`;
  return new OllamaError(status, clip(message || `${url} answered with status ${status}${words}`, 1000));
}

function messageOf(error: Json | undefined): string {
  return asText(isObject(error) ? error.message : error);
}

function tooLarge(): Failure {
  return new Failure('upstream_error', 'The answer from Ollama is too large.');
}
