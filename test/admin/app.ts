import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createAdminApp } from '../../src/admin/app.ts';
import { Approvals } from '../../src/approvals/approvals.ts';
import { Controls } from '../../src/controls/controls.ts';
import { Ledger } from '../../src/controls/ledger.ts';
import { parsePolicy } from '../../src/policy/load.ts';
import { openStore } from '../../src/store/open.ts';
import { createLog } from '../../src/telemetry/log.ts';
import { createMetrics } from '../../src/telemetry/metrics.ts';

export const TOKEN = 'the-admin-token';

const POLICY = `
tools:
  refundOrder: { risk: irreversible, spends: { usd: args.amount } }
budgets:
  daily: { unit: usd, per: tenant, limit: 1000, window: day }
  visit: { unit: usd, per: session, limit: 100 }
  task: { unit: usd, per: run, limit: 50 }
tenants:
  acme: { key: acme-0123456789abcdef, budgets: { daily: 5000 } }
  globex: { key: globex-0123456789abcdef }
`;

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'tollcall-admin-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The admin app alone, on a real embedded store, for the length of one test. */
export async function adminApp({ text = POLICY, ...overrides } = {}) {
  const store = await openStore({ dataDir: scratchFolder() });
  onTestFinished(() => store.close());
  const policy = parsePolicy(text);
  const controls = new Controls(store);
  const deps = {
    store,
    controls,
    ledger: new Ledger(store, controls, () => policy),
    approvals: new Approvals(store),
    metrics: createMetrics(),
    log: createLog('silent'),
    policy: () => policy,
    policyError: () => undefined,
    token: TOKEN,
    upstream: { url: 'http://127.0.0.1:11434', isUp: async () => true },
    draining: () => false,
    version: '1.2.3',
    ...overrides,
  };
  const app = createAdminApp(deps);

  /** `request` is such as `GET /api/keys`. A string body is sent as it is. */
  async function send(request, body?, headers = { authorization: `Bearer ${TOKEN}` }) {
    const [method, path] = request.split(' ');
    const response = await app.request(path, {
      method,
      headers,
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    });
    const isJson = response.headers.get('content-type')?.startsWith('application/json');
    return { status: response.status, headers: response.headers, body: await response[isJson ? 'json' : 'text']() };
  }

  async function openApproval(id, fields = {}) {
    const at = (offset) => new Date(store.now() + offset).toISOString();
    const approval = {
      ...{ id, tenant: 'acme', tool: 'refundOrder', arguments: { amount: 400 }, effect: null, reason: 'Large.' },
      ...{ verdict: 'ask', spends: { usd: 400 }, request: 'Refund it.', model: 'm', session: 's', run: 'r' },
      ...{ createdAt: at(0), dueAt: at(120_000), expiresAt: at(600_000), queued: false, ...fields },
    };
    await store.commit(deps.approvals.opening(approval));
    return approval;
  }

  return { ...deps, app, send, openApproval };
}
