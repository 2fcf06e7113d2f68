import { z } from 'zod';
import { StoreError } from '../store/store.ts';
import type { SharedState } from '../telemetry/metrics.ts';
import { type AdminDeps, type Route, route } from './route.ts';
import * as shapes from './shapes.ts';

export function healthRoutes(deps: AdminDeps): Route[] {
  const { controls, upstream, metrics } = deps;
  return [
    route(
      {
        method: 'get',
        path: '/api/status',
        name: 'getStatus',
        summary: 'This replica, its store, Ollama and the policy',
        answer: shapes.status,
      },
      () => status(deps),
    ),
    {
      method: 'get',
      path: '/metrics',
      name: 'getMetrics',
      summary: 'Metrics for Prometheus',
      open: true,
      answer: 'text/plain',
      async serve(c) {
        const [up, state] = await Promise.all([upstream.isUp(), orStoreError(sharedState(deps))]);
        metrics.upstreamUp.set(up ? 1 : 0);
        const text = await metrics.render(state instanceof StoreError ? undefined : state);
        return c.body(text, 200, { 'content-type': metrics.contentType });
      },
    },
    {
      method: 'get',
      path: '/healthz',
      name: 'getHealth',
      summary: 'Whether the process is alive',
      open: true,
      answer: z.object({ status: z.literal('ok') }),
      serve: async (c) => c.json({ status: 'ok' }),
    },
    {
      method: 'get',
      path: '/readyz',
      name: 'getReadiness',
      summary: 'Whether this replica can serve agents',
      open: true,
      answer: z.object({ status: z.literal('ready') }),
      errors: { 503: 'The store or Ollama does not answer, or the replica is shutting down.' },
      async serve(c) {
        const [up, state] = await Promise.all([upstream.isUp(), orStoreError(controls.refresh())]);
        const problems = [
          deps.draining() && 'shutting down',
          state instanceof StoreError && 'the store does not answer',
          !up && 'Ollama does not answer',
        ].filter(Boolean);
        return problems.length > 0 ? c.json({ error: problems.join('; ') }, 503) : c.json({ status: 'ready' });
      },
    },
  ];
}

async function status(deps: AdminDeps): Promise<shapes.Status> {
  const [up, facts] = await Promise.all([deps.upstream.isUp(), orStoreError(deps.store.describe())]);
  const { mode, unlisted, models, tools, budgets, tenants, warnings } = deps.policy();
  return {
    version: deps.version,
    now: new Date(deps.store.now()).toISOString(),
    draining: deps.draining(),
    store: facts instanceof StoreError ? { up: false, warnings: [], error: facts.message } : { up: true, ...facts },
    upstream: { url: deps.upstream.url, up },
    policy: {
      ...{ mode, unlisted, models, warnings },
      tools: tools.map((tool) => tool.key),
      budgets: budgets.map((budget) => budget.name),
      tenants: tenants.size,
      error: deps.policyError(),
    },
  };
}

async function sharedState({ store, ledger, approvals, controls }: AdminDeps): Promise<SharedState> {
  const tenants = await ledger.tenants();
  const [budgets, waiting] = await Promise.all([ledger.budgets(tenants), approvals.list()]);
  return {
    budgets: tenants.flatMap((tenant, i) =>
      (budgets[i] ?? []).filter(({ per }) => per === 'tenant').map((budget) => ({ tenant, ...budget })),
    ),
    approvals: waiting.map(({ tenant, verdict, createdAt }) => ({
      tenant,
      verdict,
      waitedSeconds: Math.max(0, store.now() - Date.parse(createdAt)) / 1000,
    })),
    pauses: controls.state.pauses.length,
  };
}

/** These routes report a store that is down; they do not fail with it. */
function orStoreError<T>(promise: Promise<T>): Promise<T | StoreError> {
  return promise.catch((error) => (error instanceof StoreError ? error : Promise.reject(error)));
}
