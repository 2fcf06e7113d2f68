import type { Approval } from '../../approvals/approval.ts';
import type { StoredApproval } from '../../approvals/approvals.ts';
import { callKey } from '../../conversation/history.ts';
import type { Decision } from '../../gate/decision.ts';
import { canonical } from '../../json/json.ts';
import type { Transaction } from '../../store/store.ts';
import { digest } from '../../text/digest.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { deny } from './clearance.ts';
import type { Cleared } from './dispatch.ts';

/** Where a call stands with its approval. */
export interface Standing {
  decision: Decision;
  /** The session's field that names this call's approval. */
  field: string;
  stored?: StoredApproval;
  /**
   * `free` needs none. `new` needs one opened, in place of `stored` if there is one. `taken` went to a twin of the
   * request.
   */
  status: 'free' | 'new' | 'waiting' | 'queued' | 'granted' | 'declined' | 'taken';
}

/** Looks up the approval of each call. `joined` are those that this request has waited on. */
export function standings(exchange: Exchange, decisions: Decision[], joined: ReadonlySet<string>): Promise<Standing[]> {
  const occurrences = new Map<string, number>();
  return Promise.all(
    decisions.map(async (decision): Promise<Standing> => {
      const key = digest(callKey(decision.call));
      occurrences.set(key, (occurrences.get(key) ?? 0) + 1);
      const field = `approval ${key} ${occurrences.get(key)}`;
      const id = exchange.session.get(field);
      const stored = id ? await exchange.services.approvals.get(id) : undefined;
      const waits = decision.verdict === 'ask' || decision.verdict === 'hold';
      const status = stored && statusOf(exchange, decision, stored, joined.has(stored.approval.id));
      return { decision, field, stored, status: status ?? (waits ? 'new' : 'free') };
    }),
  );
}

/** Undefined if the approval has no bearing on the call any more. */
function statusOf(
  { session, run, services }: Exchange,
  decision: Decision,
  { approval, state }: StoredApproval,
  joined: boolean,
): Standing['status'] | undefined {
  const thisRun = joined || approval.run === run.name;
  if (state === 'declined') {
    const heardIn = session.get(heardField(approval)) ?? (approval.queued ? undefined : run.name);
    return thisRun || heardIn === run.name ? 'declined' : undefined;
  }
  if (approval.queued) return thisRun || state !== 'used' ? 'queued' : undefined;
  if (state === 'used') return joined ? 'taken' : undefined;
  // A call that no longer needs its approval still uses it up, so that a twin of the request cannot go too.
  if (decision.verdict === 'allow') return 'granted';
  // A yes is for the effect that the person saw, and the end of a window does not answer a question.
  const isOutranked = approval.verdict === 'hold' && decision.verdict === 'ask' && state === 'waiting';
  if (isOutranked || effectChanged(approval, decision)) return undefined;
  return state === 'approved' || isDue(approval, services.store.now()) ? 'granted' : 'waiting';
}

export function effectChanged(approval: Approval, { call }: Decision): boolean {
  return canonical(approval.effect) !== canonical(call.effect ?? null);
}

export function isDue(approval: Approval, now: number): boolean {
  return approval.verdict === 'hold' && Date.parse(approval.dueAt) <= now;
}

/** The decision that stands once the wait has ended in the call's favour. */
export function granted(decision: Decision, { approval, state, answer }: StoredApproval): Cleared {
  const reason = state === 'approved' ? 'approved' : approval.verdict === 'hold' ? 'due' : decision.reason;
  return { ...decision, verdict: 'allow', reason, approval: approval.id, by: answer?.by };
}

/** The denial of a call that a person has said no to. Any other decision stays as it is. */
export function declined({ decision, status, stored }: Standing): Cleared {
  if (status !== 'declined' || !stored) return decision;
  const { approval, answer } = stored;
  const reason = approval.verdict === 'hold' ? 'recalled' : 'declined';
  const message = `A person ${reason} this call. Do not send it again.${answer?.note ? ` Their note: ${answer.note}` : ''}`;
  return deny(decision, reason, message, {
    rule: decision.rule,
    approval: approval.id,
    by: answer?.by,
    note: answer?.note,
  });
}

/** The part of a transaction that makes these noes last for the run in which the model is now told of them. */
export function heard({ session, run }: Exchange, noes: Standing[]): Transaction {
  return {
    writes: noes.flatMap(({ stored }) => (stored ? [[session.key, heardField(stored.approval), run.name]] : [])),
  };
}

function heardField({ id }: Approval): string {
  return `heard ${id}`;
}
