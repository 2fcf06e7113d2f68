import type { Call } from '../conversation/conversation.ts';
import type { Outcome } from '../conversation/reply.ts';
import { invalid, LIMITS, readEach, readObject, readString } from '../dialects/fields.ts';
import { readMessages } from '../dialects/native.ts';
import type { JsonObject } from '../json/json.ts';
import { clip } from '../text/visible.ts';
import type { Clearance } from './clearing/clearance.ts';
import { Clearing } from './clearing/clearing.ts';
import { NO_MODEL, reserveAllowance } from './turn/allowance.ts';
import { MAX_CALLS } from './turn/attempt.ts';
import { begin, type Handler } from './visit.ts';

const CALL_FIELDS = ['tool', 'name', 'arguments'];
const CONTEXT_FIELDS = ['messages', 'model'];

/** `/tollcall/dispatch`: calls from something other than a model meet the same gate, budgets and waits. */
export const direct: Handler = async (visit) => {
  const { bytes, json } = await visit.body();
  const calls = readCalls(json);
  const model = readString(json, 'model', LIMITS.model) ?? '';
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

function readCalls(body: JsonObject): Call[] {
  if (body.calls === undefined || body.calls === null) return [readCall(body, CONTEXT_FIELDS)];
  refuseOthers(body, ['calls', ...CONTEXT_FIELDS]);
  const calls = readEach(body, 'calls', MAX_CALLS, (call) => readCall(call, ['id']));
  if (calls.length === 0) throw invalid('calls is empty.');
  return calls;
}

function readCall(from: JsonObject, beside: string[]): Call {
  refuseOthers(from, [...CALL_FIELDS, ...beside]);
  const name = readString(from, 'tool', LIMITS.name) ?? readString(from, 'name', LIMITS.name);
  if (!name) throw invalid('tool is required: the name of the tool to call.');
  return { name, arguments: readObject(from, 'arguments') ?? {} };
}

/** Dropped in silence, a field such as `args` would be run by the caller without having been judged. */
function refuseOthers(from: JsonObject, known: string[]): void {
  const other = Object.keys(from).find((field) => from[field] !== null && !known.includes(field));
  if (other === undefined) return;
  throw invalid(`${clip(other, 60)} is not a field here. Send { "tool", "arguments" }, or a list of those as "calls".`);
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
