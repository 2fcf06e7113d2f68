import type { ServerResponse } from 'node:http';
import type { Failure } from '../../conversation/failure.ts';
import type { Delta, Reply } from '../../conversation/reply.ts';
import type { Dialect, Writer } from '../../dialects/dialect.ts';
import type { Reader } from '../../ollama/upstream.ts';
import { append } from '../../text/append.ts';
import type { Room } from './room.ts';

const JSON_TYPE = 'application/json; charset=utf-8';
/** Well within the 30 s after which the least patient clients give up. */
const KEEP_ALIVE = 5000;
/** How long the end of a reply waits for a client that reads none of it. */
const UNREAD = 120_000;

/** The agent's end of one request. The status goes out with the first byte, so that an early failure gets its own. */
export class Client implements Reader {
  /** The text and thinking that have been streamed. */
  readonly sent: Delta = { content: '', thinking: '' };
  readonly #response: ServerResponse;
  readonly #dialect: Pick<Dialect, 'error'>;
  readonly #room: Room;
  #held = 0;
  #closed = false;
  #writer: Writer | undefined;
  #streams = false;
  #unsent = '';
  #onLeave: (() => void) | undefined;
  #keepAlive: NodeJS.Timeout | undefined;

  constructor(response: ServerResponse, dialect: Pick<Dialect, 'error'>, room: Room) {
    this.#response = response;
    this.#dialect = dialect;
    this.#room = room;
    // A pipelined response has no socket until its turn, and is not told if the connection closes before that.
    const connection = response.socket ? undefined : response.req.socket;
    const close = () => {
      connection?.off('close', close);
      this.#closed = true;
      clearInterval(this.#keepAlive);
      this.#release();
      this.#onLeave?.();
    };
    response.on('close', close);
    connection?.setMaxListeners(0).on('close', close);
  }

  get gone(): boolean {
    const { destroyed, req } = this.#response;
    const socket = this.#response.socket ?? req.socket;
    return this.#closed || destroyed || socket?.writable === false || socket?.readableEnded === true;
  }

  /** Says how the reply is spelt, once the request has been read. */
  speak(writer: Writer, streams: boolean): void {
    this.#writer = writer;
    this.#streams = streams;
  }

  onLeave(listener: (() => void) | undefined): void {
    this.#onLeave = listener;
    if (listener && this.gone) listener();
  }

  hold(bytes: number): void {
    if (this.#closed) return;
    const refusal = this.#room.take(this.#held, bytes);
    if (refusal) {
      // At once, so that of several requests that fill the room together, not all are refused.
      this.#release();
      throw refusal;
    }
    this.#held += bytes;
  }

  /** Adds to a stream, at the next `flush`. An unstreamed reply ignores it. */
  delta(delta: Delta): void {
    if (!this.#streams || !this.#writer || (delta.content === '' && delta.thinking === '')) return;
    this.sent.content = append(this.sent.content, delta.content);
    this.sent.thinking = append(this.sent.thinking, delta.thinking);
    this.#unsent += this.#writer.delta(delta);
  }

  flush(resume?: () => void): boolean {
    if (this.#unsent !== '') {
      this.#write(this.#unsent);
      this.#unsent = '';
    }
    if (!resume || !this.#response.writableNeedDrain) return true;
    this.#response.once('drain', resume);
    return false;
  }

  /** From now on the client hears something every few seconds. An unstreamed reply gets spaces, which JSON allows. */
  keepAlive(): void {
    this.flush();
    if (this.gone) return;
    this.#keepAlive ??= setInterval(() => {
      if (!this.#response.writableNeedDrain) this.#write((this.#streams && this.#writer?.keepAlive()) || ' ');
    }, KEEP_ALIVE);
  }

  end(reply: Reply): void {
    const writer = this.#writer as Writer;
    if (!this.#streams) this.json(writer.whole(reply));
    else this.#finish(200, writer.streamType, this.#unsent + writer.end(reply));
  }

  json(text: string): void {
    this.#finish(200, JSON_TYPE, text);
  }

  fail(failure: Failure): void {
    const response = this.#response;
    this.flush();
    if (response.headersSent) {
      // Outside a stream, an error object under status 200 would be taken for a reply.
      if (this.#streams && this.#writer) this.#finish(200, '', this.#writer.fail(failure));
      else response.destroy();
      return;
    }
    const seconds = failure.retryAfterSeconds;
    if (seconds !== undefined) response.setHeader('retry-after', `${seconds}`);
    if (seconds !== undefined && seconds > 60) response.setHeader('x-should-retry', 'false');
    if (failure.status === 401) response.setHeader('www-authenticate', 'Bearer');
    this.#finish(failure.status, JSON_TYPE, this.#dialect.error(failure));
  }

  #release(): void {
    this.#room.give(this.#held);
    this.#held = 0;
  }

  #write(text: string): void {
    if (!this.#response.headersSent) {
      const type = this.#streams && this.#writer ? this.#writer.streamType : JSON_TYPE;
      this.#response.writeHead(200, ['content-type', type, 'cache-control', 'no-cache', 'x-accel-buffering', 'no']);
    }
    this.#response.write(text);
  }

  #finish(status: number, type: string, text: string): void {
    clearInterval(this.#keepAlive);
    if (!this.#response.headersSent) {
      this.#response.writeHead(status, ['content-type', type, 'content-length', `${Buffer.byteLength(text)}`]);
    }
    const response = this.#response;
    if (response.writableLength === 0 && text.length < response.writableHighWaterMark) {
      response.end(text);
      return;
    }
    // To a server that is shutting down, an ended response is an idle connection, even with its calls still unsent.
    const { socket } = response;
    socket?.setTimeout(UNREAD);
    response.write(text, () => {
      socket?.setTimeout(0);
      response.end();
    });
  }
}
