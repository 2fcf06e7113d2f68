import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { needs } from '../support/programs.ts';
import { spawnProxy, until } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { scoped } from '../support/rig.ts';
import { DIALECTS } from './dialects.ts';
import { ASK_ABOVE, DENY_ABOVE, dispatched, payOnce, policy, SESSION_USD, startLoad, startModel } from './load.ts';
import { bugsOf, report } from './probe.ts';
import { SEED, seeded } from './random.ts';
import { startRelay } from './relay.ts';

const SECONDS = Number(process.env.TOLLCALL_FAULT_SECONDS ?? 10);
const STOCK = 30 * SECONDS;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const amountOf = (tool, calls) => sum(calls.filter((call) => call.tool === tool).map(({ amount }) => amount));

async function startFleet() {
  const model = await scoped(startModel());
  // Redis writes its log before it answers, unless it waits for a sync. So a kill loses nothing, on any disk.
  const redis = await scoped(startRedis(['--appendfsync', 'no']));
  const relay = await scoped(startRelay(redis.port));
  const started = [];
  onTestFinished(() => Promise.all(started.map((replica) => replica.stop())));
  const spawn = async () => {
    const args = ['--upstream-timeout', '1s'];
    const replica = await spawnProxy({ upstream: model.url, policy: policy({ stock: STOCK }), redis: relay.url, args });
    started.push(replica);
    return replica;
  };
  return { redis, relay, spawn, started, replicas: await Promise.all([spawn(), spawn(), spawn()]) };
}

/** Ollama's faults, and clients that leave, are part of the load. */
function faultsOf({ redis, relay, spawn, replicas }, load, random) {
  return {
    async 'replica killed'() {
      const index = random.below(replicas.length);
      const spare = await spawn();
      const [killed] = replicas.splice(index, 1, spare);
      load.strike(index);
      await killed.stop('SIGKILL');
    },
    async 'Redis restarted'() {
      const killed = redis.kill();
      load.strike();
      await killed;
      load.strike();
      await sleep(random.below(500));
      await redis.start();
    },
    async 'answer to a charge lost'() {
      await relay.cutAfter('dispatched');
      load.strike();
    },
    async 'policy reloaded'() {
      const text = policy({ stock: STOCK, limits: `{ turns: ${50 + random.below(50)} }` });
      for (const replica of replicas) replica.setPolicy(random.chance(0.3) ? 'tools: [' : text);
    },
  };
}

describe.skipIf(!needs('redis-server'))('three replicas on one Redis', () => {
  test(`stay exact under faults (seed ${SEED})`, { timeout: SECONDS * 1000 + 150_000 }, async () => {
    const fleet = await startFleet();
    const { replicas } = fleet;
    const random = seeded(SEED);
    const load = startLoad({ replicas, seed: SEED + 1, agents: 12, pause: 40 });
    onTestFinished(load.stop);
    const faults = Object.entries(faultsOf(fleet, load, random));
    const counts = {};
    const served = (fits) => load.jobs.some((job) => job.resultsStatus === 200 && fits(job));
    const isCovered = () =>
      ['asks', 'corrected'].every((play) => served((job) => job.play === play)) &&
      Object.keys(DIALECTS).every((path) =>
        [true, false].every((stream) => served((job) => job.path === path && job.stream === stream)),
      );
    // A slow machine takes longer, and meets no less.
    for (const end = Date.now() + SECONDS * 1000; Date.now() < end || !isCovered(); ) {
      for (const [name, strike] of random.shuffle(faults)) {
        await sleep(200 + random.below(600));
        await strike();
        counts[name] = (counts[name] ?? 0) + 1;
      }
    }
    await load.stop();
    const { jobs, approved } = load;
    const arrived = jobs.flatMap((job) => job.calls);
    const [replica] = replicas;
    await until(async () => (await replica.admin('/readyz')).status === 200);
    const records = await dispatched(replica);
    const charged = records.map(({ call, tool, arguments: args }) => ({ id: call, tool, ...args }));

    // No budget is exceeded, and no refused or unapproved call arrives.
    expect(amountOf('ship', arrived)).toBeLessThanOrEqual(STOCK);
    const spent = new Map();
    for (const { session, calls } of jobs) {
      if (session) spent.set(session, (spent.get(session) ?? 0) + amountOf('pay', calls));
    }
    expect(Math.max(...spent.values())).toBeLessThanOrEqual(SESSION_USD);
    const allowed = ({ job, amount }) => amount <= ASK_ABOVE || (amount <= DENY_ABOVE && approved.has(job));
    expect([...arrived, ...charged].filter((call) => !allowed(call))).toEqual([]);
    const counted = { parallel: [0, 2], sibling: [0], denied: [0], words: [0] };
    expect(jobs.filter(({ play, calls }) => !(counted[play] ?? [0, 1]).includes(calls.length))).toEqual([]);
    expect(jobs.filter(({ mishap, calls }) => ['hangs', 'dies'].includes(mishap) && calls.length > 0)).toEqual([]);

    // Each call that arrived has exactly one journal record, and the meters hold exactly what the journal does.
    const byId = new Map(charged.map((call) => [call.id, call]));
    expect(arrived.map(({ id }) => byId.get(id))).toEqual(arrived);
    expect(byId.size).toBe(charged.length);
    expect(new Set(charged.map(({ job, tool }) => `${job} ${tool}`)).size).toBe(charged.length);
    expect(await replica.used('calls')).toBe(charged.length);
    expect(await replica.used('usd')).toBe(amountOf('pay', charged));
    expect(await replica.used('stock')).toBe(amountOf('ship', charged));

    // A charge without a delivery belongs to a request that was in flight at a fault.
    const lost = charged.filter(({ job }) => jobs[job].calls.length === 0);
    expect(lost.map(({ job }) => jobs[job]).filter(({ struck }) => !struck)).toEqual([]);

    // Service returns with no restart.
    for (const survivor of replicas) await until(async () => (await payOnce(survivor)).length === 1);
    expect(
      jobs.filter(
        ({ status, resultsStatus, hung }) =>
          [status, resultsStatus].some((code) => code === 400 || code === 500) || hung,
      ),
    ).toEqual([]);
    expect(fleet.started.flatMap(bugsOf)).toEqual([]);

    report('fault run', {
      ...counts,
      jobs: jobs.length,
      mishaps: ['hangs', 'dies', 'leaves'].map((kind) => jobs.filter(({ mishap }) => mishap === kind).length),
      arrived: arrived.length,
      approvedAndArrived: arrived.filter(({ amount }) => amount > ASK_ABOVE).length,
      struck: jobs.filter(({ struck }) => struck).length,
      lost: lost.length,
      lostToLeavers: lost.filter(({ job }) => jobs[job].mishap === 'leaves').length,
      stock: `${amountOf('ship', charged)} of ${STOCK}`,
      fullestSession: Math.max(...spent.values()),
    });
  });
});
