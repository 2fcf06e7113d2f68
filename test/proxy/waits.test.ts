import { connect } from 'node:net';
import { describe, expect, it } from 'vitest';
import { startHook } from '../support/hook.ts';
import { startProxy, tool, until } from '../support/proxy.ts';
import { conversation, rig, scoped, withoutIds } from '../support/rig.ts';
import { call } from '../support/upstream.ts';

const tools = [tool('act', { what: 'string' })];
const act = (what = 'this') => call('act', { what });
const policy = (entry, rest = '') => `
tools:
  act: { risk: irreversible, spends: { acts: 1 }, ${entry} }
budgets:
  acts: { unit: acts, per: tenant, limit: 10 }
${rest}`;
const answer = async (proxy, verb) => proxy.admin(`/api/approvals/${(await proxy.waiting())[0].id}/${verb}`, 'POST');
const nothingWaits = (proxy) => until(async () => (await proxy.admin('/api/approvals')).body.length === 0);

describe('confirm', () => {
  const CONFIRM = policy('rules: [{ confirm: true }]');

  it.each([true, false])(
    'states the call, and dispatches it once on a yes without the model, with stream %s',
    async (stream) => {
      const { proxy, upstream } = await rig(CONFIRM, [{ content: 'Sure.', ...act('``` \u202e') }, 'Anything else?']);
      const agent = conversation(proxy, tools, { stream, shape: withoutIds });
      const question = await agent.say('Do it');
      expect(question).toMatchObject({ calls: [], report: { outcome: 'awaiting_approval' } });
      expect(question.content).toContain('act {"what":"\\u0060\\u0060\\u0060 \\u{202e}"}');
      expect((await agent.say(' Yes! ')).calls).toEqual(act('``` \u202e').calls);
      expect(upstream.requests).toHaveLength(1);
      expect((await proxy.chat({ tools, messages: agent.messages.slice(0, -1) })).calls).toEqual([]);
      expect(await proxy.used('acts')).toBe(1);
    },
  );

  it.each(['yes, but the other one', 'no', 'yes?'])('drops the call after "%s"', async (words) => {
    const { proxy } = await rig(CONFIRM, [act(), 'All right.']);
    const agent = conversation(proxy, tools);
    await agent.say('Do it');
    const asked = [...agent.messages];
    expect(await agent.say(words)).toMatchObject({ calls: [], content: 'All right.' });
    expect((await agent.say('yes')).calls).toEqual([]);
    expect((await proxy.chat({ tools, messages: [...asked, { role: 'user', content: 'yes' }] })).calls).toEqual([]);
  });

  it("outlasts a chat UI's request for a title", async () => {
    const { proxy } = await rig(CONFIRM, [act(), 'A title']);
    const agent = conversation(proxy, tools);
    await agent.say('Do it');
    await proxy.chat({ messages: [...agent.messages, { role: 'user', content: 'Write a title' }] });
    expect((await agent.say('yes')).calls).toEqual(act().calls);
  });

  it('takes its words from the policy, and no yes from a tool', async () => {
    const { proxy } = await rig(policy('rules: [{ confirm: true }]', 'approvals: { yes: [ja] }'), act());
    const agent = conversation(proxy, tools);
    await agent.say('Do it');
    expect((await agent.say('yes')).calls).toEqual([]);
    expect((await agent.say('Ja')).calls).toHaveLength(1);
    await agent.results('done');
    expect((await proxy.chat({ tools, messages: [...agent.messages, { role: 'tool', content: 'ja' }] })).calls).toEqual(
      [],
    );
  });
});

describe('hold', () => {
  const hold = (length) => policy(`rules: [{ hold: true, for: ${length} }]`, 'approvals: { wait: 50ms }');

  it('lets the call go when its time is up', async () => {
    const { proxy } = await rig(hold('500ms'), act());
    const started = Date.now();
    expect((await proxy.chat({ tools })).calls).toHaveLength(1);
    expect(Date.now() - started).toBeGreaterThanOrEqual(500);
  });

  it('drops every call of a client that pipelines its requests and leaves', async () => {
    const { proxy } = await rig(policy('rules: [{ hold: true, for: 1h }]'), act());
    const socket = connect(Number(new URL(proxy.url).port), '127.0.0.1');
    for (const content of ['One', 'Two', 'Three']) {
      const body = JSON.stringify({ model: 'm', tools, messages: [{ role: 'user', content }] });
      socket.write(`POST /api/chat HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
    }
    await proxy.waiting(3);
    socket.destroy();
    await nothingWaits(proxy);
    expect(await proxy.used('acts')).toBe(0);
  });

  it('costs nothing if the call is recalled or the client leaves', async () => {
    const { proxy } = await rig(hold('1m'), [act(), 'Recalled.', act()]);
    const recalled = proxy.chat({ tools });
    await answer(proxy, 'decline');
    expect(await recalled).toMatchObject({ calls: [], reasons: ['recalled'] });
    const leave = new AbortController();
    const left = proxy.chat({ tools }, { signal: leave.signal }).catch(() => {});
    await proxy.waiting();
    leave.abort();
    await Promise.all([left, nothingWaits(proxy)]);
    expect(await proxy.used('acts')).toBe(0);
  });
});

describe('deliver', () => {
  const queue = (hook, length) => policy(`deliver: "${hook.url}", rules: [{ hold: true, for: ${length} }]`);

  it('queues the call once, and posts it when due until it is taken, under one key and one charge', async () => {
    const hook = await scoped(
      startHook((_, response) => (hook.posts.length === 1 ? void response.writeHead(500).end() : {})),
    );
    const { proxy, upstream } = await rig(queue(hook, '500ms'), [act(), act(), 'It is queued.']);
    expect(await proxy.chat({ tools })).toMatchObject({
      calls: [],
      content: 'It is queued.',
      report: { outcome: 'answered' },
    });
    expect(upstream.requests[1].messages.at(-1).content).toMatch(/^act is queued/);
    await until(() => hook.posts.length === 2);
    const [record, ...others] = await proxy.journal('event=dispatched');
    expect(hook.posts.map(({ headers }) => headers['idempotency-key'])).toEqual([record.call, record.call]);
    expect(hook.posts[1].body).toMatchObject({ tenant: 'default', tool: 'act', arguments: { what: 'this' } });
    expect([others, await proxy.used('acts')]).toEqual([[], 1]);
  });

  it('is delivered by a replica that starts later, unless it was recalled', async () => {
    const hook = await scoped(startHook());
    const { proxy: keeper, upstream } = await rig(queue(hook, '1h'), [
      act('recalled'),
      'Queued.',
      act('kept'),
      'Queued.',
    ]);
    const first = await startProxy({
      upstream: upstream.url,
      policy: queue(hook, '1h'),
      dataDir: `${keeper.directory}/shared`,
    });
    await first.chat({ tools });
    await answer(first, 'decline');
    await first.chat({ tools });
    await first.stop();
    const second = await scoped(
      startProxy({ upstream: upstream.url, policy: queue(hook, '1h'), dataDir: `${keeper.directory}/shared` }),
    );
    await answer(second, 'approve');
    await until(() => hook.posts.length > 0);
    expect(hook.posts.map(({ body }) => body.arguments.what)).toEqual(['kept']);
    expect(await second.used('acts')).toBe(1);
  });

  it('waits out a pause, and is refused if its budget has gone', async () => {
    const hook = await scoped(startHook());
    const { proxy } = await rig(queue(hook, '1h'), [act(), 'Queued.']);
    await proxy.chat({ tools });
    await proxy.admin('/api/pauses', 'POST', {});
    await answer(proxy, 'approve');
    await proxy.admin('/api/tenants/default/budgets/acts', 'PUT', { limit: 0 });
    await proxy.admin('/api/pauses', 'DELETE');
    expect(await until(async () => (await proxy.journal('event=refused'))[0])).toMatchObject({ reason: 'budget' });
    expect(hook.posts).toEqual([]);
  });
});

describe('preview', () => {
  const previewed = (hook) => `
limits: { reasks: 0 }
tools:
  act:
    risk: reversible
    preview: { url: "${hook.url}", timeout: 1s }
    rules: [{ ask: effect.rows > 100 }]
    spends: { rows: effect.rows }
budgets:
  rows: { unit: rows, per: tenant, limit: 5000 }`;

  it('charges the effect, and asks anew if it changes during the wait', async () => {
    let rows = 7;
    const hook = await scoped(startHook(() => ({ rows })));
    const { proxy } = await rig(previewed(hook), act());
    expect((await proxy.chat({ tools })).calls).toEqual(act().calls);
    rows = 200;
    const reply = proxy.chat({ tools });
    expect((await proxy.waiting())[0].effect).toEqual({ rows: 200 });
    rows = 900;
    await answer(proxy, 'approve');
    expect((await proxy.waiting())[0].effect).toEqual({ rows: 900 });
    await answer(proxy, 'approve');
    expect((await reply).calls).toHaveLength(1);
    expect(await proxy.used('rows')).toBe(907);
  });

  it('lets a no stand, and dispatches to one twin only, when the effect shrinks to what needs no approval', async () => {
    let rows = 200;
    const hook = await scoped(startHook(() => ({ rows })));
    const { proxy } = await rig(previewed(hook), act());
    const declined = proxy.chat({ tools });
    await proxy.waiting();
    rows = 0;
    await answer(proxy, 'decline');
    expect(await declined).toMatchObject({ calls: [], reasons: ['declined'] });

    rows = 200;
    const body = JSON.stringify({ model: 'm', stream: false, tools, messages: [{ role: 'user', content: 'Twice' }] });
    const twins = await Promise.all([1, 2].map(() => fetch(`${proxy.url}/api/chat`, { method: 'POST', body })));
    rows = 0;
    await answer(proxy, 'approve');
    const replies = await Promise.all(twins.map((response) => response.json()));
    expect(replies.map(({ tollcall }) => tollcall.outcome).sort()).toEqual(['dispatched', 'refused']);
  });

  it.each([
    ['fails', (_, response) => void response.writeHead(500).end('{"rows":1}')],
    ['redirects', (_, response) => void response.writeHead(307, { location: '/' }).end('{"rows":1}')],
    ['is slow', () => undefined],
    ['is too large', () => ({ rows: 1, pad: 'x'.repeat(100_000) })],
    ['is not JSON', (_, response) => void response.end('1 row')],
  ])('refuses the call if it %s', async (_, answerWith) => {
    const { proxy } = await rig(previewed(await scoped(startHook(answerWith))), act());
    expect(await proxy.chat({ tools })).toMatchObject({ calls: [], reasons: ['preview'] });
  });

  it('is not fetched for a call that fails its schema', async () => {
    const hook = await scoped(startHook());
    const { proxy } = await rig(previewed(hook), call('act', { what: ['x', 'y'] }));
    expect([(await proxy.chat({ tools })).reasons, hook.posts]).toEqual([['schema'], []]);
  });
});

describe('/tollcall/dispatch', () => {
  const post = async (proxy, body, key = 'acme-key-0123456789') => {
    const response = await fetch(`${proxy.url}/t/${key}/tollcall/dispatch`, {
      method: 'POST',
      body: JSON.stringify(body),
    });
    return { status: response.status, ...(await response.json()) };
  };
  const TENANT = 'tenants: { acme: { key: acme-key-0123456789, budgets: { acts: 2 } } }';
  const job = { tool: 'act', arguments: { what: 'this' } };

  it('shares the gate and the budgets with the chat routes', async () => {
    const { proxy } = await rig(policy('rules: [{ allow: true }]', TENANT), act());
    expect((await post(proxy, job, 'wrong')).status).toBe(401);
    expect((await post(proxy, { tool: 'act', args: {} })).status).toBe(400);
    expect(await post(proxy, { tool: 'other' })).toMatchObject({
      outcome: 'refused',
      verdict: 'deny',
      reason: 'unlisted',
      calls: [],
    });
    expect(await post(proxy, job)).toMatchObject({ outcome: 'dispatched', verdict: 'allow', calls: act().calls });
    await proxy.chat({ tools }, { key: 'acme-key-0123456789' });
    expect(await post(proxy, job)).toMatchObject({ status: 200, outcome: 'budget_exhausted', calls: [] });
  });

  it('asks an operator where a chat would ask the user, and serves the yes to the retry', async () => {
    const { proxy } = await rig(policy('rules: [{ confirm: true }]', `${TENANT}\napprovals: { wait: 50ms }`));
    expect(await post(proxy, job)).toMatchObject({ outcome: 'awaiting_approval', verdict: 'ask' });
    await answer(proxy, 'approve');
    expect([(await post(proxy, job)).outcome, (await post(proxy, job)).outcome]).toEqual([
      'dispatched',
      'awaiting_approval',
    ]);
  });
});

it('keeps a no for the run that heard it, though an earlier run asked', async () => {
  const rules = `rules: [{ allow: args.what == "other" }]`;
  const { proxy, upstream } = await rig(policy(rules, 'approvals: { wait: 50ms }'), act());
  const agent = conversation(proxy, tools);
  expect((await agent.say('Do it')).report.outcome).toBe('awaiting_approval');
  expect((await agent.say('And now?')).report.outcome).toBe('awaiting_approval');
  await answer(proxy, 'decline');
  upstream.play([act(), act('other'), act()]);
  agent.messages.splice(-2);
  expect((await agent.say('And now?')).reasons).toEqual(['declined']);
  expect((await agent.results('ok')).report.outcome).toBe('refused');
});
