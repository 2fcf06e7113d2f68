import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { needs } from '../support/programs.ts';
import { spawnProxy, tool, until } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { conversation, rig, scoped, withoutIds } from '../support/rig.ts';
import { call, startUpstream } from '../support/upstream.ts';

const tools = [tool('refund', { amount: 'number' }), tool('lookUp')];
const refund = (...amounts) => ({ calls: amounts.map((amount) => ({ name: 'refund', arguments: { amount } })) });
const policy = (budgets) => `
tools:
  lookUp: { risk: read }
  refund: { risk: reversible, spends: { usd: args.amount }, release: 'text.startsWith("Error")' }
budgets: { ${budgets} }`;
const usd = (limit, more = 'per: tenant') => policy(`usd: { unit: usd, limit: ${limit}, ${more} }`);

it('reserves the calls of one reply together, against every budget', async () => {
  const budgets = 'usd: { unit: usd, per: tenant, limit: 100 }, calls: { unit: calls, per: tenant, limit: 9 }';
  const { proxy, upstream } = await rig(policy(budgets), refund(60, 60));
  const reply = await proxy.chat({ tools });
  expect(reply).toMatchObject({ status: 200, calls: [], report: { outcome: 'budget_exhausted' } });
  expect(reply.content).toContain('has 40 left, and this needs 60');
  expect([await proxy.used('usd'), await proxy.used('calls')]).toEqual([0, 0]);
  upstream.play(refund(60, 40));
  expect((await proxy.chat({ tools })).calls).toHaveLength(2);
  expect([await proxy.used('usd'), await proxy.used('calls')]).toEqual([100, 2]);
  upstream.play(refund(-5));
  expect((await proxy.chat({ tools })).reasons[0]).toBe('spend');
});

it('frees a sliding window as it passes', async () => {
  const { proxy } = await rig(usd(10, 'per: tenant, window: 2s'), refund(10));
  const started = Date.now();
  expect((await proxy.chat({ tools })).calls).toHaveLength(1);
  await until(async () => (await proxy.chat({ tools })).calls.length === 1);
  expect(Date.now() - started).toBeGreaterThanOrEqual(2000);
});

it('starts a run budget afresh with each user message, and a session budget never', async () => {
  const { proxy } = await rig(
    policy('run: { unit: usd, per: run, limit: 10 }, session: { unit: usd, per: session, limit: 20 }'),
    refund(10),
  );
  const agent = conversation(proxy, tools);
  const replies = [
    await agent.say('One'),
    await agent.results('ok'),
    await agent.say('Two'),
    await agent.results('ok'),
    await agent.say('Three'),
  ];
  expect(replies.map(({ calls }) => calls.length)).toEqual([1, 0, 1, 0, 0]);
  expect(replies[4].content).toContain('"session"');
});

it('shares a named run between requests', async () => {
  const { proxy } = await rig(usd(10, 'per: run'), refund(10));
  const arrived = async (run) => (await proxy.chat({ tools }, { headers: { 'x-tollcall-run': run } })).calls.length;
  expect([await arrived('a'), await arrived('a'), await arrived('b')]).toEqual([1, 0, 1]);
});

describe.each([
  ['with ids', (messages) => messages],
  ['without ids', withoutIds],
])('a declared failure %s', (_, shape) => {
  it('releases once, however often the history comes again', async () => {
    const { proxy } = await rig(usd(1000), refund(30));
    const agent = conversation(proxy, tools, { shape });
    await agent.say('Refund');
    await agent.results('Error. Not sent');
    expect(await proxy.used('usd')).toBe(30);
    const again = { tools, messages: shape(agent.messages.slice(0, -1)) };
    await Promise.all([proxy.chat(again), proxy.chat(again)]);
    expect(await proxy.used('usd')).toBe(90);
    expect(await proxy.journal('event=released')).toHaveLength(1);
  });

  it('releases one of two parallel calls only if its result is certain', async () => {
    const { proxy } = await rig(usd(1000), [refund(30, 400), 'Done.']);
    const agent = conversation(proxy, tools, { shape });
    await agent.say('Refund');
    await agent.results('ok', 'Error. Not sent');
    expect(await proxy.used('usd')).toBe(shape === withoutIds ? 430 : 30);
  });

  it('makes no room out of a spend that a reset has forgotten', async () => {
    const { proxy } = await rig(usd(30), [refund(30), refund(30), 'Done.']);
    const agent = conversation(proxy, tools, { shape });
    await agent.say('Refund');
    await proxy.admin('/api/tenants/default/budgets/usd/reset', 'POST');
    expect((await proxy.chat({ tools })).calls).toHaveLength(1);
    await agent.results('Error. Not sent');
    expect(await proxy.journal('event=released')).toHaveLength(1);
    expect(await proxy.used('usd')).toBe(30);
  });

  it('releases nothing for a call that the proxy never dispatched', async () => {
    const { proxy } = await rig(usd(1000), [refund(30), 'Done.']);
    await proxy.chat({ tools });
    const made = { role: 'assistant', content: '', tool_calls: [{ id: 'x', function: refund(29).calls[0] }] };
    await proxy.chat({
      tools,
      messages: shape([{ role: 'user', content: 'Hello' }, made, { role: 'tool', content: 'Error' }]),
    });
    expect(await proxy.used('usd')).toBe(30);
  });
});

it('answers 429 when requests run out, without calling the model', async () => {
  const { proxy, upstream } = await rig(policy('rate: { unit: requests, per: tenant, limit: 1, window: 1m }'), [
    call('nope'),
    'Hi.',
  ]);
  expect((await proxy.chat({ tools })).content).toBe('Hi.');
  const reply = await proxy.chat({ tools });
  expect(reply.status).toBe(429);
  expect(Number(reply.headers.get('retry-after'))).toBeGreaterThan(30);
  expect(upstream.requests).toHaveLength(2);
});

it('caps output by the token budget, and settles to the count of every attempt', async () => {
  const { proxy, upstream } = await rig(policy('tokens: { unit: tokens, per: tenant, limit: 400 }'), [
    call('nope'),
    'Hi.',
  ]);
  await proxy.chat({ options: { num_predict: 0 } });
  expect(await proxy.used('tokens')).toBe(50);
  upstream.play({ status: 404, error: 'no such model' });
  await proxy.chat({});
  expect(await proxy.used('tokens')).toBe(50);
  upstream.play('Hi.');
  await until(async () => (await proxy.chat({})).status === 429);
  expect(await proxy.used('tokens')).toBeLessThanOrEqual(400);
  for (const { options } of upstream.requests) expect(options.num_predict).toSatisfy((cap) => cap > 0 && cap < 400);
});

it('keeps the count of the embedded store through SIGKILL', async () => {
  const dataDir = mkdtempSync(join(tmpdir(), 'tollcall-kill-'));
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  const upstream = await scoped(startUpstream(refund(1)));
  const start = () => scoped(spawnProxy({ upstream: upstream.url, policy: usd(25), dataDir }));
  const arrivals = async (proxy) =>
    (await Promise.all(Array.from({ length: 20 }, () => proxy.chat({ tools })))).flatMap(({ calls }) => calls).length;
  const first = await start();
  expect(await arrivals(first)).toBe(20);
  await first.stop('SIGKILL');
  expect(await arrivals(await start())).toBe(5);
});

describe.skipIf(!needs('redis-server'))('on Redis', () => {
  async function replicas(count, text, script) {
    const [redis, upstream] = await Promise.all([scoped(startRedis()), scoped(startUpstream(script))]);
    const start = () => scoped(spawnProxy({ upstream: upstream.url, policy: text, redis: redis.url }));
    return { redis, upstream, proxies: await Promise.all(Array.from({ length: count }, start)) };
  }

  it('lets exactly 103 of 400 concurrent calls of 0.10 through two processes, against 10.30', async () => {
    const { proxies } = await replicas(2, usd('10.30', 'per: tenant, window: 1h'), refund(0.1));
    const replies = await Promise.all(
      Array.from({ length: 400 }, (_, i) => proxies[i % 2].chat({ tools, stream: i % 3 === 0 })),
    );
    expect(replies.flatMap(({ calls }) => calls)).toHaveLength(103);
    expect(replies.filter(({ report }) => report?.outcome === 'budget_exhausted')).toHaveLength(297);
    expect(await proxies[0].used('usd')).toBe(10.3);
  });

  it('dispatches nothing while Redis is down, says so, and resumes by itself', async () => {
    const {
      redis,
      upstream,
      proxies: [proxy],
    } = await replicas(1, usd(100), refund(1));
    await proxy.chat({ tools });
    await redis.kill();
    expect(await proxy.chat({ tools })).toMatchObject({
      status: 200,
      calls: [],
      reasons: ['store_unavailable'],
      content: expect.stringContaining('unavailable'),
    });
    upstream.play(['Words need no store.', refund(1)]);
    expect((await proxy.chat({ tools })).content).toBe('Words need no store.');
    await redis.start();
    await until(async () => (await proxy.chat({ tools })).calls.length === 1);
    expect(await proxy.used('usd')).toBe(2);
    expect(await proxy.metric('tollcall_store_failures_total')).toBeGreaterThan(0);
  });

  it('applies a pause or a limit set on one replica to a reply that another is still waiting for', async () => {
    const {
      upstream,
      proxies: [first, second],
    } = await replicas(2, usd(100), refund(1));
    const during = (path, method, body) =>
      upstream.play(async () => (await second.admin(path, method, body)).status < 300 && refund(1));
    during('/api/tenants/default/budgets/usd', 'PUT', { limit: 0.5 });
    expect((await first.chat({ tools })).reasons[0]).toBe('budget');
    during('/api/tenants/default/budgets/usd', 'DELETE');
    expect((await first.chat({ tools })).report).toBeUndefined();
    during('/api/pauses', 'POST', { tool: 'refund' });
    expect((await first.chat({ tools })).reasons[0]).toBe('paused');
  });
});
