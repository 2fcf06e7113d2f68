import type { Spends } from '../budgets/amount.ts';
import type { Call, Conversation, Message } from '../conversation/conversation.ts';
import type { HistoryCall } from '../conversation/history.ts';
import type { Json } from '../json/json.ts';
import type { PastCall } from '../policy/expression.ts';
import type { Policy, Tenant, Verdict } from '../policy/policy.ts';
import type { Schema } from '../schemas/schema.ts';

/** Why a verdict was reached. A closed set, because it is a metric label. */
export type Reason =
  // From the gate.
  | 'risk'
  | 'rule'
  | 'rule_error'
  | 'unlisted'
  | 'not_offered'
  | 'tool_choice'
  | 'schema'
  | 'ungrounded'
  | 'path'
  | 'repeat'
  | 'tainted'
  | 'spend'
  | 'input'
  | 'answer'
  // From the proxy.
  | 'sibling'
  | 'cut_off'
  | 'malformed'
  | 'empty'
  | 'turn_limit'
  | 'budget'
  | 'paused'
  | 'preview'
  | 'store_unavailable'
  | 'session_full'
  | 'approved'
  | 'confirmed'
  | 'due'
  | 'declined'
  | 'recalled'
  | 'expired'
  | 'already_dispatched'
  | 'too_many_approvals';

/** What is known of the session, including what the client has trimmed from its history. */
export interface Memory {
  /** Oldest first. Complete for the tools that the policy `remembers`. */
  calls: readonly PastCall[];
  tainted: boolean;
  /** The `grounded` values of earlier decisions. */
  isGrounded(value: string): boolean;
  /** How often in a row this run has just made this call and got the same result. */
  streak(call: Call): number;
}

/** Everything that a decision depends on. */
export interface Situation extends Pick<Conversation, 'model' | 'toolChoice' | 'singleCall'> {
  policy: Policy;
  tenant: Tenant;
  now: Date;
  /** The client's messages: no re-ask is among them, and plans appear as calls with results. */
  messages: readonly Message[];
  /** `historyCalls(messages)`. */
  history: readonly HistoryCall[];
  /** The tools that the request offers. Absent for plans and `/tollcall/dispatch`, where only the policy names tools. */
  offered?: { names: readonly string[]; schema(name: string): Schema | undefined };
  memory: Memory;
}

export interface ProposedCall extends Call {
  /** The answer of the tool's preview. */
  effect?: Json;
}

export interface Ruling {
  verdict: Verdict;
  reason: Reason;
  /** For `deny`, what the model is told: what was wrong and what to do next. For a wait, why a person is asked. */
  message: string;
  /** Where the rule stands, such as `tools.refundOrder.rules[0]`. */
  rule?: string;
  /** For `hold`: the recall window, in milliseconds. */
  holdFor?: number;
  /** Why an expression failed. For the operator; the model is never told. */
  cause?: string;
}

/** The ruling in force for one call. */
export interface Decision extends Ruling {
  call: ProposedCall;
  /** In the user's own units. Empty for a denied call. */
  spends: Spends;
  /** The values that were checked for grounding and found. */
  grounded: string[];
  /** A stricter ruling that `observe` records and does not enforce. */
  observed?: Ruling;
}
