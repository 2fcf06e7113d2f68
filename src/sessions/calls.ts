import type { Receipt } from '../budgets/meters.ts';
import type { Call, Message } from '../conversation/conversation.ts';
import type { HistoryCall } from '../conversation/history.ts';
import { looseKey } from './endings.ts';
import { callId } from './ids.ts';
import type { Anchor } from './recognise.ts';

/** A call that the session keeps, because a rule may read it or its result may release its spend. */
export interface KeptCall extends Call {
  id: string;
  /** Orders the session's calls. */
  order: number;
  /** Until its result has been seen. */
  open?: { receipts: Receipt[]; spends: Record<string, number> };
  text?: string;
  released?: true;
}

export interface Pairing {
  visible: HistoryCall;
  kept?: KeptCall;
  /** Whether the history is known to show this very call, and not merely an equal one. */
  certain: boolean;
}

/** The history, with the kept calls of which the messages show only the result. */
export function withOrphans(
  history: readonly HistoryCall[],
  kept: readonly KeptCall[],
  messages: readonly Message[],
): HistoryCall[] {
  const unseen = new Map(kept.map((call) => [call.id, call]));
  for (const { id } of history) unseen.delete(id ?? '');
  const matched = new Set(history.map(({ resultAt }) => resultAt));
  const orphans = messages.flatMap(({ role, content, tool_call_id: id = '' }, at) => {
    const call = role === 'tool' && !matched.has(at) ? unseen.get(id) : undefined;
    if (!call) return [];
    unseen.delete(id);
    return { id, name: call.name, arguments: call.arguments, at, text: content, resultAt: at };
  });
  return [...history, ...orphans].sort((a, b) => a.at - b.at);
}

/** Pairs the calls in a history with those that the session keeps: by id, by the recognised reply, or by being equal. */
export function pairCalls(history: readonly HistoryCall[], kept: readonly KeptCall[], anchor?: Anchor): Pairing[] {
  const unpaired = new Map(kept.map((call) => [call.id, call]));
  const claim = (id: string | undefined, visible: HistoryCall) => {
    const call = id === undefined ? undefined : unpaired.get(id);
    return call?.name === visible.name && unpaired.delete(call.id) ? call : undefined;
  };
  let position = 0;
  const pairings = history.map((visible): Pairing => {
    const inAnchor = anchor && (visible.at === anchor.at || (position > 0 && visible.at === anchor.at + position));
    const byReply = inAnchor && !anchor.byId ? callId(anchor.session, anchor.reply, position++) : undefined;
    const call = claim(visible.id, visible) ?? claim(byReply, visible);
    return { visible, kept: call, certain: call !== undefined };
  });
  if (unpaired.size === 0) return pairings;

  const equals = new Map<string, KeptCall[]>();
  const names = new Set<string>();
  for (const call of unpaired.values()) {
    const key = looseKey(call);
    if (!equals.get(key)?.push(call)) equals.set(key, [call]);
    names.add(call.name);
  }
  // From the end, since a client trims from the start.
  for (const pairing of pairings.toReversed()) {
    if (!pairing.kept && names.has(pairing.visible.name)) pairing.kept = equals.get(looseKey(pairing.visible))?.pop();
  }
  return pairings;
}
