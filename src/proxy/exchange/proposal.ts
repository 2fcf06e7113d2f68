import { crc32 } from 'node:zlib';
import type { RepairedCall } from '../../repair/arguments.ts';
import { type Field, type Transaction, tenantKey } from '../../store/store.ts';
import { digest } from '../../text/digest.ts';

/** The calls of one reply, which go together or not at all. Plain data, so that it can wait in the store. */
export interface Proposal {
  calls: RepairedCall[];
  /** Where they stood: among the request's tools, in a JSON plan, or in a request to `/tollcall/dispatch`. */
  form: 'tools' | 'plan' | 'direct';
  /** The words that came with them. */
  content: string;
  thinking: string;
  /** The text that holds the plan. */
  plan?: string;
  /** The user has said yes to exactly these calls. Holds the id of the question and the digest of the effects in it. */
  confirmed?: { question: string; effects: string };
}

/** Where a request was when it began to wait. */
export interface Waiting {
  session: string;
  run: string;
  turns: number;
  /** Absent once the agent has been told to wait. The same request is then no retry, and the model is asked again. */
  proposal?: Proposal;
  approvals: string[];
}

/**
 * Clients retry with the same bytes and no idempotency key. While a request waits, its place is kept under a checksum
 * of those bytes, so that a retry on any replica joins the wait and the model is not asked again. A checksum is cheap
 * enough for every request; the place also holds a digest of `request`, which is compared only when there is one.
 */
export class Resumption {
  readonly #key: string;
  readonly #request: unknown;
  #digest: string | undefined;
  /** The stored place, as last read or written. */
  text: string | null = null;

  constructor(tenant: string, body: Buffer, headers: string, request: unknown) {
    this.#key = tenantKey(tenant, `waiting:${body.length}:${crc32(body)}:${headers && digest(headers)}`);
    this.#request = request;
  }

  get read(): [key: string, field: string] {
    return [this.#key, 'place'];
  }

  get waiting(): Waiting | undefined {
    return this.text?.startsWith(this.#own) ? JSON.parse(this.text.slice(this.#own.length)) : undefined;
  }

  /** The text to store for a place. */
  spell(waiting: Waiting): string {
    return this.#own + JSON.stringify(waiting);
  }

  get #own(): string {
    this.#digest ??= digest(JSON.stringify(this.#request));
    return this.#digest;
  }

  /** Fails if a twin of the request has kept its own place first. */
  keeping(text: string, life: number): Transaction {
    const field = (value: string | null): Field => [this.#key, 'place', value];
    return { expect: [field(this.text)], writes: [field(text)], keep: [[this.#key, life]] };
  }

  /** Keeps the session and run for the request if it comes again, and forgets its calls. */
  told(life: number): Transaction {
    const { waiting } = this;
    if (!waiting) return {};
    const { writes, keep } = this.keeping(this.spell({ ...waiting, proposal: undefined }), life);
    return { writes, keep };
  }

  get ending(): Transaction {
    return !this.waiting ? {} : { deletes: [this.#key] };
  }
}
