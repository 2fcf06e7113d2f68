/**
 * All shared state, behind a few atomic steps. A key holds a record (fields of text), a meter (whole amounts in buckets that
 * expire) or a stack. Every method that returns a promise rejects with `StoreError` if the store cannot answer.
 */
export interface Store {
  /** The store's clock in milliseconds, as last heard. It may lag a little. */
  now(): number;
  /** One answer for each read; a missing record is empty. */
  read(reads: Read[]): Promise<Fields[]>;
  /** Applies all of the transaction or none of it, and at most once. */
  commit(transaction: Transaction): Promise<CommitResult>;
  /** What each meter holds now. */
  used(meters: string[]): Promise<number[]>;
  /**
   * Takes the top of the first stack that exists. A stack that has been emptied keeps answering the value last taken.
   * If the field `unless` is there, it looks at no stack and answers undefined.
   */
  take(stacks: string[], unless?: [key: string, field: string]): Promise<Taken | undefined>;
  /** Newest first. `before` and `after` are ids of entries, and are left out themselves. */
  readLog(log: LogName, range: { before?: string; after?: string; limit: number }): Promise<LogEntry[]>;
  describe(): Promise<StoreFacts>;
  close(): Promise<void>;
}

/** A whole record, or one field of it. */
export type Read = [key: string, field?: string];
export type Fields = ReadonlyMap<string, string>;

/** What was taken, followed by some of the values under it. With no stack, there are no values. */
export interface Taken {
  stack?: string;
  values: string[];
  /** The value had been taken before, and is not the only one that the stack has held. */
  ambiguous?: boolean;
}

/** A field and its value; null stands for a field that is not there. */
export type Field = [key: string, field: string, value: string | null];

/** Adds to one bucket of a meter. A negative amount takes back no more than the bucket still holds. */
export interface Charge {
  meter: string;
  /** When the amount stops counting, by the store's clock. */
  bucket: number;
  amount: number;
  /** The most that the meter may hold afterwards. */
  limit?: number;
  /** When the amount to take back was charged. Nothing is taken if the meter has been reset since. */
  since?: number;
}

export interface Transaction {
  /** By the store's clock. Later than this, nothing is applied. */
  notAfter?: number;
  expect?: Field[];
  charges?: Charge[];
  /** Only check. */
  dryRun?: boolean;
  /** Meters to empty. Each keeps its expiry. */
  resets?: string[];
  deletes?: string[];
  writes?: Field[];
  pushes?: [stack: string, value: string][];
  /** Sets how much longer a key lives. A key that is never named here lives for ever. */
  keep?: [key: string, milliseconds: number][];
  appends?: [log: LogName, text: string][];
}

export type CommitResult =
  | { status: 'ok' }
  | { status: 'late' }
  | { status: 'conflict' }
  /** `charge` is an index into the charges; `freeAt` is when the meter's oldest bucket expires. */
  | { status: 'exhausted'; charge: number; used: number; freeAt: number };

export interface LogEntry {
  id: string;
  text: string;
}

export interface StoreFacts {
  kind: 'redis' | 'embedded';
  /** Settings under which the store may lose what it has acknowledged. */
  warnings: string[];
}

/** How many entries each log keeps. */
export const LOG_SIZES = { journal: 100_000, recordings: 2000, tools: 2000 } as const;
export type LogName = keyof typeof LOG_SIZES;

/** How many values a stack keeps, and how many of them `take` shows. */
export const STACK_SIZE = 1000;
export const STACK_VIEW = 32;

/** The bucket of an amount that never stops counting. */
export const NEVER = 8e15;

export class StoreError extends Error {}

/** The key of something that belongs to one tenant. The braces are a Redis hash tag. */
export function tenantKey(tenant: string, name: string): string {
  return `{${tenant}}:${name}`;
}

/** Joins transactions into one, which is due when the first of them is. */
export function merge(...parts: Transaction[]): Transaction {
  const whole: Transaction = {};
  for (const part of parts) {
    if (part.notAfter !== undefined) whole.notAfter = Math.min(part.notAfter, whole.notAfter ?? part.notAfter);
    if (part.dryRun) whole.dryRun = true;
    if (part.expect) whole.expect = join(whole.expect, part.expect);
    if (part.charges) whole.charges = join(whole.charges, part.charges);
    if (part.resets) whole.resets = join(whole.resets, part.resets);
    if (part.deletes) whole.deletes = join(whole.deletes, part.deletes);
    if (part.writes) whole.writes = join(whole.writes, part.writes);
    if (part.pushes) whole.pushes = join(whole.pushes, part.pushes);
    if (part.keep) whole.keep = join(whole.keep, part.keep);
    if (part.appends) whole.appends = join(whole.appends, part.appends);
  }
  return whole;
}

function join<T>(first: T[] | undefined, second: T[]): T[] {
  return first ? first.concat(second) : second;
}
