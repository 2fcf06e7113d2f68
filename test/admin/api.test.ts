import { describe, expect, it } from 'vitest';
import { parseLinks } from '../../src/admin/links.ts';
import { meterKey } from '../../src/budgets/meters.ts';
import { storeId } from '../../src/sessions/ids.ts';
import { NEVER } from '../../src/store/store.ts';
import { journalEntry } from '../../src/telemetry/journal.ts';
import { adminApp } from './app.ts';

const BUDGETS = '/api/tenants/acme/budgets';

function spend({ store, policy }, name, units, session = '', run = '') {
  const budget = policy().budgets.find((each) => each.name === name);
  const meter = meterKey(budget, { tenant: 'acme', session: storeId(session), run: storeId(run) });
  return store.commit({ charges: [{ meter, bucket: NEVER, amount: units * 1e6 }] });
}

describe('budgets', () => {
  it("sets a limit for one tenant, and goes back to the policy's", async () => {
    const { send } = await adminApp();
    const limits = async () => (await send('GET /api/budgets')).body.map(({ budgets }) => budgets[0].limit);
    expect((await send(`PUT ${BUDGETS}/daily`, { limit: 10.3 })).body).toMatchObject({ limit: 10.3, overridden: true });
    expect(await limits()).toEqual([10.3, 1000]);
    await send(`PUT ${BUDGETS}/daily`, { limit: 0 });
    expect(await limits()).toEqual([0, 1000]);
    expect((await send(`DELETE ${BUDGETS}/daily`)).body).toMatchObject({ limit: 5000, overridden: false });
  });

  it.each(['{"limit":-1}', '{"limit":"5"}', '{"limit":null}', '{"limit":1e999}', '{"limit":9e9}', '{}', '', '[]', '{'])(
    'refuses the limit %s and changes nothing',
    async (body) => {
      const { send } = await adminApp();
      const refusal = await send(`PUT ${BUDGETS}/daily`, body);
      expect(`${refusal.status} ${refusal.body.error}`).toMatch(/^400 .*(limit|body)/);
      expect((await send(`GET ${BUDGETS}`)).body[0].limit).toBe(5000);
    },
  );

  it('names the tenants and budgets that it knows', async () => {
    const { send } = await adminApp();
    const tenant = await send('GET /api/tenants/__proto__/budgets');
    expect([tenant.status, tenant.body.error]).toEqual([404, 'no tenant is named "__proto__"; known: acme, globex']);
    const budget = await send(`PUT ${BUDGETS}/dayly`, { limit: 1 });
    expect([budget.status, budget.body.error]).toEqual([404, 'no budget is named "dayly"; known: daily, visit, task']);
  });

  it('shows and resets session and run budgets by their names in the journal', async () => {
    const admin = await adminApp();
    await spend(admin, 'daily', 30);
    await spend(admin, 'visit', 20, 'ticket 7');
    await spend(admin, 'task', 10, 'ticket 7', 'first');
    const scope = '?session=ticket+7&run=first';
    const used = async (query) => (await admin.send(`GET ${BUDGETS}${query}`)).body.map((use) => use.used);
    expect(await used('')).toEqual([30, 0, 0]);
    expect(await used(scope)).toEqual([30, 20, 10]);
    for (const wrong of ['visit/reset', 'task/reset?session=x', 'task/reset?run=x', `daily/reset${scope}`]) {
      expect((await admin.send(`POST ${BUDGETS}/${wrong}`)).status).toBe(400);
    }
    await admin.send(`POST ${BUDGETS}/task/reset${scope}`);
    await admin.send(`POST ${BUDGETS}/daily/reset`);
    expect(await used(scope)).toEqual([0, 20, 0]);
  });
});

describe('approvals', () => {
  it('lists what waits, and decides with or without a body', async () => {
    const { send, openApproval } = await adminApp();
    const first = await openApproval('a');
    await openApproval('b', { tenant: 'globex' });
    expect((await send('GET /api/approvals?tenant=acme')).body).toEqual([first]);
    expect((await send('POST /api/approvals/a/approve')).body).toMatchObject({ state: 'approved', by: 'admin' });
    await send('POST /api/approvals/b/decline', { by: 'ops', note: 'Too much.' });
    expect((await send('GET /api/approvals')).body).toEqual([]);
    expect((await send('GET /api/decisions?approval=b')).body).toMatchObject([{ by: 'ops', note: 'Too much.' }]);
    expect((await send('POST /api/approvals/b/approve')).body.error).toBe('this call was already declined by ops');
  });

  it('does not say that nothing waits for a misspelt tenant', async () => {
    const { send, openApproval } = await adminApp();
    await openApproval('a', { tenant: 'gone' });
    const answers = await Promise.all(
      ['acme', 'acne', 'gone'].map((name) => send(`GET /api/approvals?tenant=${name}`)),
    );
    expect(answers.map(({ status }) => status)).toEqual([200, 404, 200]);
  });

  it('lets one of many racing answers win', async () => {
    const { send, openApproval } = await adminApp();
    await openApproval('a');
    const verbs = ['approve', 'decline', 'approve', 'decline'];
    const answers = await Promise.all(verbs.map((verb) => send(`POST /api/approvals/a/${verb}`)));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409, 409, 409]);
    expect((await send('GET /api/decisions')).body).toHaveLength(1);
  });

  it.each(['nope', 'x'.repeat(5000), '%00', '%E0%A4%A'])('answers 404 for an unknown id (%#)', async (id) => {
    const { send } = await adminApp();
    expect((await send(`POST /api/approvals/${id}/approve`)).status).toBe(404);
    expect((await send(`DELETE /api/keys/${id}`)).status).toBe(404);
  });
});

describe('the journal', () => {
  const append = (store, ...tools) =>
    store.commit({ appends: tools.map((tool) => journalEntry({ event: 'dispatched', tool, arguments: {} })) });

  it('pages back through a filter by its Link header', async () => {
    const { send, store } = await adminApp();
    await append(store, ...'abababababa');
    const ids = [];
    for (let target = '/api/decisions?tool=b&limit=2'; target; ) {
      const { body, headers } = await send(`GET ${target}`);
      ids.push(...body.map(({ id }) => id));
      target = parseLinks(headers.get('link')).next;
    }
    expect(ids).toEqual(['10', '8', '6', '4', '2']);
  });

  it('lets a follower move past entries that do not fit, from an empty journal on', async () => {
    const { send, store } = await adminApp();
    let target = '/api/decisions?tool=b';
    async function follow() {
      const { body, headers } = await send(`GET ${target}`);
      target = parseLinks(headers.get('link')).prev;
      return [body.map(({ id }) => id), new URLSearchParams(target).get('after')];
    }
    expect(await follow()).toEqual([[], '0']);
    await append(store, 'b', 'a', 'a');
    expect(await follow()).toEqual([['1'], '3']);
    expect(await follow()).toEqual([[], '3']);
  });

  it.each(['before=x', 'after=1-', `before=${'9'.repeat(16)}`, 'limit=0', 'limit=1001', 'verdict=denied', 'tol=a'])(
    'refuses ?%s by name',
    async (query) => {
      const { status, body } = await (await adminApp()).send(`GET /api/decisions?${query}`);
      expect(status).toBe(400);
      expect(body.error).toContain(query.split('=')[0]);
    },
  );
});

describe('pauses and keys', () => {
  it('says what a resume lifted and what is left', async () => {
    const { send } = await adminApp();
    await send('POST /api/pauses', { tenant: 'acme' });
    await send('POST /api/pauses', { tool: 'refund*' });
    expect((await send('DELETE /api/pauses?tenant=acme')).body).toEqual({
      lifted: [{ tenant: 'acme' }],
      pauses: [{ tool: 'refund*' }],
    });
  });

  it('lifts the pauses that a glob takes in', async () => {
    const { send } = await adminApp();
    for (const tool of ['getOrder', 'getUser*', '*Order']) await send('POST /api/pauses', { tool });
    expect((await send('DELETE /api/pauses?tool=get*')).body.pauses).toEqual([{ tool: '*Order' }]);
  });

  it('never takes a slip for "everything"', async () => {
    const { send } = await adminApp();
    await send('POST /api/pauses', { tenant: 'acme' });
    const answers = [
      await send('POST /api/pauses', { tenat: 'globex' }),
      await send('POST /api/pauses?tenant=globex'),
      await send('DELETE /api/pauses?tenant='),
      await send('DELETE /api/pauses', { tenant: 'globex' }),
      await send('POST /api/pauses', { tenant: 'glbex' }),
    ];
    expect(answers.map(({ status }) => status)).toEqual([400, 400, 400, 400, 404]);
    expect((await send('GET /api/pauses')).body).toEqual([{ tenant: 'acme' }]);
  });

  it('shows a key once, and says which one ended anonymous access', async () => {
    const { send } = await adminApp({ text: 'unlisted: allow' });
    const { status, body: key } = await send('POST /api/keys', { tenant: 'initech' });
    expect([status, key.first]).toEqual([201, true]);
    expect((await send('POST /api/keys', { tenant: 'hooli' })).body.first).toBe(false);
    expect((await send('POST /api/keys', { tenant: 'a}b' })).status).toBe(400);
    expect((await send('GET /api/tenants')).body).toEqual(['hooli', 'initech']);
    expect(JSON.stringify((await send('GET /api/keys')).body)).not.toContain(key.key);
    expect((await send(`DELETE /api/keys/${key.id}`)).body.revokedAt).toMatch(/^\d{4}-/);
  });
});

describe('health', () => {
  it('reports shared state in the metrics, for tenant budgets only', async () => {
    const admin = await adminApp();
    await spend(admin, 'daily', 30);
    await admin.openApproval('a');
    const { body } = await admin.send('GET /metrics', undefined, {});
    expect(body).toContain('tollcall_budget_used{tenant="acme",budget="daily",unit="usd"} 30');
    expect(body).toContain('tollcall_approvals_waiting{tenant="acme",verdict="ask"} 1');
    expect(body).toContain('tollcall_upstream_up 1');
    expect(body).not.toContain('budget="visit"');
  });

  it('is alive but not ready while draining or without Ollama', async () => {
    const upstream = { url: 'http://127.0.0.1:1/', isUp: async () => false };
    const { send } = await adminApp({ upstream, draining: () => true, policyError: () => 'line 3' });
    expect((await send('GET /healthz')).status).toBe(200);
    expect(await send('GET /readyz')).toMatchObject({
      status: 503,
      body: { error: 'shutting down; Ollama does not answer' },
    });
    expect((await send('GET /api/status')).body).toMatchObject({
      version: '1.2.3',
      store: { up: true, kind: 'embedded' },
      upstream: { url: 'http://127.0.0.1:1/', up: false },
      policy: { tools: ['refundOrder'], tenants: 2, error: 'line 3' },
    });
  });
});
