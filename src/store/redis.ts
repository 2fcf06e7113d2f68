import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { isObject } from '../json/json.ts';
import { createClient } from './redis-connection.ts';
import {
  type CommitResult,
  type Field,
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

const PREFIX = 'tollcall:';
/** How long an answer is waited for. A commit that reaches Redis after most of this time is not applied. */
const TIMEOUT = 3000;
const COMMIT_WITHIN = 2500;
const MAX_BATCH = 256;
/** A longer value travels beside the JSON, since it is JSON itself and would be slow to escape. */
const LARGE = 2000;

/** The script's JSON, followed by the large records that its reads answer by index. */
type ScriptReply = [json: string, ...records: string[][]];

interface Step {
  input: [name: string, input: unknown];
  resolve(answer: unknown): void;
  reject(error: StoreError): void;
}

/** The store on Redis. The steps asked for in one turn of the event loop travel in one script call. */
export class RedisStore implements Store {
  readonly #redis: Redis & { steps?(id: string, steps: string, values: string[]): Promise<ScriptReply> };
  readonly #callPrefix = `${PREFIX}call:${randomUUID()}:`;
  #calls = 0;
  #batch: Step[] = [];
  /** The large values of the batch. */
  #values: string[] = [];
  #clockOffset = 0;
  #lastError = 'not connected yet';

  private constructor(url: string) {
    this.#redis = createClient(url);
    const lua = readFileSync(new URL('redis.lua', import.meta.url), 'utf8');
    this.#redis.defineCommand('steps', { numberOfKeys: 0, lua });
    this.#redis.on('error', (error: NodeJS.ErrnoException) => {
      this.#lastError = error.message || (error.code ?? 'connection lost');
    });
  }

  /** Resolves whether or not Redis is there: the client keeps trying. */
  static async open(url: string): Promise<RedisStore> {
    const store = new RedisStore(url);
    await Promise.race([store.#redis.connect().catch(() => {}), sleep(TIMEOUT, undefined, { ref: false })]);
    return store;
  }

  now(): number {
    return Date.now() + this.#clockOffset;
  }

  async read(reads: Read[]): Promise<Fields[]> {
    const input = reads.map(([key, field]) => (field === undefined ? [PREFIX + key] : [PREFIX + key, field]));
    const answers = await this.#step<'again' | (string | false | string[])[]>('read', input);
    if (answers === 'again') return this.read(reads);
    return reads.map(([, field], i) => {
      const answer = answers[i];
      const fields = new Map<string, string>();
      if (typeof answer === 'string') fields.set(field as string, answer);
      else if (answer) for (let at = 0; at < answer.length; at += 2) fields.set(answer[at] ?? '', answer[at + 1] ?? '');
      return fields;
    });
  }

  async commit(transaction: Transaction): Promise<CommitResult> {
    const prefixed = ([key, field, value]: Field) => [
      PREFIX + key,
      field,
      value !== null && value.length > LARGE ? this.#values.push(value) : value,
    ];
    const answer = await this.#step<'ok' | 'late' | 'conflict' | [number, string, string]>('commit', {
      notAfter: `${Math.min(transaction.notAfter ?? Number.POSITIVE_INFINITY, this.now() + COMMIT_WITHIN)}`,
      dryRun: transaction.dryRun,
      expect: transaction.expect?.map(prefixed),
      charges: transaction.charges?.map(({ meter, bucket, amount, limit = '', since = '' }) => [
        PREFIX + meter,
        `${bucket}`,
        `${amount}`,
        `${limit}`,
        `${since}`,
      ]),
      resets: transaction.resets?.map((key) => PREFIX + key),
      deletes: transaction.deletes?.map((key) => PREFIX + key),
      writes: transaction.writes?.map(prefixed),
      pushes: transaction.pushes?.map(([key, value]) => [PREFIX + key, value]),
      stackSize: STACK_SIZE,
      keep: transaction.keep?.map(([key, milliseconds]) => [PREFIX + key, `${Math.ceil(milliseconds)}`]),
      appends: transaction.appends?.map(([log, text]) => [PREFIX + log, `${LOG_SIZES[log]}`, text]),
    });
    if (typeof answer === 'string') return { status: answer };
    return { status: 'exhausted', charge: answer[0], used: Number(answer[1]), freeAt: Number(answer[2]) };
  }

  async used(meters: string[]): Promise<number[]> {
    const answers = await this.#step<string[]>(
      'used',
      meters.map((key) => PREFIX + key),
    );
    return meters.map((_, i) => Number(answers[i]));
  }

  async take(stacks: string[], unless?: [key: string, field: string]): Promise<Taken | undefined> {
    const answer = await this.#step<[number, string[]] | 'none' | 'barred'>('take', {
      stacks: stacks.map((key) => PREFIX + key),
      view: `${STACK_VIEW - 1}`,
      unless: unless && [PREFIX + unless[0], unless[1]],
    });
    if (typeof answer === 'string') return answer === 'none' ? { values: [] } : undefined;
    const [index, marked] = answer;
    const values = marked.map((value) => value.replace(/^~+/, ''));
    return { stack: stacks[index], values, ambiguous: marked[0]?.startsWith('~~') };
  }

  async readLog(log: LogName, range: { before?: string; after?: string; limit: number }): Promise<LogEntry[]> {
    const end = range.before ? `(${range.before}` : '+';
    const start = range.after ? `(${range.after}` : '-';
    const entries = await this.#ask(this.#redis.xrevrange(PREFIX + log, end, start, 'COUNT', range.limit));
    return entries.map(([id, fields]) => ({ id, text: fields[1] ?? '' }));
  }

  async describe(): Promise<StoreFacts> {
    const info = await this.#ask(this.#redis.info());
    const warnings: string[] = [];
    if (info.includes('aof_enabled:0')) {
      warnings.push('Redis has appendonly off, so a restart forgets recent spends. Set "appendonly yes".');
    }
    if (/maxmemory_policy:(?!noeviction)/.test(info)) {
      warnings.push('Redis may evict keys, which resets budgets. Set "maxmemory-policy noeviction".');
    }
    return { kind: 'redis', warnings };
  }

  async close(): Promise<void> {
    this.#redis.disconnect();
  }

  #step<T>(name: string, input: unknown): Promise<T> {
    return new Promise((resolve, reject) => {
      const length = this.#batch.push({ input: [name, input], resolve: resolve as Step['resolve'], reject });
      if (length === 1) setImmediate(() => this.#flush());
      else if (length === MAX_BATCH) this.#flush();
    });
  }

  #flush(): void {
    const batch = this.#batch;
    if (batch.length === 0) return;
    const steps = JSON.stringify(batch.map((step) => step.input));
    const sent = this.#redis.steps?.(this.#callPrefix + this.#calls++, steps, this.#values);
    this.#batch = [];
    this.#values = [];
    this.#ask(sent as Promise<ScriptReply>).then(
      (reply) => {
        const answers: unknown[] = JSON.parse(reply[0]);
        this.#clockOffset = Number(answers[0]) - Date.now();
        batch.forEach((step, i) => {
          const answer = answers[i + 1];
          if (isObject(answer) && answer.error) step.reject(new StoreError(`Redis refused: ${answer.error}`));
          else if (step.input[0] !== 'read' || !Array.isArray(answer)) step.resolve(answer);
          else step.resolve(answer.map((read) => (typeof read === 'number' ? reply[read] : read)));
        });
      },
      (error: StoreError) => {
        for (const step of batch) step.reject(error);
      },
    );
  }

  #ask<T>(command: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      // The immediate lets an answer that has already arrived win after a stall of this process.
      const timer = setTimeout(() => setImmediate(reject, new StoreError('Redis did not answer in time')), TIMEOUT);
      command.then(
        (answer) => {
          clearTimeout(timer);
          resolve(answer);
        },
        (error: Error) => {
          clearTimeout(timer);
          const connected = this.#redis.status === 'ready';
          reject(new StoreError(connected ? `Redis refused: ${error.message}` : `Redis is away: ${this.#lastError}`));
        },
      );
    });
  }
}
