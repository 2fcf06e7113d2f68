import type { Context } from 'hono';
import { z } from 'zod';
import { MAX_UNITS, toAmount } from '../budgets/amount.ts';
import type { Budget } from '../budgets/budget.ts';
import type { BudgetUse, Scope } from '../controls/ledger.ts';
import { storeId } from '../sessions/ids.ts';
import { type AdminDeps, fail, knownTenant, quote, type Route, route, some } from './route.ts';
import * as shapes from './shapes.ts';

const BUDGET = '/api/tenants/:tenant/budgets/:name';
const errors = { 404: 'No such tenant or budget.' };
const limit = z.number(`must be a number from 0 to ${MAX_UNITS}`).min(0).max(MAX_UNITS);
const query = z.strictObject({
  session: shapes.name.optional().describe('For session and run budgets: a session, as the journal names it.'),
  run: shapes.name.optional().describe('For run budgets: a run of that session.'),
});

export function budgetRoutes({ ledger, controls, policy, log }: AdminDeps): Route[] {
  async function target(c: Context): Promise<[tenant: string, budget: Budget]> {
    const tenant = await knownTenant(ledger, c.req.param('tenant'));
    const name = c.req.param('name') ?? '';
    const { budgets } = policy();
    const known = budgets.length > 0 ? `known: ${some(budgets.map((each) => each.name))}` : 'the policy has none';
    return [tenant, budgets.find((each) => each.name === name) ?? noBudget(name, known)];
  }

  async function use(tenant: string, { name }: Budget, scope?: Scope): Promise<BudgetUse> {
    const [budgets] = await ledger.budgets([tenant], scope);
    return budgets?.find((each) => each.name === name) ?? noBudget(name, 'the policy has just changed');
  }

  async function setLimit(c: Context, units: number | undefined): Promise<BudgetUse> {
    const [tenant, budget] = await target(c);
    await controls.setLimit(tenant, budget.name, toAmount(units));
    log.info({ tenant, budget: budget.name, limit: units }, units === undefined ? 'limit unset' : 'limit set');
    return use(tenant, budget);
  }

  return [
    route(
      {
        method: 'get',
        path: '/api/tenants',
        name: 'listTenants',
        summary: 'The names of the tenants',
        answer: z.array(z.string()),
      },
      () => ledger.tenants(),
    ),
    route(
      {
        method: 'get',
        path: '/api/budgets',
        name: 'listAllBudgets',
        summary: "Every tenant's budgets",
        answer: z.array(shapes.tenantBudgets),
      },
      async () => {
        const tenants = await ledger.tenants();
        const budgets = await ledger.budgets(tenants);
        return tenants.map((tenant, i) => ({ tenant, budgets: budgets[i] ?? [] }));
      },
    ),
    route(
      {
        method: 'get',
        path: '/api/tenants/:tenant/budgets',
        name: 'listBudgets',
        summary: "A tenant's budgets",
        query,
        answer: z.array(shapes.budget),
        errors: { 404: 'No such tenant.' },
      },
      async ({ query }, c) => {
        const tenant = await knownTenant(ledger, c.req.param('tenant'));
        return (await ledger.budgets([tenant], toScope(query))).flat();
      },
    ),
    route(
      {
        method: 'put',
        path: BUDGET,
        name: 'setLimit',
        summary: "Set a limit that beats the policy's, on every replica at once",
        body: z.strictObject({ limit }),
        answer: shapes.budget,
        errors,
      },
      ({ body }, c) => setLimit(c, body.limit),
    ),
    route(
      {
        method: 'delete',
        path: BUDGET,
        name: 'unsetLimit',
        summary: "Go back to the policy's limit",
        answer: shapes.budget,
        errors,
      },
      (_, c) => setLimit(c, undefined),
    ),
    route(
      {
        method: 'post',
        path: `${BUDGET}/reset`,
        name: 'resetBudget',
        summary: 'Forget what has been used',
        query,
        answer: shapes.budget,
        errors,
      },
      async ({ query }, c) => {
        const [tenant, budget] = await target(c);
        if (budget.per === 'tenant' ? query.session : !query[budget.per]) {
          const remedy = {
            tenant: 'name no session',
            session: 'name the session',
            run: 'name the session and the run',
          };
          fail(400, `${quote(budget.name)} counts per ${budget.per}: ${remedy[budget.per]}`);
        }
        const scope = toScope(query);
        await ledger.reset(tenant, budget, scope);
        log.info({ tenant, budget: budget.name, ...query }, 'budget reset');
        return use(tenant, budget, scope);
      },
    ),
  ];
}

function noBudget(name: string, hint: string): never {
  return fail(404, `no budget is named ${quote(name)}; ${hint}`);
}

function toScope({ session, run }: Scope): Scope {
  if (run && !session) fail(400, 'a run belongs to a session: name the session too');
  return { session: session && storeId(session), run: run && storeId(run) };
}
