import type { Approval } from '../approvals/approval.ts';
import type { StoredApproval } from '../approvals/approvals.ts';
import { notify } from '../approvals/notify.ts';
import { runStart } from '../conversation/conversation.ts';
import { callKey } from '../conversation/history.ts';
import type { Decision } from '../gate/decision.ts';
import { canonical } from '../json/json.ts';
import { ReaderLeft } from '../ollama/upstream.ts';
import { merge, StoreError, type Transaction } from '../store/store.ts';
import { digest } from '../text/digest.ts';
import { randomId } from '../text/id.ts';
import { maskSecrets } from '../text/secrets.ts';
import { clip } from '../text/visible.ts';
import type { Cleared } from './dispatch.ts';
import type { Exchange } from './exchange.ts';
import { count, entryFor, inUnits } from './record.ts';

const POLL = 100;
/** How long past its time a held call is kept for the retry of a request whose replica died. */
const HOLD_GRACE = 60_000;

/** Where a call that needs an `ask` or a `hold` stands. */
export interface Standing {
  decision: Decision;
  /** The session's field that names this call's approval. */
  field: string;
  stored?: StoredApproval;
  /** `new` needs an approval opened, in place of `stored` if there is one. `taken` went to a twin of the request. */
  status: 'new' | 'waiting' | 'queued' | 'granted' | 'declined' | 'taken';
}

/** Looks up the approvals of the calls that wait. `joined` are those that this request has waited on. */
export function standings(exchange: Exchange, decisions: Decision[], joined: ReadonlySet<string>): Promise<Standing[]> {
  const { session, services, run } = exchange;
  const occurrences = new Map<string, number>();
  return Promise.all(
    decisions.map(async (decision): Promise<Standing> => {
      const key = digest(callKey(decision.call));
      occurrences.set(key, (occurrences.get(key) ?? 0) + 1);
      const field = `approval ${key} ${occurrences.get(key)}`;
      const id = session.get(field);
      const stored = id ? await services.approvals.get(id) : undefined;
      const as = (status: Standing['status']) => ({ decision, field, stored, status });
      if (!stored) return as('new');
      const { approval, state } = stored;
      const thisRun = approval.run === run.name || joined.has(approval.id);
      const heardIn = session.get(heardField(approval)) ?? (approval.queued ? undefined : run.name);
      if (state === 'declined') return as(thisRun || heardIn === run.name ? 'declined' : 'new');
      if (approval.queued) return as(thisRun || state !== 'used' ? 'queued' : 'new');
      if (state === 'used') return as(joined.has(approval.id) ? 'taken' : 'new');
      // A yes is for the effect that the person saw, and the end of a window does not answer a question.
      const changed = canonical(approval.effect) !== canonical(decision.call.effect ?? null);
      if (changed || (approval.verdict === 'hold' && decision.verdict === 'ask' && state === 'waiting'))
        return as('new');
      return as(state === 'approved' || isDue(approval, services.store.now()) ? 'granted' : 'waiting');
    }),
  );
}

/** The session's field that names the run in which the model was told of a no. The no lasts for that run. */
export function heardField({ id }: Pick<Approval, 'id'>): string {
  return `heard ${id}`;
}

export function isDue(approval: Approval, now: number): boolean {
  return approval.verdict === 'hold' && Date.parse(approval.dueAt) <= now;
}

/** The decision that stands once the wait has ended in this approval's favour. */
export function granted(decision: Decision, { approval, state, answer }: StoredApproval): Cleared {
  const reason = state === 'approved' ? 'approved' : 'due';
  return { ...decision, verdict: 'allow', reason, approval: approval.id, by: answer?.by };
}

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

/** Keeps the request alive until one of the approvals is no longer waiting, `until` comes, or the replica stops. */
export async function waitOn(exchange: Exchange, ids: string[], until: number): Promise<void> {
  const { services, client } = exchange;
  const started = performance.now();
  client?.keepAlive();
  try {
    while (services.store.now() < until && !services.draining()) {
      await new Promise<void>((wake) => {
        setTimeout(wake, Math.min(POLL, until - services.store.now()));
        client?.onLeave(wake);
      });
      if (client?.gone) throw new ReaderLeft();
      // The wait outlasts a store that is briefly away.
      const states = await services.approvals.states(ids).catch((error) => {
        if (error instanceof StoreError) return [];
        throw error;
      });
      if (states.some((state) => state !== 'waiting')) return;
    }
  } finally {
    client?.onLeave(undefined);
    exchange.elsewhere += performance.now() - started;
    exchange.trace?.wait(started, ids);
  }
}

/** Takes back those of the approvals that still wait, and that `applies` picks. A queued call is never taken back. */
export async function withdraw(
  exchange: Exchange,
  ids: Iterable<string>,
  applies: (approval: Approval) => boolean,
): Promise<void> {
  const { approvals, store } = exchange.services;
  try {
    for (const id of ids) {
      const stored = await approvals.get(id);
      if (stored?.state !== 'waiting' || stored.approval.queued || !applies(stored.approval)) continue;
      await store.commit(approvals.transition(stored, null));
    }
  } catch (error) {
    // They expire by themselves.
    if (!(error instanceof StoreError)) throw error;
  }
}
