import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { open, type RootDatabase } from 'lmdb';
import {
  type Charge,
  type CommitResult,
  type Fields,
  type LogEntry,
  type LogName,
  type Read,
  type Store,
  StoreError,
  type StoreFacts,
  type Taken,
  type Transaction,
} from './store.ts';
import { type Meter, Tables } from './tables.ts';

const SWEEP_EVERY = 1000;
const SWEEP_AT_ONCE = 2000;

/** The store in an LMDB file. Several processes may share the file. */
export class EmbeddedStore implements Store {
  readonly #root: RootDatabase;
  readonly #tables: Tables;
  readonly #sweeper: NodeJS.Timeout;
  readonly now: () => number;

  constructor(directory: string, now: () => number = Date.now) {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.now = now;
    // Batching by event turn makes a promise that nobody can wait for, and that is rejected when the disk is full.
    const options = { path: join(directory, 'store.mdb'), permissionsMode: 0o600, eventTurnBatching: false };
    this.#root = open(options);
    this.#tables = new Tables(this.#root);
    this.#sweeper = setInterval(() => this.sweep().catch(() => {}), SWEEP_EVERY).unref();
  }

  async read(reads: Read[]): Promise<Fields[]> {
    this.#root.resetReadTxn();
    return reads.map(([key, field]) => {
      if (field === undefined) return this.#expired(key) ? new Map() : this.#tables.record(key);
      const value = this.#tables.get(key, field);
      return new Map(value === undefined || this.#expired(key) ? [] : [[field, value]]);
    });
  }

  commit(transaction: Transaction): Promise<CommitResult> {
    const tables = this.#tables;
    return this.#write(() => {
      const now = this.now();
      if (now > (transaction.notAfter ?? now)) return { status: 'late' };
      const expiries = new Map<string, number>();
      const remove = (key: string) => {
        tables.delete(key);
        expiries.set(key, Number.POSITIVE_INFINITY);
      };
      /** Removes the key first if it has expired. */
      const live = (key: string) => {
        if (!expiries.has(key)) expiries.set(key, tables.expiry(key));
        if ((expiries.get(key) as number) <= now) remove(key);
        return key;
      };
      for (const [key, field, value] of transaction.expect ?? []) {
        if ((tables.get(live(key), field) ?? null) !== value) return { status: 'conflict' };
      }
      for (const charge of transaction.charges ?? []) live(charge.meter);
      const exhausted = this.#charge(transaction.charges ?? [], now, transaction.dryRun);
      if (exhausted || transaction.dryRun) return exhausted ?? { status: 'ok' };

      for (const key of transaction.resets ?? []) tables.resetMeter(live(key), now);
      for (const key of transaction.deletes ?? []) remove(key);
      for (const [key, field, value] of transaction.writes ?? []) tables.set(live(key), field, value);
      for (const [key, value] of transaction.pushes ?? []) tables.push(live(key), value);
      for (const [key, milliseconds] of transaction.keep ?? []) {
        tables.expire(key, now + milliseconds, expiries.get(live(key)) as number);
        expiries.set(key, now + milliseconds);
      }
      for (const [log, text] of transaction.appends ?? []) tables.append(log, text);
      return { status: 'ok' };
    });
  }

  async used(meters: string[]): Promise<number[]> {
    this.#root.resetReadTxn();
    return meters.map((key) => (this.#expired(key) ? 0 : this.#tables.meter(key, this.now()).used));
  }

  async take(stacks: string[], unless?: [key: string, field: string]): Promise<Taken | undefined> {
    const find = (): Taken | undefined => {
      if (unless && this.#tables.get(...unless) !== undefined && !this.#expired(unless[0])) return undefined;
      return { stack: stacks.find((key) => this.#tables.isStack(key) && !this.#expired(key)), values: [] };
    };
    // A look costs far less than a write.
    this.#root.resetReadTxn();
    const seen = find();
    if (seen?.stack === undefined) return seen;
    return this.#write(() => {
      const found = find();
      return found?.stack === undefined ? found : this.#tables.take(found.stack);
    });
  }

  async readLog(log: LogName, range: { before?: string; after?: string; limit: number }): Promise<LogEntry[]> {
    this.#root.resetReadTxn();
    const newest = range.before ? Number.parseInt(range.before, 10) - 1 : Number.MAX_SAFE_INTEGER;
    return this.#tables.entries(log, newest, Number.parseInt(range.after ?? '0', 10), range.limit);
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
    const due = () => this.#tables.due(this.now(), SWEEP_AT_ONCE);
    while (due().length > 0) {
      await this.#write(() => {
        for (const entry of due()) this.#tables.sweep(entry, this.now());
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

  #charge(charges: Charge[], now: number, dryRun = false): CommitResult | undefined {
    const changes = new Map<string, { meter: Meter; buckets: Map<number, number> }>();
    for (const [index, { meter: key, bucket, amount, limit, since }] of charges.entries()) {
      if (amount < 0 && since !== undefined && this.#tables.wasReset(key, since)) continue;
      const change = changes.get(key) ?? { meter: this.#tables.meter(key, now), buckets: new Map<number, number>() };
      changes.set(key, change);
      const { meter, buckets } = change;
      if (amount >= 0 && limit !== undefined && meter.used + amount > limit) {
        const freeAt = Number.isFinite(meter.next) ? meter.next : now;
        return { status: 'exhausted', charge: index, used: meter.used, freeAt };
      }
      const held = buckets.get(bucket) ?? (bucket < meter.next ? 0 : Number(this.#tables.get(key, `${bucket}`) ?? 0));
      const added = Math.max(amount, -held);
      if (added === 0 || bucket <= now) continue;
      buckets.set(bucket, held + added);
      meter.used += added;
      meter.next = Math.min(meter.next, bucket);
    }
    if (dryRun) return undefined;
    for (const [key, { meter, buckets }] of changes) if (buckets.size > 0) this.#tables.setMeter(key, meter, buckets);
    return undefined;
  }

  #expired(key: string): boolean {
    return this.#tables.expiry(key) <= this.now();
  }
}
