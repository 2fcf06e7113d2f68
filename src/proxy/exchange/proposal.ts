import type { RepairedCall } from '../../repair/arguments.ts';
import { type Field, type Read, type Transaction, tenantKey } from '../../store/store.ts';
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
  /** The user has said yes to exactly these calls. Holds the digest of the effects that they were shown. */
  confirmed?: string;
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
 * Clients retry with the same bytes and no idempotency key. While a request waits, its place is kept under the digest
 * of those bytes, so that a retry on any replica joins the wait and the model is not asked again.
 */
export class Resumption {
  readonly #key: string;
  /** The stored place, as last read or written. */
  text: string | null = null;

  constructor(tenant: string, body: Buffer, headers: string) {
    this.#key = tenantKey(tenant, `waiting:${digest(body)}${headers && digest(headers)}`);
  }

  get read(): Read {
    return [this.#key, 'place'];
  }

  get waiting(): Waiting | undefined {
    return this.text === null ? undefined : JSON.parse(this.text);
  }

  /** Fails if a twin of the request has kept its own place first. */
  keeping(text: string, life: number): Transaction {
    const field = (value: string | null): Field => [this.#key, 'place', value];
    return { expect: [field(this.text)], writes: [field(text)], keep: [[this.#key, life]] };
  }

  /** Keeps the session and run for the request if it comes again, and forgets its calls. */
  told(life: number): Transaction {
    if (this.text === null) return {};
    const { writes, keep } = this.keeping(JSON.stringify({ ...this.waiting, proposal: undefined }), life);
    return { writes, keep };
  }

  get ending(): Transaction {
    return this.text === null ? {} : { deletes: [this.#key] };
  }
}
