import { z } from 'zod';
import { isTenantName, TENANT_NAME_RULE } from '../policy/tenants.ts';
import { hasTenants } from '../proxy/exchange/access.ts';
import { type AdminDeps, fail, knownTenant, quote, type Route, route } from './route.ts';
import * as shapes from './shapes.ts';

const tenantName = z.string().refine(isTenantName, `may hold ${TENANT_NAME_RULE}`).describe(TENANT_NAME_RULE);

export function pauseRoutes({ controls, ledger, log }: AdminDeps): Route[] {
  const path = '/api/pauses';
  const answer = z.array(shapes.pause);
  return [
    route(
      { method: 'get', path, name: 'listPauses', summary: 'The pauses in force', answer },
      async () => (await controls.refresh()).pauses,
    ),
    route(
      {
        method: 'post',
        path,
        name: 'pause',
        summary: 'Refuse the calls of a tenant, of a tool or, with neither, all calls. Answers the pauses in force',
        body: shapes.pause,
        answer,
        errors: { 404: 'No such tenant.' },
      },
      async ({ body }) => {
        if (body.tenant) await knownTenant(ledger, body.tenant);
        await controls.pause(body);
        log.info(body, 'paused');
        return controls.state.pauses;
      },
    ),
    route(
      {
        method: 'delete',
        path,
        name: 'resume',
        summary: 'Lift every pause within a scope; with no scope, all of them',
        query: shapes.pause,
        answer: shapes.resumed,
        errors: { 404: 'No such tenant.' },
      },
      async ({ query: scope }) => {
        const { pauses } = await controls.refresh();
        // A pause can outlive its tenant.
        if (scope.tenant && !pauses.some(({ tenant }) => tenant === scope.tenant)) {
          await knownTenant(ledger, scope.tenant);
        }
        const lifted = await controls.resume(scope);
        log.info(scope, 'resumed');
        return { lifted, pauses: controls.state.pauses };
      },
    ),
  ];
}

export function keyRoutes({ controls, policy, log }: AdminDeps): Route[] {
  const path = '/api/keys';
  return [
    route(
      {
        method: 'get',
        path,
        name: 'listKeys',
        summary: "The keys made through this API, oldest first. The policy's keys are not among them",
        answer: z.array(shapes.key),
      },
      async () => [...(await controls.refresh()).keys.values()].sort((a, b) => a.createdAt.localeCompare(b.createdAt)),
    ),
    route(
      {
        method: 'post',
        path,
        name: 'createKey',
        summary: 'Make a key, and the tenant if it is new',
        body: z.strictObject({ tenant: tenantName }),
        status: 201,
        answer: shapes.newKey,
      },
      async ({ body: { tenant } }) => {
        const first = !hasTenants(policy(), await controls.refresh());
        const key = await controls.createKey(tenant);
        log.info({ tenant, id: key.id }, 'key created');
        return { ...key, first };
      },
    ),
    route(
      {
        method: 'delete',
        path: `${path}/:id`,
        name: 'revokeKey',
        summary: 'Revoke a key, on every replica at once',
        answer: shapes.key,
        errors: { 404: 'No such key.' },
      },
      async (_, c) => {
        const id = c.req.param('id') ?? '';
        const key = (await controls.revokeKey(id)) ?? fail(404, `no key has the id ${quote(id)}`);
        log.info({ tenant: key.tenant, id }, 'key revoked');
        return key;
      },
    ),
  ];
}
