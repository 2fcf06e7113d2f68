import type { Context } from 'hono';
import { z } from 'zod';
import type { StoredApproval } from '../approvals/approvals.ts';
import { type AdminDeps, fail, knownTenant, quote, type Route, route } from './route.ts';
import * as shapes from './shapes.ts';

const UNKNOWN = 'No such approval, or it has expired or been withdrawn.';

const body = z.strictObject({
  by: z.string().trim().max(100).nullish().describe('Who decided, for the journal. Default: admin.'),
  note: z.string().trim().max(2000).nullish().describe('Journalled. The model reads the note of a no.'),
});

export function approvalRoutes({ approvals, ledger }: AdminDeps): Route[] {
  const deciding = (verb: 'approve' | 'decline', summary: string) =>
    route(
      {
        method: 'post',
        path: `/api/approvals/:id/${verb}`,
        name: verb,
        summary,
        body,
        answer: shapes.approvalOutcome,
        errors: { 404: UNKNOWN, 409: 'It has been decided already.' },
      },
      async ({ body }, c) => {
        const answer = { approve: verb === 'approve', by: body.by || 'admin', note: body.note || undefined };
        const result = await find(c, (id) => approvals.decide(id, answer));
        if (result.decided) return outcome(result);
        const state = result.state === 'used' ? 'dispatched' : result.state;
        const by = result.answer && `${result.state === 'used' ? ', approved' : ''} by ${result.answer.by}`;
        return fail(409, `this call was already ${state}${by ?? ''}`);
      },
    );

  return [
    route(
      {
        method: 'get',
        path: '/api/approvals',
        name: 'listApprovals',
        summary: 'The calls that are waiting or held, oldest first',
        query: z.strictObject({ tenant: shapes.name.optional() }),
        answer: z.array(shapes.approval),
        errors: { 404: 'No such tenant.' },
      },
      async ({ query }) => {
        const waiting = (await approvals.list()).filter(({ tenant }) => tenant === (query.tenant ?? tenant));
        // A call can outlive its tenant.
        if (query.tenant && waiting.length === 0) await knownTenant(ledger, query.tenant);
        return waiting;
      },
    ),
    route(
      {
        method: 'get',
        path: '/api/approvals/:id',
        name: 'getApproval',
        summary: 'One call, and what became of it',
        answer: shapes.approvalOutcome,
        errors: { 404: UNKNOWN },
      },
      async (_, c) => outcome(await find(c, (id) => approvals.get(id))),
    ),
    deciding('approve', 'Approve a call; a held one goes now'),
    deciding('decline', 'Decline a call; a held one is recalled'),
  ];
}

async function find<T>(c: Context, read: (id: string) => Promise<T | undefined>): Promise<T> {
  const id = c.req.param('id') ?? '';
  const found = /^[\w-]{1,100}$/.test(id) ? await read(id) : undefined;
  return found ?? fail(404, `no call waits under the id ${quote(id)}; it may have expired or been withdrawn`);
}

function outcome({ approval, state, answer }: StoredApproval): shapes.ApprovalOutcome {
  return { ...approval, state, by: answer?.by, note: answer?.note };
}
