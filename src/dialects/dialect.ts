import type { Conversation } from '../conversation/conversation.ts';
import type { Failure } from '../conversation/failure.ts';
import type { Delta, Reply } from '../conversation/reply.ts';
import type { JsonObject } from '../json/json.ts';

/** A client protocol: a translation to the one conversation type, and back. It does no I/O and decides nothing. */
export interface Dialect {
  /** Throws a `Failure` that names the field at fault. `body` is already within the size and depth limits. */
  read(body: JsonObject): { conversation: Conversation; writer: Writer };
  /** The body of an error response. */
  error(failure: Failure): string;
}

/** Spells the reply to one request. Each method returns the text to send next. */
export interface Writer {
  /** The `Content-Type` of a streamed reply. */
  readonly streamType: string;
  /** Streams only. */
  delta(delta: Delta): string;
  /** Streams only: something that clients accept and that adds nothing to the reply. It may come first. */
  keepAlive(): string;
  /** Streams only: the calls and the proper end. */
  end(reply: Reply): string;
  /** Streams only: an error after the status has gone out, in the form that makes clients raise it. */
  fail(failure: Failure): string;
  /** The body of an unstreamed reply. */
  whole(reply: Reply): string;
}
