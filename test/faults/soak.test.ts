import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { open } from 'lmdb';
import { describe, test } from 'vitest';
import { needs } from '../support/programs.ts';
import { spawnProxy } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { policy, startLoad, startModel } from './load.ts';
import { bugsOf, memoryOf, PROBE, report } from './probe.ts';
import { SEED } from './random.ts';

const SECONDS = Number(process.env.TOLLCALL_SOAK_SECONDS ?? 2);
const SAMPLES = 10;
/** The controls, the logs and the meters of a tenant. */
const LASTING = /^(controls|journal|recordings|tools|\{default\}:meter:[\w-]+:\w+:(window|total))$/;
/** Lists of what is waiting. They go when the last entry does. */
const INDEXES = /^(\{default\}:)?approvals$/;

/** Each answers the keys that the store holds, and whether each has an expiry. */
async function redisKeys(url) {
  const client = new Redis(url);
  const keys = await client.keys('*');
  const lives = await Promise.all(keys.map((key) => client.pttl(key)));
  client.disconnect();
  // An answer kept for a command that is sent again outlives a short `sessionIdle`, by 15 s at most.
  return keys.flatMap((key, i) =>
    key.startsWith('tollcall:call:') && lives[i] !== -1 && lives[i] <= 15_000
      ? []
      : { key: key.slice('tollcall:'.length), expires: lives[i] !== -1 },
  );
}

async function embeddedKeys(directory) {
  const root = open({ path: join(directory, 'store.mdb'), readOnly: true });
  const entries = [...root.openDB({ name: 'fields' }).getKeys()];
  // A key's expiry is the entry with no field, and a list of one is read back as its item.
  const expiring = new Set(entries.filter((entry) => typeof entry === 'string'));
  const keys = new Set(entries.map((entry) => (typeof entry === 'string' ? entry : entry[0])));
  await root.close();
  return Array.from(keys, (key) => ({ key, expires: expiring.has(key) }));
}

describe.skipIf(!needs('redis-server'))('a soak', () => {
  test.concurrent.for(['Redis', 'the embedded store'])(
    'on %s keeps memory flat, and leaves no session behind',
    { timeout: SECONDS * 1000 + 90_000 },
    async (kind, { expect, onTestFinished }) => {
      const model = await startModel();
      const redis = kind === 'Redis' ? await startRedis() : undefined;
      const proxy = await spawnProxy({
        upstream: model.url,
        policy: policy({ limits: '{ sessionIdle: 3s }' }),
        redis: redis?.url,
        args: ['--upstream-timeout', '1s'],
        node: PROBE,
      });
      onTestFinished(() => Promise.all([proxy.stop(), redis?.stop(), model.stop()]));
      const keys = async () =>
        (await (redis ? redisKeys(redis.url) : embeddedKeys(proxy.directory))).filter(({ key }) => !LASTING.test(key));

      const load = startLoad({ replicas: [proxy], seed: SEED, agents: 6, pause: SECONDS < 60 ? 10 : 150 });
      const samples = [];
      while (samples.length < SAMPLES) {
        await sleep((SECONDS * 1000) / SAMPLES);
        samples.push(await memoryOf(proxy));
      }
      const busy = await keys();
      await load.stop();
      // Nobody answers this one, or so much as looks at it.
      const ignored = await fetch(`${proxy.url}/tollcall/dispatch`, {
        method: 'POST',
        body: JSON.stringify({ tool: 'pay', arguments: { amount: 50 } }),
      });
      expect((await ignored.json()).outcome).toBe('awaiting_approval');
      report(`soak on ${kind}`, { jobs: load.jobs.length, keysUnderLoad: busy.length, samples });

      expect(busy.some(({ key }) => key.includes(':session:'))).toBe(true);
      expect(busy.filter(({ key, expires }) => !expires && !INDEXES.test(key))).toEqual([]);
      await expect.poll(keys, { interval: 250, timeout: 20_000 }).toEqual([]);
      expect(samples.at(-1).heap - samples[2].heap).toBeLessThan(5);
      expect(load.jobs.filter(({ status, hung }) => status === 500 || hung)).toEqual([]);
      expect(bugsOf(proxy)).toEqual([]);
    },
  );
});
