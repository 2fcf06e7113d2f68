import { once } from 'node:events';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { ModelCatalog } from '../../src/ollama/models.ts';
import { Upstream } from '../../src/ollama/upstream.ts';
import { spawnProxy, tool, until } from '../support/proxy.ts';
import { rig, scoped } from '../support/rig.ts';
import { chunk, startUpstream } from '../support/upstream.ts';
import { ask, open, pour, send } from './http.ts';
import { bugsOf, memoryOf, PROBE, report } from './probe.ts';
import { startRelay } from './relay.ts';

const TOKENS = Number(process.env.TOLLCALL_STREAM_TOKENS ?? 50);
const tools = [tool('save', { text: 'string' })];
const ending = (text = 'x') =>
  chunk({ tool_calls: [{ function: { name: 'save', arguments: { text } } }] }) + chunk({}, { done: true });
/** About a kilobyte on the wire, in few characters. */
const KILOBYTE = chunk({ content: '\u0001'.repeat(150) });

/** Resolves once `count` has stopped growing. */
const stalled = (count) =>
  until(async () => {
    const before = count();
    await sleep(300);
    return before > 0 && count() === before;
  });

describe('SIGTERM', () => {
  test('lets streams and slow readers finish with their calls, and takes no new connection', async () => {
    let finish;
    const signalled = new Promise((resolve) => (finish = resolve));
    const upstream = await scoped(
      startUpstream(async ({ stream }, { response }) => {
        if (!stream) return void response.end(ending('long '.repeat(3_000_000)));
        response.write(chunk({ content: 'A moment.' }));
        await signalled;
        response.end(ending());
      }),
    );
    const proxy = await scoped(spawnProxy({ upstream: upstream.url }));
    const responses = await Promise.all(
      [true, true, false].map((stream) => open(`${proxy.url}/api/chat`, ask('Save it.', { tools, stream }))),
    );
    proxy.process.kill('SIGTERM');
    await until(async () => (await proxy.admin('/readyz')).status === 503);
    await expect(send(`${proxy.url}/api/chat`, ask('Hello'))).rejects.toThrow(/ECONNREFUSED/);
    finish();
    for (const response of responses) expect(await readText(response)).toMatch(/"tool_calls".*"done":true/s);
    expect(await proxy.exited).toEqual([0, null]);
  });

  test('cuts a stream that outlasts --drain-timeout, and gives its unused tokens back', async () => {
    const upstream = await scoped(startUpstream((_, { response }) => void response.write(chunk({ content: 'Hm' }))));
    const options = {
      upstream: upstream.url,
      policy: 'budgets: { tokens: { unit: tokens, per: tenant, limit: 99999 } }',
    };
    const proxy = await scoped(spawnProxy({ ...options, args: ['--drain-timeout', '100ms'] }));
    const response = await open(`${proxy.url}/api/chat`, ask('Hello'));
    proxy.process.kill('SIGTERM');
    await expect(readText(response)).rejects.toThrow('aborted');
    expect(await proxy.exited).toEqual([0, null]);
    expect(bugsOf(proxy)).toEqual([]);
    const next = await scoped(spawnProxy({ ...options, dataDir: proxy.directory }));
    expect(await next.used('tokens')).toBeLessThan(100);
  });
});

test('a list of models that never comes does not hold requests for the whole upstream timeout', async () => {
  const silent = await scoped(startRelay(Number(new URL((await scoped(startUpstream())).url).port)));
  silent.stall();
  const upstream = new Upstream(new URL(`http://127.0.0.1:${silent.port}`), 3_600_000);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const answer = new ModelCatalog(upstream).isRemote('m:latest');
  vi.advanceTimersByTime(15_000).useRealTimers();
  await expect(answer).rejects.toThrow('sent nothing for 15s');
  await upstream.close();
});

describe('a slow reader', () => {
  // Far more text than the sockets between hold, and less than a reply may.
  const LINES = 40_000;
  const pouring =
    (progress, then) =>
    async (_, { response }) => {
      progress.response = response;
      await pour(response, KILOBYTE, LINES, progress);
      then?.(response);
    };

  test('slows its upstream, and gets the whole reply in the end', async () => {
    const progress = { written: 0 };
    const { proxy } = await rig(
      undefined,
      pouring(progress, (response) => response.end(ending())),
    );
    const response = await open(`${proxy.url}/api/chat`, ask('Go on.', { tools }));
    await stalled(() => progress.written);
    report('slow reader', { kilobytesTaken: progress.written });
    expect(progress.written).toBeLessThan(LINES);
    const text = await readText(response);
    expect(text.split('\n')).toHaveLength(LINES + 3);
    expect(text.slice(-1000)).toContain('"tool_calls"');
  });

  test('hears of an upstream that died while it was behind', async () => {
    const progress = { written: 0 };
    const { proxy } = await rig(undefined, pouring(progress));
    const response = await open(`${proxy.url}/api/chat`, ask('Go on.'));
    await stalled(() => progress.written);
    progress.response.destroy();
    expect((await readText(response)).slice(-200)).toMatch(/broke off its answer/);
  });

  test('is disconnected once it has read nothing for the upstream timeout', async () => {
    const progress = { written: 0 };
    const { proxy } = await rig(undefined, pouring(progress), { upstreamTimeout: 1000 });
    const response = await open(`${proxy.url}/api/chat`, ask('Go on.'));
    if (!progress.response.closed) await once(progress.response, 'close');
    await expect(readText(response)).rejects.toThrow('aborted');
  });
});

test.skipIf(process.platform !== 'linux')(
  '1,000 open streams fit in 300 MB',
  { timeout: 60_000 + 100 * TOKENS },
  async () => {
    const answers = [];
    const upstream = await scoped(
      startUpstream((_, { response }) => {
        answers.push(response);
        response.write(chunk({ content: 'Well,' }));
      }),
    );
    const policy =
      'tools: { save: { risk: read } }\nbudgets: { tokens: { unit: tokens, per: tenant, limit: 100000000 } }';
    const proxy = await scoped(spawnProxy({ upstream: upstream.url, policy, node: PROBE }));
    const idle = await memoryOf(proxy);
    const body = (i) => ask(`Question ${i}. ${'Please. '.repeat(350)}`, { tools });
    const responses = await Promise.all(Array.from({ length: 1000 }, (_, i) => open(`${proxy.url}/api/chat`, body(i))));
    let lines = 0;
    const tails = responses.map(async (response) => {
      let tail = '';
      for await (const part of response.setEncoding('utf8')) {
        lines += part.split('\n').length - 1;
        tail = (tail + part).slice(-600);
      }
      return tail;
    });
    for (let sent = 0; sent < TOKENS; sent += 25) {
      const batch = Array.from({ length: 25 }, (_, i) => chunk({ content: ` w${sent + i}` })).join('');
      for (const response of answers) response.write(batch);
      await until(() => lines >= 1000 * (sent + 26));
    }
    const busy = await memoryOf(proxy);
    for (const response of answers) response.end(ending());
    expect((await Promise.all(tails)).filter((tail) => tail.includes('"tool_calls"'))).toHaveLength(1000);
    const after = await memoryOf(proxy);
    report('1,000 streams', { tokens: TOKENS, idle, busy, after });
    expect(after.peak).toBeLessThan(300);
  },
);
