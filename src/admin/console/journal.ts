import type { JournalFilter } from '../../telemetry/journal.ts';
import type { Decision } from '../shapes.ts';
import { page, query } from './api.ts';

/** The decisions that fit one filter, newest first and with no gaps. Each poll asks only for what is new. */
export class Journal {
  decisions: Decision[] = [];
  hasOlder = false;
  readonly #query: Record<string, string | undefined>;
  readonly #size: number;
  #kept: number;
  #later: string | undefined;
  #polling: Promise<void> | undefined;

  constructor(filter: JournalFilter, size: number) {
    this.#query = { ...filter, limit: `${size}` };
    this.#size = size;
    this.#kept = size;
  }

  get loaded(): boolean {
    return this.#later !== undefined;
  }

  poll(): Promise<void> {
    this.#polling ??= this.#readLater().finally(() => {
      this.#polling = undefined;
    });
    return this.#polling;
  }

  async readOlder(): Promise<void> {
    const last = this.decisions.at(-1);
    const { items, next } = await page<Decision>(`/api/decisions${query({ ...this.#query, before: last?.id })}`);
    if (last !== this.decisions.at(-1)) return;
    this.#kept += this.#size;
    this.decisions = [...this.decisions, ...items];
    this.hasOlder = next !== undefined;
  }

  async #readLater(): Promise<void> {
    const { items, next, prev } = await page<Decision>(this.#later ?? `/api/decisions${query(this.#query)}`);
    // With more than a page of news, what was read before no longer joins on.
    const all = next ? items : [...items, ...this.decisions];
    this.hasOlder ||= next !== undefined || all.length > this.#kept;
    this.decisions = all.slice(0, this.#kept);
    this.#later = prev;
  }
}
