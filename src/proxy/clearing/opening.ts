import type { Approval } from '../../approvals/approval.ts';
import { notify } from '../../approvals/notify.ts';
import { inUnits } from '../../budgets/amount.ts';
import { runStart } from '../../conversation/conversation.ts';
import type { Decision } from '../../gate/decision.ts';
import { merge, type Transaction } from '../../store/store.ts';
import { randomId } from '../../text/id.ts';
import { maskSecrets } from '../../text/secrets.ts';
import { clip } from '../../text/visible.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { count, entryFor } from '../exchange/record.ts';
import type { Standing } from './standing.ts';

/** How long past its time a held call is kept for the retry of a request whose replica died. */
const HOLD_GRACE = 60_000;

export function newApproval(exchange: Exchange, decision: Decision, queued: boolean): Approval {
  const { policy, services, messages } = exchange;
  const { call, holdFor = 0 } = decision;
  const now = services.store.now();
  const holds = decision.verdict === 'hold';
  const { preview } = policy.tool(call.name) ?? {};
  const { wait, expires } = policy.approvals;
  return {
    id: randomId(12),
    tenant: exchange.tenant.name,
    tool: call.name,
    arguments: call.arguments,
    effect: call.effect ?? null,
    reason: decision.message,
    verdict: holds ? 'hold' : 'ask',
    rule: decision.rule,
    diff: preview?.kind === 'diff' ? { old: preview.old, new: preview.new } : undefined,
    spends: inUnits(decision.spends),
    request: clip(maskSecrets(messages[runStart(messages)]?.content.slice(0, 8000) ?? ''), 2000),
    model: exchange.conversation.model,
    session: exchange.session.name,
    run: exchange.run.name,
    createdAt: new Date(now).toISOString(),
    dueAt: new Date(now + (holds ? holdFor : wait)).toISOString(),
    expiresAt: new Date(
      now + (holds ? holdFor + Math.max(HOLD_GRACE, expires) : Math.max(expires, wait)),
    ).toISOString(),
    queued,
  };
}

/** The part of a transaction that opens `approval` for a call, in place of any that it had. */
export function opening(
  exchange: Exchange,
  { decision, field, stored }: Omit<Standing, 'status'>,
  approval: Approval,
): Transaction {
  const { services, session } = exchange;
  const open = stored?.state === 'waiting' || stored?.state === 'approved';
  return merge(open ? services.approvals.transition(stored, null) : {}, services.approvals.opening(approval), {
    expect: [session.unchanged(field)],
    writes: [[session.key, field, approval.id]],
    appends: [
      entryFor(exchange, 'waiting', decision.call, decision, { approval: approval.id, spends: approval.spends }),
    ],
  });
}

/** Counts an approval that has been opened, and tells the webhook. */
export function announce(exchange: Exchange, decision: Decision, approval: Approval): void {
  const { policy, services } = exchange;
  count(exchange, decision.call.name, decision);
  if (!policy.approvals.notify) return;
  notify(approval, policy.approvals.notify, policy.approvals.secret).catch((error: Error) => {
    services.metrics.webhookFailures.inc({ kind: 'notify' });
    services.log.warn({ approval: approval.id, cause: error.message }, 'a notification failed');
  });
}
