import type { Approval } from '../../approvals/approval.ts';
import type { Shortfall } from '../../budgets/meters.ts';
import type { DispatchedCall } from '../../conversation/reply.ts';
import type { Decision, Reason } from '../../gate/decision.ts';
import { type Cleared, overBudget } from './dispatch.ts';

/** What became of a proposal's calls. */
export type Clearance = { decisions: Cleared[] } & (
  | { kind: 'dispatched'; calls: DispatchedCall[] }
  /** Every decision is a denial. If `final`, asking the model again cannot help. */
  | { kind: 'refused'; final: boolean }
  /** The user must say yes in the chat. */
  | { kind: 'confirm' }
  /** Nobody has answered in time. */
  | { kind: 'awaiting'; approvals: string[] }
  /** The calls with an approval will be delivered later; the others did not run. */
  | { kind: 'queued'; queued: (Approval | undefined)[] }
);

export function deny(decision: Decision, reason: Reason, message: string, more?: Partial<Cleared>): Cleared {
  return { ...decision, verdict: 'deny', reason, message, rule: undefined, observed: undefined, ...more };
}

/** The calls go together, so those that are not denied themselves are refused for the sake of those that are. */
export function refused(decisions: Cleared[]): Clearance {
  const message = 'Another call in the same reply was refused.';
  const denials = decisions.map((one) => (one.verdict === 'deny' ? one : deny(one, 'sibling', message)));
  return { kind: 'refused', decisions: denials, final: false };
}

export function refusedForGood(decisions: Decision[], reason: Reason, message: string): Clearance {
  return { kind: 'refused', decisions: decisions.map((decision) => deny(decision, reason, message)), final: true };
}

export function alreadyDispatched(decisions: Decision[]): Clearance {
  const message = 'It has already been dispatched, to another try of this same request.';
  return refusedForGood(decisions, 'already_dispatched', message);
}

export function exhausted(decisions: Decision[], shortfall: Shortfall): Clearance {
  const { message, rule } = overBudget(shortfall);
  const advice = `${message} Do not try to get round it. Tell the user that the limit has been reached.`;
  return refused(decisions.map((one, i) => (i === shortfall.item ? deny(one, 'budget', advice, { rule }) : one)));
}
