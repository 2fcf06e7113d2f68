import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Controls } from '../../src/controls/controls.ts';
import { openStore } from '../../src/store/open.ts';
import { LOG_SIZES, NEVER, STACK_SIZE } from '../../src/store/store.ts';
import { randomId } from '../../src/text/id.ts';
import { needs } from '../support/programs.ts';
import { until } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';

describe.for(['embedded', 'redis'])('the %s store', (kind) => {
  if (kind === 'redis' && !needs('redis-server')) return void it.skip('needs Redis');
  let store;
  let redis;
  const dataDir = mkdtempSync(join(tmpdir(), 'tollcall-store-'));
  beforeAll(async () => {
    redis = kind === 'redis' ? await startRedis() : undefined;
    store = await openStore({ redis: redis?.url, dataDir });
  });
  afterAll(async () => {
    await store.close();
    await redis?.stop();
    rmSync(dataDir, { recursive: true });
  });
  const key = () => randomId(12);
  const record = async (name) => Object.fromEntries((await store.read([[name]]))[0]);
  const charge = (meter, amount, limit, bucket = NEVER) =>
    store.commit({ charges: [{ meter, bucket, amount, limit }] });

  it('keeps any text in a field, and keeps records apart', async () => {
    const name = key();
    const value = JSON.stringify('"\\\n\0 é 😀 \ud800 /');
    await store.commit({
      writes: [
        [name, 'a b', value],
        [name, 'empty', ''],
        [`${name}x`, 'c', '1'],
      ],
    });
    expect(await record(name)).toEqual({ 'a b': value, empty: '' });
    expect(await store.read([[name, 'empty'], [name, 'none'], [key()]])).toEqual([
      new Map([['empty', '']]),
      new Map(),
      new Map(),
    ]);
    await store.commit({ writes: [[name, 'empty', null]], deletes: [`${name}x`] });
    expect([await record(name), await record(`${name}x`)]).toEqual([{ 'a b': value }, {}]);
  });

  it('answers large and small records side by side, to each of several readers', async () => {
    const records = [5000, 1, 300_000, 1].map((size, i) => [key(), { a: `${i}"é😀\n`.repeat(size), b: '' }]);
    const writes = records.flatMap(([name, fields]) => Object.entries(fields).map((field) => [name, ...field]));
    await store.commit({ writes });
    const orders = [records, records.toReversed(), records.slice(1)];
    const answers = await Promise.all(orders.map((order) => store.read(order.map(([name]) => [name]))));
    expect(answers.map((all) => all.map(Object.fromEntries))).toEqual(orders.map((all) => all.map(([, one]) => one)));
  });

  it('keeps the large values of many commits apart, and compares them whole', async () => {
    const names = Array.from({ length: 300 }, key);
    const large = (name, end = '') => `${'"é\\'.repeat(1000)}${name}${end}`;
    const change = (name, from, to) => store.commit({ expect: [[name, 'f', from]], writes: [[name, 'f', to]] });
    await Promise.all(names.map((name) => change(name, null, large(name))));
    await Promise.all(names.map((name, i) => change(name, large(name, i % 2 ? 'other' : ''), large(name, 'next'))));
    const values = (await Promise.all(names.map(record))).map(({ f }) => f);
    expect(values).toEqual(names.map((name, i) => large(name, i % 2 ? '' : 'next')));
  });

  it('lets exactly one of many racing changes win', async () => {
    const name = key();
    const race = Array.from({ length: 50 }, (_, i) =>
      store.commit({ expect: [[name, 'f', null]], writes: [[name, 'f', `${i}`]] }),
    );
    const statuses = (await Promise.all(race)).map(({ status }) => status);
    expect(statuses.filter((status) => status === 'ok')).toHaveLength(1);
    expect(await record(name)).toEqual({ f: `${statuses.indexOf('ok')}` });
  });

  it('applies nothing of a transaction that is exhausted, late, in conflict or a dry run', async () => {
    const [meter, other, name] = [key(), key(), key()];
    const fits = { meter, bucket: NEVER, amount: 6, limit: 10 };
    const rest = { charges: [{ ...fits, meter: other }], writes: [[name, 'f', '1']], appends: [['tools', name]] };
    expect(await store.commit({ ...rest, charges: [...rest.charges, fits, fits] })).toMatchObject({
      status: 'exhausted',
      charge: 2,
      used: 6,
    });
    expect(await store.commit({ ...rest, notAfter: store.now() - 1000 })).toEqual({ status: 'late' });
    expect(await store.commit({ ...rest, expect: [[name, 'f', '']] })).toEqual({ status: 'conflict' });
    expect(await store.commit({ ...rest, dryRun: true })).toEqual({ status: 'ok' });
    expect([await store.used([meter, other]), await record(name), await store.readLog('tools', { limit: 1 })]).toEqual([
      [0, 0],
      {},
      [],
    ]);
  });

  it('is exact at the largest amounts', async () => {
    const meter = key();
    await charge(meter, 8e15 - 1, 8e15);
    expect([(await charge(meter, 2, 8e15)).status, (await charge(meter, 1, 8e15)).status]).toEqual(['exhausted', 'ok']);
    expect(await store.used([meter])).toEqual([8e15]);
  });

  it('frees a bucket at its time, and never refunds into another', async () => {
    const meter = key();
    const soon = store.now() + 1500;
    await charge(meter, 7, 10, soon);
    await charge(meter, 3, 10);
    expect(await charge(meter, 1, 10)).toMatchObject({ status: 'exhausted', freeAt: soon });
    await until(async () => (await store.used([meter]))[0] === 3);
    await charge(meter, -7, undefined, soon);
    expect((await charge(meter, 8, 10)).status).toBe('exhausted');
    expect((await charge(meter, 7, 10)).status).toBe('ok');
  });

  it('takes back nothing that was charged before a reset, and keeps the expiry of a meter that is reset', async () => {
    const [meter, brief] = [key(), key()];
    const refund = (amount, since) => store.commit({ charges: [{ meter, bucket: NEVER, amount: -amount, since }] });
    const before = store.now();
    await Promise.all([charge(meter, 7), charge(brief, 7)]);
    await store.commit({ keep: [[brief, 1000]] });
    await store.commit({ resets: [meter, brief] });
    await store.commit({ resets: [meter] });
    expect(await store.used([meter, brief])).toEqual([0, 0]);
    await charge(meter, 10, 10);
    await refund(7, before);
    await refund(2, store.now() + 1000);
    expect(await store.used([meter])).toEqual([8]);
    await until(async () => Object.keys(await record(brief)).length === 0);
  });

  it('agrees with plain arithmetic on any run of charges and refunds', async () => {
    const step = fc.record({
      bucket: fc.constantFrom(NEVER, NEVER - 1),
      amount: fc.integer({ min: -40, max: 40 }).filter(Boolean),
    });
    const property = fc.asyncProperty(
      fc.array(fc.array(step, { minLength: 1, maxLength: 3 }), { maxLength: 8 }),
      async (transactions) => {
        const meter = key();
        let held = { [NEVER]: 0, [NEVER - 1]: 0 };
        const total = (buckets) => buckets[NEVER] + buckets[NEVER - 1];
        for (const steps of transactions) {
          const next = { ...held };
          const fits = steps.every(({ bucket, amount }) => {
            next[bucket] = Math.max(0, next[bucket] + amount);
            return total(next) <= 60;
          });
          const { status } = await store.commit({ charges: steps.map((one) => ({ ...one, meter, limit: 60 })) });
          if (fits) held = next;
          expect([status, await store.used([meter])]).toEqual([fits ? 'ok' : 'exhausted', [total(held)]]);
        }
      },
    );
    await fc.assert(property, { seed: 11, numRuns: 60 });
  });

  it('forgets a key when its time is up, unless it is kept longer', async () => {
    const [short, long] = [key(), key()];
    await store.commit({
      writes: [
        [short, 'f', '1'],
        [long, 'f', '1'],
      ],
      keep: [
        [short, 1000],
        [long, 1000],
      ],
    });
    await store.commit({ keep: [[long, 60_000]] });
    await sleep(1100);
    await store.commit({ writes: [[short, 'g', '2']] });
    expect([await record(short), await record(long)]).toEqual([{ g: '2' }, { f: '1' }]);
  });

  it('hands out each value of a stack once, and then the last again', async () => {
    const stack = key();
    const take = async () => (await store.take([key(), stack])).values[0];
    expect(await take()).toBeUndefined();
    await store.commit({
      pushes: [
        [stack, 'a'],
        [stack, 'b'],
      ],
    });
    expect([await take(), await take(), await take()]).toEqual(['b', 'a', 'a']);
    await store.commit({ pushes: Array.from({ length: STACK_SIZE + 5 }, (_, i) => [stack, `${i}`]) });
    const taken = await Promise.all(Array.from({ length: STACK_SIZE + 5 }, take));
    expect(new Set(taken).size).toBe(STACK_SIZE);
  });

  it('names the stack that it takes from, and takes nothing while a given field is there', async () => {
    const [first, second, bar] = [key(), key(), key()];
    const pushes = [first, first, second].map((stack, i) => [stack, `${i}`]);
    await store.commit({ pushes, writes: [[bar, 'f', '']] });
    expect(await store.take([first], [bar, 'f'])).toBeUndefined();
    expect(await store.take([key(), first, second], [bar, 'g'])).toMatchObject({ stack: first, values: ['1', '0'] });
  });

  it('says when it answers the last of several values again', async () => {
    const stack = key();
    const takeTwice = async (value) => {
      await store.commit({ pushes: [[stack, value]] });
      return [(await store.take([stack])).ambiguous, (await store.take([stack])).ambiguous];
    };
    expect(await takeTwice('a')).toEqual([false, false]);
    expect(await takeTwice('a')).toEqual([false, false]);
    expect(await takeTwice('b')).toEqual([false, true]);
    expect(await takeTwice('b')).toEqual([false, true]);
  });

  it('pages through a log, which it keeps bounded', async () => {
    await store.commit({
      appends: Array.from({ length: LOG_SIZES.recordings + 500 }, (_, i) => ['recordings', `${i}`]),
    });
    const all = await store.readLog('recordings', { limit: 10_000 });
    expect(all[0].text).toBe(`${LOG_SIZES.recordings + 499}`);
    expect(all.length).toBeGreaterThanOrEqual(LOG_SIZES.recordings);
    expect(all.length).toBeLessThan(LOG_SIZES.recordings + 200);
    expect(await store.readLog('recordings', { before: all[1].id, limit: 2 })).toEqual(all.slice(2, 4));
    expect(await store.readLog('recordings', { after: all[2].id, limit: 9 })).toEqual(all.slice(0, 2));
  });

  it('gives replicas one admin token, and refuses a format that it does not know', async () => {
    const states = await Promise.all([new Controls(store).refresh(), new Controls(store).refresh()]);
    expect(states[0].adminToken).toMatch(/^\w{40}$/);
    expect(states[1].adminToken).toBe(states[0].adminToken);
    await store.commit({ writes: [['controls', 'format', '99']] });
    await expect(new Controls(store).refresh()).rejects.toThrow(/format 99/);
  });
});
