import type { Call } from '../conversation/conversation.ts';
import type { Outcome } from '../conversation/reply.ts';
import { invalid, LIMITS, readEach, readObject, readString } from '../dialects/fields.ts';
import { readMessages } from '../dialects/native.ts';
import type { JsonObject } from '../json/json.ts';
import type { Clearance } from './clearing/clearance.ts';
import { Clearing } from './clearing/clearing.ts';
import { NO_MODEL, reserveAllowance } from './turn/allowance.ts';
import { MAX_CALLS } from './turn/attempt.ts';
import { begin, type Handler } from './visit.ts';

const FIELDS = ['tool', 'name', 'arguments', 'calls', 'messages', 'model'];

/** `/tollcall/dispatch`: calls from something other than a model meet the same gate, budgets and waits. */
export const direct: Handler = async (visit) => {
  const { bytes, json } = await visit.body();
  const stray = Object.keys(json).find((field) => !FIELDS.includes(field));
  if (stray !== undefined)
    throw invalid(`Unknown field ${JSON.stringify(stray.slice(0, 60))}. Send { "tool", "arguments" }.`);
  const calls = json.calls === undefined ? [readCall(json)] : readEach(json, 'calls', MAX_CALLS, readCall);
  if (calls.length === 0) throw invalid('calls is empty.');
  const model = readString(json, 'model', LIMITS.name) ?? '';
  const exchange = await begin(
    visit,
    { model, messages: readMessages(json), tools: [], stream: false, settings: {} },
    { bytes, read: json },
  );
  await reserveAllowance(exchange, NO_MODEL);

  const clearing = new Clearing(exchange);
  let clearance: Clearance | undefined;
  try {
    const unrepaired = calls.map((call) => ({ call, repairs: [] }));
    ({ clearance } = await clearing.clear({ calls: unrepaired, form: 'direct', content: '', thinking: '' }));
    const answer = answerTo(clearance);
    if (clearance.kind !== 'dispatched')
      await exchange.save(clearance.kind === 'awaiting' ? undefined : exchange.resumption?.ending);
    visit.client.json(JSON.stringify(answer));
    return answer.outcome;
  } finally {
    await clearing.close(!clearance || clearance.kind === 'awaiting');
  }
};

function readCall(from: JsonObject): Call {
  const name = readString(from, 'tool', LIMITS.name) ?? readString(from, 'name', LIMITS.name);
  if (!name) throw invalid('tool is required: the name of the tool to call.');
  return { name, arguments: readObject(from, 'arguments') ?? {} };
}

function answerTo(clearance: Clearance) {
  const { kind, decisions } = clearance;
  const refusals =
    kind === 'refused' ? decisions.map(({ call, reason, message }) => ({ tool: call.name, reason, message })) : [];
  const leading = decisions.find(({ verdict, reason }) => verdict !== 'allow' && reason !== 'sibling') ?? decisions[0];
  const refused = leading?.reason === 'budget' ? 'budget_exhausted' : 'refused';
  const outcome: Outcome = kind === 'dispatched' ? kind : kind === 'refused' ? refused : 'awaiting_approval';
  return {
    outcome,
    verdict: leading?.verdict,
    reason: leading?.reason,
    calls: kind === 'dispatched' ? clearance.calls : [],
    refusals,
    approvals:
      kind === 'awaiting'
        ? clearance.approvals
        : kind === 'queued'
          ? clearance.queued.flatMap((approval) => approval?.id ?? [])
          : undefined,
    queued: kind === 'queued' || undefined,
  };
}
