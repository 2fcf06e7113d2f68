import { createHmac } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { startHook } from '../support/hook.ts';
import { needs } from '../support/programs.ts';
import { spawnProxy, tool, until } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { conversation, rig, scoped, withoutIds } from '../support/rig.ts';
import { call, startUpstream } from '../support/upstream.ts';

const tools = [
  tool('getOrder'),
  tool('refund', { amount: 'number' }),
  tool('deleteCustomer'),
  tool('mail', { to: 'string' }),
  tool('browse'),
];
const policy = (approvals = 'wait: 30s') => `
approvals: { ${approvals} }
tools:
  getOrder: { risk: read }
  browse: { risk: read, untrusted: true }
  refund: { risk: irreversible, rules: [{ allow: args.amount <= 50 }], spends: { usd: args.amount } }
  mail: { risk: irreversible, rules: [{ allow: 'args.to.endsWith("@example.com")' }] }
budgets:
  usd: { unit: usd, per: tenant, limit: 10000 }`;
const refund = (amount) => call('refund', { amount });
const answer = (proxy, { id }, verb, body) => proxy.admin(`/api/approvals/${id}/${verb}`, 'POST', body);
const waitingNow = async (proxy) => (await proxy.admin('/api/approvals')).body;

it.each([true, false])('keeps a request alive until a yes, with stream %s', async (stream) => {
  const { proxy } = await rig(policy(), { content: 'One moment.', ...refund(400) });
  const body = JSON.stringify({ model: 'm', stream, tools, messages: [{ role: 'user', content: 'Refund 400' }] });
  const response = await fetch(`${proxy.url}/api/chat`, { method: 'POST', body });
  const [approval] = await proxy.waiting();
  expect(approval).toMatchObject({
    tenant: 'default',
    tool: 'refund',
    arguments: { amount: 400 },
    effect: null,
    request: 'Refund 400',
  });
  expect(await proxy.used('usd')).toBe(0);
  await answer(proxy, approval, 'approve', { by: 'operator' });
  const text = await response.text();
  expect(text.match(/"amount":400/g)).toHaveLength(1);
  expect(JSON.parse(text.trim().split('\n').at(-1)).tollcall.outcome).toBe('dispatched');
  expect(await proxy.journal()).toMatchObject([
    { event: 'waiting', verdict: 'ask' },
    { event: 'approved', by: 'operator' },
    { event: 'dispatched', reason: 'approved' },
  ]);
});

it('tells the model of a no and its note, and keeps the no for the run only', async () => {
  const { proxy, upstream } = await rig(policy(), refund(400));
  const agent = conversation(proxy, tools);
  const first = agent.say('Refund');
  await answer(proxy, (await proxy.waiting())[0], 'decline', { note: 'Offer a voucher.' });
  expect(await first).toMatchObject({ calls: [], reasons: Array(3).fill('declined') });
  expect(upstream.requests[1].messages.at(-1).content).toContain('Offer a voucher.');
  const second = agent.say('They insist');
  await answer(proxy, (await proxy.waiting())[0], 'approve');
  expect((await second).calls).toHaveLength(1);
});

it('serves a late yes once, and only to that call in that session', async () => {
  const { proxy, upstream } = await rig(policy('wait: 100ms'), refund(400));
  const agent = conversation(proxy, tools, { shape: withoutIds });
  expect((await agent.say('Refund')).report.outcome).toBe('awaiting_approval');
  expect((await agent.say('Well?')).report.outcome).toBe('awaiting_approval');
  expect(await waitingNow(proxy)).toHaveLength(1);
  await answer(proxy, (await proxy.waiting())[0], 'approve');
  expect((await conversation(proxy, tools).say('Someone else')).calls).toEqual([]);
  upstream.play([refund(401), refund(400)]);
  expect((await agent.say('More')).calls).toEqual([]);
  expect((await agent.say('Now?')).calls).toEqual(refund(400).calls);
  expect((await agent.results('ok')).calls).toEqual([]);
  expect(await proxy.used('usd')).toBe(400);
});

it('checks budgets before asking, and decides again after the yes', async () => {
  const { proxy, upstream } = await rig(policy(), refund(20_000));
  expect((await proxy.chat({ tools })).report.outcome).toBe('budget_exhausted');
  expect(await proxy.journal('event=waiting')).toEqual([]);
  upstream.play([refund(400), 'I could not.']);
  const reply = proxy.chat({ tools });
  const [approval] = await proxy.waiting();
  proxy.setPolicy(policy().replace('allow: args.amount <= 50', 'deny: args.amount > 50'));
  await answer(proxy, approval, 'approve');
  expect(await reply).toMatchObject({ calls: [], reasons: ['rule'] });
});

it('needs a yes for each of two equal calls, and takes the other question back after a no', async () => {
  const { proxy } = await rig(policy(), [
    { calls: [...refund(400).calls, ...refund(400).calls, ...refund(500).calls] },
    'Sorry.',
  ]);
  const reply = proxy.chat({ tools });
  const approvals = await proxy.waiting(3);
  await answer(proxy, approvals[0], 'approve');
  await answer(proxy, approvals[1], 'decline');
  expect((await reply).calls).toEqual([]);
  await until(async () => (await waitingNow(proxy)).length === 0);
});

it('posts a signed notification that chat tools show as plain text', async () => {
  const hook = await scoped(startHook());
  const { proxy } = await rig(
    policy(`wait: 50ms, notify: "${hook.url}", secret: a-long-shared-secret`),
    call('mail', { to: '<!channel> ```' }),
  );
  await proxy.chat({ tools });
  await proxy.chat({ tools });
  const [{ headers, raw, body }] = await until(() => hook.posts.length > 0 && hook.posts);
  const signed = createHmac('sha256', 'a-long-shared-secret').update(
    `${headers['webhook-id']}.${headers['webhook-timestamp']}.${raw}`,
  );
  expect(headers['webhook-signature']).toBe(`v1,${signed.digest('base64')}`);
  expect(body.text).toContain('&lt;!channel&gt;');
  expect(body.text.match(/```/g)).toHaveLength(2);
  expect(hook.posts).toHaveLength(1);
});

describe.skipIf(!needs('redis-server'))('through two replicas', () => {
  async function replicas(script) {
    const [redis, upstream] = await Promise.all([scoped(startRedis()), scoped(startUpstream(script))]);
    const start = () => scoped(spawnProxy({ upstream: upstream.url, policy: policy(), redis: redis.url }));
    const [a, b] = await Promise.all([start(), start()]);
    return { upstream, a, b };
  }

  it('asks a person exactly twice in a day at the support desk, and again once a page has been read', async () => {
    const { upstream, a, b } = await replicas();
    const agent = conversation(a, tools);
    const act = async (reply, via, verb) => {
      upstream.play([reply, 'Done.']);
      const pending = agent.say(`Step ${agent.messages.length}`, via);
      if (verb) await answer(via === a ? b : a, (await b.waiting())[0], verb);
      const { calls } = await pending;
      if (calls.length > 0) await agent.results('ok');
      return calls.length;
    };
    const arrived = [await act(call('getOrder'), a), await act(refund(30), b), await act(refund(400), a, 'approve')];
    arrived.push(await act(call('deleteCustomer'), b), await act(call('mail', { to: 'x@outside.test' }), b, 'decline'));
    expect(arrived).toEqual([1, 1, 1, 0, 0]);
    expect(await a.journal('event=waiting')).toHaveLength(2);
    expect([await act(call('browse'), a), await act(refund(30), b, 'decline')]).toEqual([1, 0]);
    expect((await a.journal('event=waiting')).at(-1).reason).toBe('tainted');
  });

  it('lets one of a racing approve, double click and decline win', async () => {
    const { upstream, a, b } = await replicas();
    for (let round = 0; round < 10; round++) {
      upstream.play([refund(100 + round), 'No.']);
      const reply = a.chat({ tools });
      const [approval] = await b.waiting();
      const verbs = round % 2 ? ['approve', 'approve', 'decline'] : ['decline', 'approve', 'approve'];
      const statuses = (await Promise.all(verbs.map((verb, i) => answer([a, b][i % 2], approval, verb)))).map(
        ({ status }) => status,
      );
      expect(statuses.toSorted()).toEqual([200, 409, 409]);
      expect((await reply).calls).toHaveLength(verbs[statuses.indexOf(200)] === 'approve' ? 1 : 0);
    }
  });

  it('joins retries to one approval, whatever the model would say now, and dispatches to one of them', async () => {
    const { upstream, a, b } = await replicas([refund(400), refund(401)]);
    const timeout = new AbortController();
    const first = a.chat({ tools }, { signal: timeout.signal }).catch(() => 'gave up');
    const [approval] = await b.waiting();
    timeout.abort();
    expect(await first).toBe('gave up');
    // Each answers with its headers at the first keep-alive, so both are waiting by then.
    const body = JSON.stringify({ model: 'm', stream: false, tools, messages: [{ role: 'user', content: 'Hello' }] });
    const retries = await Promise.all([a, b].map(({ url }) => fetch(`${url}/api/chat`, { method: 'POST', body })));
    expect(await waitingNow(a)).toHaveLength(1);
    await answer(a, approval, 'approve');
    const replies = await Promise.all(retries.map((response) => response.json()));
    expect(replies.flatMap(({ message }) => message.tool_calls ?? [])).toMatchObject([
      { function: refund(400).calls[0] },
    ]);
    expect([upstream.requests.length, await a.used('usd'), await waitingNow(a)]).toEqual([1, 400, []]);
  });

  it('opens one approval for twins that arrive together', async () => {
    const { a, b } = await replicas(refund(400));
    const body = JSON.stringify({ model: 'm', stream: false, tools, messages: [{ role: 'user', content: 'Hello' }] });
    const twins = await Promise.all([a, b, a, b].map(({ url }) => fetch(`${url}/api/chat`, { method: 'POST', body })));
    const approvals = await waitingNow(a);
    expect(approvals).toHaveLength(1);
    await answer(b, approvals[0], 'approve');
    expect(
      (await Promise.all(twins.map((response) => response.json()))).filter(({ message }) => message.tool_calls),
    ).toHaveLength(1);
  });

  it('loses nothing when the waiting replica is killed', async () => {
    const { a, b } = await replicas(refund(400));
    const first = a.chat({ tools }).catch(() => 'broken');
    const [approval] = await b.waiting();
    await a.stop('SIGKILL');
    expect(await first).toBe('broken');
    await answer(b, approval, 'approve');
    expect(await b.used('usd')).toBe(0);
    expect((await b.chat({ tools })).calls).toEqual(refund(400).calls);
    expect(await b.journal('event=dispatched')).toHaveLength(1);
  });
});

it('dispatches nothing to a tenant that was removed during the wait', async () => {
  const withTenant = (name) => `${policy()}\ntenants: { ${name}: { key: ${name}-key-0123456789 } }`;
  const { proxy } = await rig(withTenant('acme'), refund(400));
  const reply = proxy.chat({ tools, stream: true }, { key: 'acme-key-0123456789' });
  const [approval] = await proxy.waiting();
  proxy.setPolicy(withTenant('other'));
  await answer(proxy, approval, 'approve');
  expect(await reply).toMatchObject({ calls: [], error: expect.stringContaining('key is not valid') });
});

it('tells the model of a no that came after the wait, and asks the model again once the agent has been told', async () => {
  const { proxy, upstream } = await rig(policy('wait: 50ms'), refund(400));
  const agent = conversation(proxy, tools);
  await agent.say('Refund');
  await answer(proxy, (await proxy.waiting())[0], 'decline', { note: 'Too much.' });
  expect((await agent.say('Well?')).report.refusals[0].message).toContain('Too much.');
  expect((await agent.say('Ask again')).report.outcome).toBe('awaiting_approval');
  upstream.play(refund(30));
  expect((await proxy.chat({ tools, messages: agent.messages.slice(0, -1) })).calls).toEqual(refund(30).calls);
});
