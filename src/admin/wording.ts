// The words that the console and the CLI share. The browser loads this file, so it imports only its like.
import type { Approval } from '../approvals/approval.ts';
import type { BudgetUse } from '../controls/ledger.ts';
import type { Pause } from '../controls/pause.ts';
import type { Reason } from '../gate/decision.ts';
import type { Json } from '../json/json.ts';
import { type DiffLine, diffLines } from './diff.ts';
import type { ApprovalOutcome, Decision } from './shapes.ts';

export const EVENTS = ['dispatched', 'refused', 'waiting', 'approved', 'declined', 'released'] as const;

export const REASONS: Record<Reason, string> = {
  risk: "No rule matched, so the tool's risk decided.",
  rule: 'A rule of the policy matched.',
  rule_error: 'A rule could not be evaluated.',
  unlisted: 'The policy does not list this tool.',
  not_offered: 'The agent did not offer this tool.',
  tool_choice: "The request's tool choice rules this call out.",
  schema: "The arguments do not fit the tool's schema.",
  ungrounded: 'A value came from neither the user, the system prompt nor a tool.',
  path: 'A path is outside what the policy allows.',
  repeat: 'The same call kept getting the same result.',
  tainted: 'The session has read untrusted content.',
  spend: 'What the call spends could not be worked out.',
  input: "An input rule matched the user's message.",
  answer: "The model's answer failed a check.",
  sibling: 'Another call of the same reply was stopped.',
  cut_off: 'The reply was cut off.',
  malformed: 'The model wrote a call that could not be read.',
  empty: "The model's reply was empty.",
  turn_limit: 'The run reached its limit of turns.',
  budget: 'A budget had no room for it.',
  paused: 'An operator had paused it.',
  preview: 'Its preview failed.',
  store_unavailable: 'The store did not answer.',
  session_full: 'The session holds too many calls.',
  approved: 'An operator approved it.',
  confirmed: 'The user confirmed it in the chat.',
  due: 'Its recall window ended.',
  declined: 'It was declined.',
  recalled: 'It was recalled.',
  expired: 'Nobody answered in time.',
  already_dispatched: 'This call had been dispatched already.',
  too_many_approvals: 'Too many calls were waiting already.',
};

/** Why a decision was what it was, in one sentence or two. */
export function explain({ event, reason, message, by, note }: Decision): string {
  if (event === 'released') return 'The result proved that nothing ran, so the spend was given back.';
  if (by)
    return `${reason === 'recalled' ? 'Recalled' : reason === 'declined' ? 'Declined' : 'Approved'} by ${by}${note ? `: ${note}` : '.'}`;
  return message || REASONS[reason] || reason;
}

export function sentence(words: string): string {
  return `${words.charAt(0).toUpperCase()}${words.slice(1)}.`;
}

/** What became of a call that no longer waits. */
export function fateOf({ state, verdict, by }: ApprovalOutcome): string {
  if (state === 'declined') return verdict === 'hold' ? 'recalled' : 'declined';
  return by ? 'approved' : 'dispatched';
}

export function describePause({ tenant, tool }: Pause): string {
  return `${tool ?? 'every tool'} for ${tenant ? `tenant ${tenant}` : 'every tenant'}`;
}

/** Such as `per tenant, each day` or `per run`. */
export function describeScope({ per, window, resetsAt }: BudgetUse): string {
  return `per ${per}${window ? `, ${resetsAt ? 'each' : 'in any'} ${window}` : ''}`;
}

/** Such as `1,000.5`. `Intl` would add its own loading to every command. */
export function formatUnits(units: number): string {
  return `${Number(units.toFixed(6))}`.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','));
}

/** A limit as a person types it; undefined if it is not a plain number. `1,000` means two things in the world. */
export function parseUnits(text: string): number | undefined {
  return /^\d{1,15}(\.\d{1,6})?$/.test(text.trim()) ? Number(text) : undefined;
}

export const UNITS_HINT = 'Write a plain number, such as 1000 or 10.30, with no sign, comma or symbol.';

export function describeSpends(spends: Record<string, number> = {}): string {
  return Object.entries(spends)
    .map(([unit, units]) => `${unit} ${formatUnits(units)}`)
    .join(', ');
}

/** What happens next if nobody acts, and in how long. */
export function describeDeadline({ verdict, dueAt, expiresAt }: Approval, now: number): string {
  const due = Date.parse(dueAt) - now;
  if (verdict === 'hold') return due > 0 ? `goes in ${formatSpan(due)}` : 'going now';
  if (due > 0) return `agent waits ${formatSpan(due)}`;
  return `agent moved on; expires in ${formatSpan(Date.parse(expiresAt) - now)}`;
}

/** The two largest parts, such as `1m 05s`. */
export function formatSpan(milliseconds: number): string {
  const seconds = Math.max(0, Math.ceil(milliseconds / 1000));
  const part = (size: number, wrap: number) => `${Math.floor(seconds / size) % wrap}`.padStart(2, '0');
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${part(1, 60)}s`;
  if (seconds < 86_400) return `${Math.floor(seconds / 3600)}h ${part(60, 60)}m`;
  return `${Math.floor(seconds / 86_400)}d ${part(3600, 24)}h`;
}

/** All of a call's arguments, each in one place: the diff if it is one of the two texts compared, else the list. */
export function splitArguments(approval: Approval): { listed: [string, Json][]; diff?: DiffLine[] } {
  const entries = Object.entries(approval.arguments);
  const { old, new: next } = approval.diff ?? {};
  const [before, after] = [old, next].map((name) => entries.find(([key]) => key === name)?.[1]);
  if (typeof before !== 'string' || typeof after !== 'string') return { listed: entries };
  return { listed: entries.filter(([key]) => key !== old && key !== next), diff: diffLines(before, after) };
}
