import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { type Database, open, type RootDatabase } from 'lmdb';
import {
  type Charge,
  type CommitResult,
  type Fields,
  LOG_SIZES,
  type LogEntry,
  type LogName,
  type Read,
  STACK_SIZE,
  STACK_VIEW,
  type Store,
  StoreError,
  type StoreFacts,
  type Taken,
  type Transaction,
} from './store.ts';

const SWEEP_EVERY = 1000;
const SWEEP_AT_ONCE = 2000;
/** Sorts after every field. */
const LAST = '\uffff';

/**
 * The store in an LMDB file, with the same layout as `redis.lua`: a meter is a record of buckets beside `used` and
 * `next`. A stack is a record with one field. Several processes may share the file.
 */
export class EmbeddedStore implements Store {
  readonly #root: RootDatabase;
  readonly #fields: Database<string, [key: string, field: string]>;
  readonly #expiries: Database<number, string>;
  /** When to look at a key's expiry again. A key that is kept longer is moved only when its turn comes. */
  readonly #sweeps: Database<string, [at: number, key: string]>;
  readonly #logs: Database<string, [log: string, id: number]>;
  readonly #sweeper: NodeJS.Timeout;
  readonly now: () => number;

  constructor(directory: string, now: () => number = Date.now) {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.now = now;
    // Batching by event turn makes a promise that nobody can wait for, and that is rejected when the disk is full.
    const options = { path: join(directory, 'store.mdb'), permissionsMode: 0o600, eventTurnBatching: false };
    this.#root = open(options);
    this.#fields = this.#root.openDB({ name: 'fields', encoding: 'string' });
    this.#expiries = this.#root.openDB({ name: 'expiries', encoding: 'ordered-binary' });
    this.#sweeps = this.#root.openDB({ name: 'sweeps', encoding: 'string' });
    this.#logs = this.#root.openDB({ name: 'logs', encoding: 'string' });
    this.#sweeper = setInterval(() => this.sweep().catch(() => {}), SWEEP_EVERY).unref();
  }

  async read(reads: Read[]): Promise<Fields[]> {
    this.#root.resetReadTxn();
    return reads.map(([key, field]) => {
      if (field === undefined) return this.#expired(key) ? new Map() : this.#record(key);
      const value = this.#fields.get([key, field]);
      return new Map(value === undefined || this.#expired(key) ? [] : [[field, value]]);
    });
  }

  commit(transaction: Transaction): Promise<CommitResult> {
    return this.#write(() => {
      const now = this.now();
      if (now > (transaction.notAfter ?? now)) return { status: 'late' };
      const seen = new Set<string>();
      const live = (key: string) => {
        if (!seen.has(key) && this.#expired(key)) this.#delete(key);
        seen.add(key);
        return key;
      };
      for (const [key, field, value] of transaction.expect ?? []) {
        if ((this.#fields.get([live(key), field]) ?? null) !== value) return { status: 'conflict' };
      }
      for (const charge of transaction.charges ?? []) live(charge.meter);
      const exhausted = this.#charge(transaction.charges ?? [], transaction.dryRun);
      if (exhausted || transaction.dryRun) return exhausted ?? { status: 'ok' };

      for (const key of transaction.deletes ?? []) this.#delete(key);
      for (const [key, field, value] of transaction.writes ?? []) {
        if (value === null) this.#fields.removeSync([key, field]);
        else this.#fields.putSync([live(key), field], value);
      }
      for (const [key, value] of transaction.pushes ?? []) {
        this.#putStack(key, [value, ...this.#stack(live(key))].slice(0, STACK_SIZE));
      }
      for (const [key, milliseconds] of transaction.keep ?? []) this.#keep(live(key), now + milliseconds);
      for (const [log, text] of transaction.appends ?? []) this.#append(log, text);
      return { status: 'ok' };
    });
  }

  async used(meters: string[]): Promise<number[]> {
    this.#root.resetReadTxn();
    return meters.map((key) => (this.#expired(key) ? 0 : this.#meter(key).used));
  }

  async take(stacks: string[], unless?: [key: string, field: string]): Promise<Taken | undefined> {
    const find = (): Taken | undefined => {
      if (unless && this.#fields.doesExist(unless) && !this.#expired(unless[0])) return undefined;
      const stack = stacks.find((key) => this.#fields.doesExist([key, 'stack']) && !this.#expired(key));
      return { stack, values: stack === undefined ? [] : this.#stack(stack) };
    };
    // A look costs far less than a write.
    this.#root.resetReadTxn();
    const seen = find();
    if (seen?.stack === undefined) return seen;
    return this.#write(() => {
      const found = find();
      if (found?.stack === undefined) return found;
      const { stack, values } = found;
      const [top = '~', ...rest] = values;
      if (!top.startsWith('~')) this.#putStack(stack, [...rest.filter((value) => !value.startsWith('~')), `~${top}`]);
      return { stack, values: values.slice(0, STACK_VIEW).map((value) => value.replace(/^~/, '')) };
    });
  }

  async readLog(log: LogName, range: { before?: string; after?: string; limit: number }): Promise<LogEntry[]> {
    this.#root.resetReadTxn();
    const start = range.before ? Number.parseInt(range.before, 10) - 1 : Number.MAX_SAFE_INTEGER;
    const end = Number.parseInt(range.after ?? '0', 10);
    if (start <= end) return [];
    const entries = this.#logs.getRange({ start: [log, start], end: [log, end], reverse: true, limit: range.limit });
    return Array.from(entries, ({ key, value }) => ({ id: `${key[1]}`, text: value }));
  }

  async describe(): Promise<StoreFacts> {
    return { kind: 'embedded', warnings: [] };
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    await this.#root.close();
  }

  /** Frees the space of expired keys. Reads do not depend on it. */
  async sweep(): Promise<void> {
    const due = () => [...this.#sweeps.getKeys({ end: [this.now(), LAST], limit: SWEEP_AT_ONCE })];
    while (due().length > 0) {
      await this.#write(() => {
        for (const [at, key] of due()) {
          this.#sweeps.removeSync([at, key]);
          const expiry = this.#expiries.get(key);
          if (this.#expired(key)) this.#delete(key);
          else if (expiry !== undefined) this.#sweeps.putSync([expiry, key], '');
        }
      });
    }
  }

  /** A child transaction, so that a step that throws leaves nothing behind. */
  async #write<T>(step: () => T): Promise<T> {
    try {
      return await this.#root.childTransaction(step);
    } catch (error) {
      const { message, commitError } = error as Error & { commitError?: Promise<never> };
      const cause = await commitError?.catch((reason: Error) => reason.message);
      throw new StoreError(`the embedded store cannot write: ${cause ?? message}`);
    }
  }

  #charge(charges: Charge[], dryRun = false): CommitResult | undefined {
    const meters = new Map<string, { used: number; next: number; stale: string[]; buckets: Map<number, number> }>();
    for (const [index, { meter: key, bucket, amount, limit }] of charges.entries()) {
      const meter = meters.get(key) ?? { ...this.#meter(key), buckets: new Map<number, number>() };
      meters.set(key, meter);
      if (amount >= 0 && limit !== undefined && meter.used + amount > limit) {
        const freeAt = Number.isFinite(meter.next) ? meter.next : this.now();
        return { status: 'exhausted', charge: index, used: meter.used, freeAt };
      }
      const held = meter.buckets.get(bucket) ?? Number(this.#fields.get([key, `${bucket}`]) ?? 0);
      const change = Math.max(amount, -held);
      if (change === 0 || bucket <= this.now()) continue;
      meter.buckets.set(bucket, held + change);
      meter.used += change;
      meter.next = Math.min(meter.next, bucket);
    }
    if (dryRun) return undefined;
    for (const [key, { used, next, stale, buckets }] of meters) {
      if (buckets.size === 0) continue;
      for (const field of stale) this.#fields.removeSync([key, field]);
      for (const [bucket, amount] of buckets) this.#fields.putSync([key, `${bucket}`], `${amount}`);
      this.#fields.putSync([key, 'used'], `${used}`);
      this.#fields.putSync([key, 'next'], `${next}`);
    }
    return undefined;
  }

  #meter(key: string): { used: number; next: number; stale: string[] } {
    const now = this.now();
    const next = Number(this.#fields.get([key, 'next']) ?? Number.POSITIVE_INFINITY);
    if (next > now) return { used: Number(this.#fields.get([key, 'used']) ?? 0), next, stale: [] };
    const meter = { used: 0, next: Number.POSITIVE_INFINITY, stale: [] as string[] };
    for (const [field, amount] of this.#record(key)) {
      const bucket = Number(field);
      if (bucket <= now) meter.stale.push(field);
      else if (bucket > now) {
        meter.used += Number(amount);
        meter.next = Math.min(meter.next, bucket);
      }
    }
    return meter;
  }

  #record(key: string): Map<string, string> {
    const fields = new Map<string, string>();
    for (const entry of this.#fields.getRange({ start: [key, ''], end: [key, LAST] })) {
      fields.set(entry.key[1], entry.value);
    }
    return fields;
  }

  #stack(key: string): string[] {
    return this.#fields.get([key, 'stack'])?.split('\n') ?? [];
  }

  #putStack(key: string, values: string[]): void {
    this.#fields.putSync([key, 'stack'], values.join('\n'));
  }

  #expired(key: string): boolean {
    return (this.#expiries.get(key) ?? Number.POSITIVE_INFINITY) <= this.now();
  }

  #keep(key: string, until: number): void {
    if (until < (this.#expiries.get(key) ?? Number.POSITIVE_INFINITY)) this.#sweeps.putSync([until, key], '');
    this.#expiries.putSync(key, until);
  }

  #delete(key: string): void {
    for (const field of this.#record(key).keys()) this.#fields.removeSync([key, field]);
    this.#expiries.removeSync(key);
  }

  /** Entry 0 of a log holds the id of its newest entry. */
  #append(log: LogName, text: string): void {
    const id = Number(this.#logs.get([log, 0]) ?? 0) + 1;
    this.#logs.putSync([log, 0], `${id}`);
    this.#logs.putSync([log, id], text);
    if (id > LOG_SIZES[log]) this.#logs.removeSync([log, id - LOG_SIZES[log]]);
  }
}
