import { type Call, type Message, runStart } from '../conversation/conversation.ts';
import { callKey, type HistoryCall } from '../conversation/history.ts';
import type { Memory } from '../gate/decision.ts';
import type { Policy, Tenant } from '../policy/policy.ts';

/** What the visible messages alone say about a session. */
export function recall(
  policy: Policy,
  tenant: Tenant,
  messages: readonly Message[],
  history: readonly HistoryCall[],
): Memory {
  const turns = turnsOfRun(messages, history);
  return {
    calls: history.filter((call) => !provesFailure(policy, tenant, call)),
    tainted: showsTaint(policy, messages, history),
    isGrounded: () => false,
    streak: (call) => visibleStreak(turns, call).count,
  };
}

/** A result that names its tool counts even if its call is not shown. */
export function showsTaint(policy: Policy, messages: readonly Message[], history: readonly HistoryCall[]): boolean {
  const isUntrusted = (name: string | undefined) => name !== undefined && policy.tool(name)?.untrusted === true;
  return history.some(({ name }) => isUntrusted(name)) || messages.some(({ tool_name }) => isUntrusted(tool_name));
}

/** Whether the call's result says that it did not run. Where the result is a guess, every candidate must say so. */
export function provesFailure(policy: Policy, tenant: Tenant, call: HistoryCall, dispatched: Call = call): boolean {
  const releases = policy.tool(dispatched.name)?.releases;
  if (!releases || call.text === undefined) return false;
  const texts = call.candidates ?? [call.text];
  return texts.length > 0 && texts.every((text) => releases(dispatched, text, tenant));
}

/** The calls since the latest user message, reply by reply. */
export function turnsOfRun(messages: readonly Message[], history: readonly HistoryCall[]): HistoryCall[][] {
  const start = runStart(messages);
  const turns: HistoryCall[][] = [];
  let previous = Number.NEGATIVE_INFINITY;
  for (const call of history) {
    if (call.at < start) continue;
    if (call.at > previous + 1) turns.push([]);
    turns.at(-1)?.push(call);
    previous = call.at;
  }
  return turns;
}

/** How often the latest turns, with none left out, made this call and got the same result. */
export function visibleStreak(turns: HistoryCall[][], call: Call): { count: number; latest: number; text: string } {
  const streak = { count: 0, latest: 0, text: '' };
  let key: string | undefined;
  const isSame = (past: HistoryCall) => {
    if (past.name !== call.name) return false;
    key ??= callKey(call);
    return keyOf(past) === key;
  };
  for (let i = turns.length - 1; i >= 0; i--) {
    const same = turns[i]?.filter(isSame) ?? [];
    if (streak.count === 0) streak.text = same.at(-1)?.text ?? '';
    if (same.length === 0 || same.some((past) => (past.text ?? '') !== streak.text)) break;
    streak.count += same.length;
    streak.latest ||= same.length;
  }
  return streak;
}

const keys = new WeakMap<Call, string>();

/** `callKey`, worked out once for each call. */
export function keyOf(call: Call): string {
  const key = keys.get(call) ?? callKey(call);
  keys.set(call, key);
  return key;
}
