import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { describe, test } from 'vitest';
import { freePort, needs } from '../support/programs.ts';
import { startProxy, until } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { dispatched, payOnce, policy, startModel } from './load.ts';
import { report } from './probe.ts';
import { startRelay } from './relay.ts';

const WITH_TOKENS = policy();
/** With no token budget the model is asked whatever the store does, so the dispatch itself meets the fault. */
const POLICY = WITH_TOKENS.replace(/ {2}tokens:.*\n/, '');

/** The tests run side by side, so each brings its own `scoped`. */
const concurrent = (name, body) =>
  test.concurrent(name, ({ expect, onTestFinished }) =>
    body(expect, async (started) => {
      const thing = await started;
      onTestFinished(() => thing.stop());
      return thing;
    }),
  );

async function proxyOn(scoped, redis, text = POLICY) {
  const model = await scoped(startModel());
  return scoped(startProxy({ upstream: model.url, policy: text, redis }));
}

async function command(port, ...words) {
  const client = new Redis(port, '127.0.0.1');
  return client.call(...words).finally(() => client.disconnect());
}

const paid = (proxy) => until(async () => (await payOnce(proxy))[0]?.id, 40_000);

async function startSentinel(primary) {
  const port = await freePort();
  const directory = mkdtempSync(join(tmpdir(), 'tollcall-sentinel-'));
  const file = join(directory, 'sentinel.conf');
  const settings = [
    `monitor main 127.0.0.1 ${primary} 1`,
    'down-after-milliseconds main 1000',
    'failover-timeout main 3000',
  ];
  writeFileSync(file, [`port ${port}`, 'bind 127.0.0.1', ...settings.map((line) => `sentinel ${line}`), ''].join('\n'));
  const child = spawn('redis-server', [file, '--sentinel']);
  const exited = once(child, 'exit');
  let log = '';
  child.stdout.on('data', (data) => (log += data));
  return {
    port,
    log: () => log,
    async stop() {
      child.kill('SIGKILL');
      await exited;
      rmSync(directory, { recursive: true, force: true });
    },
  };
}

/** A primary, a replica and a Sentinel. The URL also names a Sentinel that does not answer. */
async function startCluster(scoped) {
  const primary = await scoped(startRedis(['--repl-diskless-sync-delay', '0']));
  const replica = await scoped(startRedis(['--replicaof', '127.0.0.1', `${primary.port}`]));
  await until(async () => (await command(primary.port, 'info', 'replication')).includes('state=online'));
  const sentinel = await scoped(startSentinel(primary.port));
  await until(() => sentinel.log().includes('+slave'));
  const silent = await scoped(startRelay(sentinel.port));
  silent.stall();
  const proxy = await proxyOn(scoped, `redis+sentinel://127.0.0.1:${silent.port},127.0.0.1:${sentinel.port}/main`);
  return { primary, replica, sentinel, proxy };
}

describe.skipIf(!needs('redis-server'))('on Redis', () => {
  concurrent('a charge whose answer is lost is made once, and its call arrives', async (expect, scoped) => {
    const redis = await scoped(startRedis());
    const relay = await scoped(startRelay(redis.port));
    const proxy = await proxyOn(scoped, relay.url);
    const [calls] = await Promise.all([payOnce(proxy), relay.cutAfter('dispatched')]);
    expect(calls).toHaveLength(1);
    expect((await dispatched(proxy)).map(({ call }) => call)).toEqual([calls[0].id]);
    expect(await proxy.used('usd')).toBe(1);
  });

  concurrent(
    'large reads come a few at a time, and are not kept with the answer to a commit',
    async (expect, scoped) => {
      const redis = await scoped(startRedis());
      const { store } = (await proxyOn(scoped, redis.url)).services;
      const text = 'x'.repeat(1_500_000);
      await store.commit({ writes: [['large', 'text', text]] });
      await command(redis.port, 'config', 'resetstat');
      const small = store.commit({ writes: [['small', 'text', 'x']] });
      const answers = await Promise.all(Array.from({ length: 7 }, () => store.read([['large']])));
      expect(await small).toEqual({ status: 'ok' });
      expect(answers.map(([fields]) => fields.get('text') === text)).toEqual(Array(7).fill(true));
      expect(Number(/evalsha:calls=(\d+)/.exec(await command(redis.port, 'info', 'commandstats'))[1])).toBeGreaterThan(
        2,
      );
      for (const key of await command(redis.port, 'keys', 'tollcall:call:*')) {
        expect(await command(redis.port, 'strlen', key)).toBeLessThan(1000);
      }
    },
  );

  concurrent('a frozen server refuses calls, and does not charge them when it wakes', async (expect, scoped) => {
    const redis = await scoped(startRedis());
    const model = await scoped(startModel());
    const proxy = await scoped(startProxy({ upstream: model.url, policy: POLICY, redis: redis.url }));
    // Between admission and dispatch, so that the charge waits in the server's socket.
    const { commit } = proxy.services.store;
    proxy.services.store.commit = function (transaction) {
      proxy.services.store.commit = commit;
      redis.process.kill('SIGSTOP');
      return commit.call(this, transaction);
    };
    const started = performance.now();
    expect(await payOnce(proxy)).toEqual([]);
    report('frozen Redis', { refusedAfter: Math.round(performance.now() - started) });
    redis.process.kill('SIGCONT');
    const id = await paid(proxy);
    expect((await dispatched(proxy)).map(({ call }) => call)).toEqual([id]);
    expect(await proxy.used('usd')).toBe(1);
  });

  concurrent('a server at maxmemory dispatches nothing that it has not charged', async (expect, scoped) => {
    const redis = await scoped(startRedis());
    const proxies = [await proxyOn(scoped, redis.url), await proxyOn(scoped, redis.url, WITH_TOKENS)];
    const ids = [await paid(proxies[0])];
    await command(redis.port, 'config', 'set', 'maxmemory', '1');
    const tries = await Promise.all(Array.from({ length: 40 }, (_, job) => payOnce(proxies[job % 2], job)));
    expect(tries.flat()).toEqual([]);
    expect((await proxies[1].chat({})).status).toBe(503);
    expect(await proxies[0].used('usd')).toBe(1);
    expect((await proxies[0].admin('/readyz')).status).toBe(200);
    await command(redis.port, 'config', 'set', 'maxmemory', '0');
    for (const proxy of proxies) ids.unshift(await paid(proxy));
    expect((await dispatched(proxies[0])).map(({ call }) => call)).toEqual(ids);
    expect(await proxies[0].used('usd')).toBe(3);
  });

  for (const behind of [0, 5]) {
    concurrent(
      `a Sentinel failover to a replica that is ${behind} charges behind loses those`,
      async (expect, scoped) => {
        const { primary, replica, sentinel, proxy } = await startCluster(scoped);
        const kept = [];
        while (kept.length < 10) kept.unshift(await paid(proxy));
        await until(async () => (await command(replica.port, 'xlen', 'tollcall:journal')) === 10);
        // Cut off, the replica cannot sign in again.
        await command(replica.port, 'config', 'set', 'masteruser', 'nobody', 'masterauth', 'wrong');
        await command(primary.port, 'client', 'kill', 'type', 'replica');
        for (let lost = 0; lost < behind; lost++) await paid(proxy);
        expect(await proxy.used('usd')).toBe(10 + behind);
        await primary.kill();
        const started = performance.now();
        kept.unshift(await paid(proxy));
        report('failover', { behind, outage: Math.round(performance.now() - started) });
        // The proxy may find the new primary before the switch is announced, and then connects once more.
        await until(() => sentinel.log().includes('+switch-master'));
        kept.unshift(await paid(proxy));
        expect((await dispatched(proxy)).map(({ call }) => call)).toEqual(kept);
        expect(await proxy.used('usd')).toBe(12);
      },
    );
  }
});
