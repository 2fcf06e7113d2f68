import type { Database, RootDatabase } from 'lmdb';
import { LOG_SIZES, type LogEntry, type LogName, STACK_SIZE, STACK_VIEW, type Taken } from './store.ts';

/** Sorts after every field. */
const LAST = '\uffff';

export interface Meter {
  used: number;
  /** When its oldest bucket expires. */
  next: number;
  /** The fields of buckets that have expired. */
  stale: string[];
}

/**
 * How the embedded store lays out its data. Every key is a record, with its expiry just before its fields so that they
 * share a page. A meter's fields are its buckets, `sum` and `reset`; a stack's are its numbered values, `top`, `taken`
 * and `several`.
 * The methods that write must run inside a transaction. None of them heeds expiry.
 */
export class Tables {
  readonly #fields: Database<string, [key: string, field: string] | [key: string]>;
  /** When to look at a key's expiry again. A key that is kept longer is moved only when its turn comes. */
  readonly #sweeps: Database<string, [at: number, key: string]>;
  readonly #logs: Database<string, [log: string, id: number]>;

  constructor(root: RootDatabase) {
    this.#fields = root.openDB({ name: 'fields', encoding: 'string' });
    this.#sweeps = root.openDB({ name: 'sweeps', encoding: 'string' });
    this.#logs = root.openDB({ name: 'logs', encoding: 'string' });
  }

  get(key: string, field: string): string | undefined {
    return this.#fields.get([key, field]);
  }

  set(key: string, field: string, value: string | null): void {
    if (value === null) this.#fields.removeSync([key, field]);
    else this.#fields.putSync([key, field], value);
  }

  record(key: string): Map<string, string> {
    const fields = new Map<string, string>();
    for (const entry of this.#fields.getRange({ start: [key, ''], end: [key, LAST] })) {
      fields.set(entry.key[1] as string, entry.value);
    }
    return fields;
  }

  delete(key: string): void {
    for (const entry of [...this.#fields.getKeys({ start: [key], end: [key, LAST] })]) this.#fields.removeSync(entry);
  }

  expiry(key: string): number {
    return Number(this.#fields.get([key]) ?? Number.POSITIVE_INFINITY);
  }

  /** `before` is the key's expiry until now. */
  expire(key: string, at: number, before: number): void {
    if (at < before) this.#sweeps.putSync([at, key], '');
    if (at !== before) this.#fields.putSync([key], `${at}`);
  }

  /** Some of the keys that may have expired. */
  due(now: number, limit: number): [at: number, key: string][] {
    return [...this.#sweeps.getKeys({ end: [now, LAST], limit })];
  }

  sweep([at, key]: [at: number, key: string], now: number): void {
    this.#sweeps.removeSync([at, key]);
    const expiry = this.expiry(key);
    if (expiry <= now) this.delete(key);
    else if (Number.isFinite(expiry)) this.#sweeps.putSync([expiry, key], '');
  }

  meter(key: string, now: number): Meter {
    const [used = 0, next = Number.POSITIVE_INFINITY] = this.get(key, 'sum')?.split(' ').map(Number) ?? [];
    if (next > now) return { used, next, stale: [] };
    const meter: Meter = { used: 0, next: Number.POSITIVE_INFINITY, stale: [] };
    for (const [field, amount] of this.record(key)) {
      const bucket = Number(field);
      if (bucket <= now) meter.stale.push(field);
      else if (bucket > now) {
        meter.used += Number(amount);
        meter.next = Math.min(meter.next, bucket);
      }
    }
    return meter;
  }

  setMeter(key: string, { used, next, stale }: Meter, buckets: Map<number, number>): void {
    for (const field of stale) this.set(key, field, null);
    for (const [bucket, amount] of buckets) this.set(key, `${bucket}`, `${amount}`);
    this.set(key, 'sum', `${used} ${next}`);
  }

  resetMeter(key: string, now: number): void {
    const fields = [...this.record(key).keys()];
    for (const field of fields) this.set(key, field, null);
    if (fields.length > 0) this.set(key, 'reset', `${now}`);
  }

  wasReset(key: string, since: number): boolean {
    return since <= Number(this.get(key, 'reset'));
  }

  isStack(key: string): boolean {
    return this.#fields.doesExist([key, 'top']);
  }

  push(key: string, value: string): void {
    const top = Number(this.get(key, 'top') ?? 0) + 1;
    this.set(key, 'top', `${top}`);
    this.set(key, `${top}`, value);
    if (top > STACK_SIZE) this.set(key, `${top - STACK_SIZE}`, null);
  }

  /** Answers the top value and some under it. Under the lowest lies the one that was taken last. */
  take(key: string): Taken {
    const top = Number(this.get(key, 'top'));
    const values: string[] = [];
    while (values.length < STACK_VIEW) {
      const value = this.get(key, `${top - values.length}`);
      if (value === undefined) break;
      values.push(value);
    }
    const [value] = values;
    const earlier = this.get(key, 'taken');
    if (earlier !== undefined && values.length < STACK_VIEW) values.push(earlier);
    if (value === undefined) return { stack: key, values, ambiguous: this.get(key, 'several') !== undefined };
    this.set(key, `${top}`, null);
    this.set(key, 'top', `${top - 1}`);
    this.set(key, 'taken', value);
    if (earlier !== undefined && earlier !== value) this.set(key, 'several', '');
    return { stack: key, values, ambiguous: false };
  }

  /** Entry 0 of a log holds the id of its newest entry. */
  append(log: LogName, text: string): void {
    const id = Number(this.#logs.get([log, 0]) ?? 0) + 1;
    this.#logs.putSync([log, 0], `${id}`);
    this.#logs.putSync([log, id], text);
    if (id > LOG_SIZES[log]) this.#logs.removeSync([log, id - LOG_SIZES[log]]);
  }

  /** From `newest` back to just after `after`. */
  entries(log: LogName, newest: number, after: number, limit: number): LogEntry[] {
    if (newest <= after) return [];
    const entries = this.#logs.getRange({ start: [log, newest], end: [log, after], reverse: true, limit });
    return Array.from(entries, ({ key, value }) => ({ id: `${key[1]}`, text: value }));
  }
}
