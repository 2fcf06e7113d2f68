import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { orZero } from '../../grafana/source/promql.ts';
import { ROOT } from '../install/workshop.ts';
import { freePort, needs } from '../support/programs.ts';
import { spawnProxy, tool, until } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { conversation, scoped } from '../support/rig.ts';
import { call, startUpstream } from '../support/upstream.ts';
import { startPrometheus } from './prometheus.ts';

const dashboards = ['overview', 'budgets', 'models'].map((name) =>
  JSON.parse(readFileSync(join(ROOT, `grafana/dashboards/${name}.json`), 'utf8')),
);
const panels = dashboards.flatMap((dashboard) => dashboard.panels.filter(({ targets }) => targets));

const KEYS = { acme: 'acme-key-0123456789abcdef', trial: 'trial-key-0123456789abcdef' };
const TOOLS = [tool('refund', { amount: 'number' }), tool('erase'), tool('secret')];
const policy = (deadPort) => `
tools:
  refund:
    risk: reversible
    spends: { usd: args.amount }
    release: text == "Not sent"
  erase: { risk: irreversible }
budgets:
  refunds: { unit: usd, per: tenant, limit: 100 }
approvals: { notify: "http://127.0.0.1:${deadPort}/" }
tenants:
  acme: { key: ${KEYS.acme} }
  trial: { key: ${KEYS.trial}, mode: observe }
`;

async function startReplicas() {
  const upstream = await scoped(startUpstream());
  const redis = await scoped(startRedis());
  const options = { upstream: upstream.url, redis: redis.url, policy: policy(await freePort()) };
  const replicas = await Promise.all([scoped(spawnProxy(options)), scoped(spawnProxy(options))]);
  const prometheus = await startPrometheus(replicas);
  await prometheus.scraped();

  /** A new conversation in which the model gives these replies. */
  async function play(proxy, replies, key = KEYS.acme) {
    upstream.play([...replies, 'Done.']);
    const agent = conversation(proxy, TOOLS, { key, stream: true });
    await agent.say('Go.');
    return agent;
  }
  /** What a panel shows, query by query. */
  function shown(title, variables = {}) {
    const { targets } = panels.find((panel) => panel.title === title);
    return Promise.all(targets.map((target) => prometheus.query(target, variables)));
  }
  const figure = async (title, variables = {}) => (await shown(title, variables))[0][''];
  return { upstream, redis, replicas, prometheus, play, shown, figure };
}

describe.skipIf(!needs('prometheus', 'redis-server'))('the dashboards, over two replicas and a real Prometheus', () => {
  test('show zeros, then the right figures, and data in every panel', { timeout: 180_000 }, async () => {
    const { upstream, redis, replicas, prometheus, play, shown, figure } = await startReplicas();
    const [a, b] = replicas;
    for (const title of ['Requests', 'Calls dispatched', 'Calls refused', 'Approvals waiting', 'Longest wait']) {
      expect(await figure(title), title).toBe(0);
    }

    await (await play(a, [call('refund', { amount: 10 })])).results('Not sent');
    await play(a, [call('refund', { amount: 40 })]);
    await prometheus.scraped();
    await play(b, [call('refund', { amount: '50' })]); // repaired
    await play(b, [call('refund', { amount: 20 })]); // over the budget
    await play(a, [call('secret')]);
    await play(b, [call('secret')]);
    await play(a, [call('secret')], KEYS.trial); // only observed
    upstream.play({ status: 500, error: 'out of memory' });
    await b.chat({}, { key: KEYS.acme });
    const asked = play(a, [call('erase')]);
    const [approval] = await b.waiting();
    await until(() => a.metric('tollcall_webhook_failures_total'));
    await prometheus.scraped();

    // Counters add up over the replicas, from their first events on.
    expect(await figure('Replicas')).toBe(2);
    expect(await figure('Requests')).toBe(9);
    expect(await figure('Calls dispatched')).toBe(4);
    expect(await figure('Calls refused')).toBe(3);
    expect(await figure('Share refused')).toBe(3 / 7);
    expect(await figure('Calls over a budget')).toBe(1);
    expect(await shown('Top refusal reasons')).toEqual([{ unlisted: 3, budget: 1 }]);
    expect(await shown('Verdicts a minute')).toEqual([{ allow: 0.3, deny: 0.4, ask: 0.1 }]);
    expect(await shown('Spend by tool')).toEqual([{ 'refund usd': 100 }, { 'refund usd': 10 }]);
    expect(await figure('Tokens a second')).toBeCloseTo(5000);
    expect(await figure('Repair rate')).toBe(1 / 12);
    expect(await figure('Re-ask rate')).toBe(3 / 12);

    // What the replicas share is counted once.
    expect(await figure('Approvals waiting')).toBe(1);
    expect(await figure('Budgets nearly spent')).toBe(1);
    expect(await shown('Budgets', { tenant: 'acme' })).toEqual(
      [90, 100, 0.9, 360, 100].map((value) => ({ 'refunds acme usd': value })),
    );

    expect(await figure('Calls dispatched', { tenant: 'trial' })).toBe(1);
    expect(await figure('Calls refused', { tenant: 'trial' })).toBe(0);
    expect(await figure('Calls refused', { tool: 'secret' })).toBe(2);
    expect(await figure('Requests', { model: 'another' })).toBe(0);
    const variables = dashboards[0].templating.list.filter(({ type }) => type === 'query');
    expect(await Promise.all(variables.map(prometheus.choices))).toEqual([
      ['acme', 'trial'],
      ['m'],
      ['erase', 'refund', 'secret'],
    ]);

    // The store fails and comes back, and a pause is set, so that every panel has something to show.
    await redis.kill();
    await b.admin('/api/approvals');
    await until(async () => (await figure('Store')) === 0);
    await redis.start();
    await until(async () => (await b.admin('/api/pauses', 'POST', { tenant: 'trial' })).status < 300);
    await until(async () => (await figure('Store')) && (await figure('Pauses')) && (await figure('Alerts firing')));
    for (const { title, targets } of panels) {
      for (const target of targets) {
        const values = Object.values(
          await prometheus.query({ ...target, expr: target.expr.replaceAll(orZero(''), '') }),
        );
        expect.soft(Math.max(...values), `${title} ${target.refId}`).toSatisfy((max) => max > 0 && max < Infinity);
      }
    }

    await a.admin(`/api/approvals/${approval.id}/decline`, 'POST');
    await asked;
    await prometheus.scraped();
    expect(await figure('Approvals waiting')).toBe(0);
  });
});
