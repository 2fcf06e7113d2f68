import { canonical } from '../json/json.ts';
import { groupBy } from '../text/group-by.ts';
import type { Call, Message } from './conversation.ts';

/** A call in the messages of a request. */
export interface HistoryCall extends Call {
  id: string | undefined;
  /** The index of the assistant message that holds it. */
  at: number;
  /** Its result, and the index of that message. */
  text?: string;
  resultAt?: number;
  /** Set when only its position chose the result: every result that could have been its own. */
  candidates?: string[];
}

/** Equal for calls with the same name and arguments. */
export function callKey(call: Call): string {
  return `${call.name} ${canonical(call.arguments)}`;
}

/** The calls in `messages`, oldest first. A result is matched by id, else by a unique tool name, else by position. */
export function historyCalls(messages: readonly Message[]): HistoryCall[] {
  const calls: HistoryCall[] = [];
  let turn: HistoryCall[] = [];
  let results: number[] = [];
  const closeTurn = () => {
    if (turn.length > 0 && results.length > 0) matchResults(turn, results, messages);
    turn = [];
    results = [];
  };
  messages.forEach((message, at) => {
    if (message.role === 'tool') results.push(at);
    if (message.role !== 'assistant') return;
    // Some clients put each of several parallel calls in a message of its own.
    if (results.length > 0 || (messages[at - 1]?.role !== 'assistant' && turn.length > 0)) closeTurn();
    for (const { id, function: call } of message.tool_calls ?? []) {
      const entry = { id, name: call.name, arguments: call.arguments, at };
      calls.push(entry);
      turn.push(entry);
    }
  });
  closeTurn();
  return calls;
}

function matchResults(turn: HistoryCall[], results: number[], messages: readonly Message[]): void {
  const result = (at: number) => messages[at] as Message;
  const give = (call: HistoryCall, at: number) => {
    call.text = result(at).content;
    call.resultAt = at;
  };
  const byId = groupBy(turn, (call) => call.id ?? '');
  const anyIdMatches = results.some((at) => result(at).tool_call_id && byId.has(result(at).tool_call_id ?? ''));
  const rest = results.filter((at) => {
    const id = result(at).tool_call_id;
    if (!id) return true;
    const [call, twin] = byId.get(id) ?? [];
    // Where ids link results to calls, one with an unknown id belongs to a call that is not in this turn.
    if (!call) return !anyIdMatches;
    if (twin) return true;
    if (call.resultAt === undefined) give(call, at);
    return false;
  });
  if (rest.length === 0) return;

  const open = () => turn.filter((call) => call.resultAt === undefined);
  const pair = (calls: HistoryCall[], group: number[]) => {
    const candidates = calls.length > 1 || group.length > 1 ? group.map((at) => result(at).content) : undefined;
    calls.slice(0, group.length).forEach((call, i) => {
      give(call, group[i] as number);
      // With a result missing, any of the calls may be the one that has none.
      if (candidates) call.candidates = group.length < calls.length ? [] : candidates;
    });
  };
  const byName = groupBy(open(), (call) => call.name);
  const named = groupBy(rest, (at) => result(at).tool_name ?? '');
  for (const [name, group] of named) if (name) pair(byName.get(name) ?? [], group);
  pair(open(), named.get('') ?? []);
}
