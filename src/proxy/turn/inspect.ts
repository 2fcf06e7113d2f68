import type { Call } from '../../conversation/conversation.ts';
import { Failure } from '../../conversation/failure.ts';
import type { Ruling } from '../../gate/decision.ts';
import { checkAnswer } from '../../guards/answers.ts';
import { answerOf, readPlan } from '../../guards/plans.ts';
import { isObject, withinDepth } from '../../json/json.ts';
import { repairArguments } from '../../repair/arguments.ts';
import { readReply } from '../../repair/reply.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Proposal } from '../exchange/proposal.ts';
import { recordRefusal } from '../exchange/record.ts';
import { type Attempt, MAX_CALLS } from './attempt.ts';

/** What an attempt amounts to. `content` is all its text that may go to the agent, shown already or not. */
export type Finding =
  | { kind: 'answer'; content: string; attempt: Attempt }
  | { kind: 'calls'; proposal: Proposal }
  | { kind: 'broken'; ruling: Ruling; attempt: Attempt };

/** Leaves room for a call to come back, inside the next request, within the limit on nesting. */
const MAX_ARGUMENT_DEPTH = 48;

const UNPARSED =
  'Your tool call could not be read, so nothing was run. Send it again, with its arguments as valid JSON.';
const TOO_DEEP = `Nothing was run: arguments may nest ${MAX_ARGUMENT_DEPTH} levels deep at most.`;
const CUT_OFF = 'Your reply was cut off before it ended, so nothing was run. Send it again, and keep it short.';

/** What the attempt amounts to. In observe mode a broken reply is recorded, and goes on as Ollama gave it. */
export function inspect(exchange: Exchange, attempt: Attempt): Finding {
  const finding = read(exchange, attempt);
  if (finding.kind !== 'broken') return finding;
  recordRefusal(exchange, finding.ruling, exchange.enforces);
  if (exchange.enforces) return finding;
  if (attempt.unparsed)
    throw new Failure('upstream_error', 'Ollama could not parse the tool call that the model wrote.');
  const content = attempt.text.whole;
  const calls = attempt.calls.flatMap(({ name, arguments: args }) =>
    isObject(args) ? { call: { name, arguments: args }, repairs: [] } : [],
  );
  if (calls.length === 0) return { kind: 'answer', content, attempt };
  return { kind: 'calls', proposal: { calls, form: 'tools', content, thinking: attempt.thinking } };
}

/** Finds the calls in an attempt, wherever they stand, and repairs their slips. */
function read(exchange: Exchange, attempt: Attempt): Finding {
  const { policy, offer, messages } = exchange;
  const { text, thinking } = attempt;
  if (attempt.unparsed) return broken(attempt, 'malformed', UNPARSED);
  const plan = policy.plans && inspectPlan(exchange, attempt);
  if (plan) return plan;
  text.noPlan();

  const reading = readReply(
    {
      shown: text.shown,
      held: text.held,
      thinking,
      calls: attempt.calls,
      doneReason: attempt.doneReason,
      evalCount: attempt.evalCount,
    },
    {
      toolNames: offer.names.length === 0 && /\S/.test(text.held) ? text.toolNames : offer.names,
      schemas: (name) => [offer.schema(name), policy.tool(name)?.parameters].filter((schema) => schema !== undefined),
      repair: policy.repair,
      afterToolResult: messages.at(-1)?.role === 'tool',
    },
  );
  if (reading.kind === 'broken') return broken(attempt, reading.reason, reading.message);
  const content = text.shown + reading.text;
  const breach = policy.answers && checkAnswer(exchange.situation(true), answerOf(policy, content));
  if (reading.kind === 'calls') {
    if (reading.calls.length > MAX_CALLS) return broken(attempt, 'cut_off', CUT_OFF);
    // Words that break a rule are dropped, and the calls beside them are judged on their own.
    const words = breach && exchange.enforces ? '' : content;
    return proposed(attempt, { calls: reading.calls, form: 'tools', content: words, thinking });
  }
  const { toolChoice } = exchange.conversation;
  if (toolChoice !== undefined && toolChoice !== 'none') {
    const tool = toolChoice === 'required' ? 'one of the tools' : toolChoice.name;
    return broken(attempt, 'tool_choice', `Words are not enough here. Call ${tool} now.`);
  }
  if (breach) return { kind: 'broken', ruling: { verdict: 'deny', reason: 'answer', ...breach }, attempt };
  return { kind: 'answer', content, attempt };
}

function inspectPlan(exchange: Exchange, attempt: Attempt): Finding | undefined {
  const { text, thinking, calls, doneReason } = attempt;
  const { policy } = exchange;
  const whole = text.whole;
  const plan = readPlan(policy, whole);
  if (plan.kind === 'none') return undefined;
  if (doneReason !== 'stop') return broken(attempt, 'cut_off', CUT_OFF);
  if (plan.kind === 'broken') return broken(attempt, 'malformed', plan.message);
  if (calls.length > 0 || plan.calls.length > MAX_CALLS)
    return broken(attempt, 'malformed', 'Nothing was run. Send one short plan, by itself.');
  const mend = (call: Call) => {
    const schema = policy.repair ? policy.tool(call.name)?.parameters : undefined;
    return repairArguments(call, schema ? [schema] : []);
  };
  return proposed(attempt, { calls: plan.calls.map(mend), form: 'plan', content: text.shown, thinking, plan: whole });
}

function proposed(attempt: Attempt, proposal: Proposal): Finding {
  const fits = proposal.calls.every(({ call }) => withinDepth(call.arguments, MAX_ARGUMENT_DEPTH));
  return fits ? { kind: 'calls', proposal } : broken(attempt, 'malformed', TOO_DEEP);
}

function broken(attempt: Attempt, reason: Ruling['reason'], message: string): Finding {
  return { kind: 'broken', ruling: { verdict: 'deny', reason, message }, attempt };
}
