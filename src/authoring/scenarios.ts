import { inUnits } from '../budgets/amount.ts';
import type { Message } from '../conversation/conversation.ts';
import { decide } from '../gate/decide.ts';
import type { Decision, Ruling, Situation } from '../gate/decision.ts';
import { isStricter } from '../gate/rules.ts';
import { checkAnswer } from '../guards/answers.ts';
import { screenInput } from '../guards/input.ts';
import { answerOf, readPlan } from '../guards/plans.ts';
import { canonical, type Json } from '../json/json.ts';
import type { Policy } from '../policy/policy.ts';
import { situationOf } from '../recordings/situation.ts';
import type { Expectation, Scenario } from './scenario-file.ts';

/** What the policy said of one call, input or reply. */
type Actual = Expectation & Pick<Ruling, 'cause'>;

export interface Mismatch {
  /** `calls[1] refundOrder`, `input` or `reply`. */
  subject: string;
  expected: Expectation;
  actual: Actual;
}

const PASSES: Actual = { verdict: 'allow' };

/** Where the policy does not do what the scenario expects. What `observe` would only record counts as the verdict. */
export function runScenario(policy: Policy, scenario: Scenario): Mismatch[] {
  const { tenant, model, now, calls = [], input, reply, expect } = scenario;
  const messages = scenario.history.flatMap(messagesOf);
  const situation = situationOf(policy, { messages, tenant, model, now: now ? new Date(now) : undefined });
  const proposed = calls.map(({ call, args, effect }) => ({ name: call, arguments: args, effect }));
  const decisions = decide(situation, proposed);
  const checks: Mismatch[] = calls.map(({ call, expect: expected }, i) => ({
    subject: `calls[${i}] ${call}`,
    expected,
    actual: actualOf(decisions[i] as Decision),
  }));
  if (expect && input !== undefined) {
    checks.push({ subject: 'input', expected: expect, actual: judgeInput(policy, messages, input) });
  }
  if (expect && reply !== undefined) {
    checks.push({ subject: 'reply', expected: expect, actual: judgeReply(situation, textOf(reply)) });
  }
  return checks.filter(({ expected, actual }) => !meets(actual, expected));
}

function textOf(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function messagesOf({ system, user, assistant, call, args = {}, result }: Scenario['history'][number]): Message[] {
  if (system !== undefined) return [{ role: 'system', content: system }];
  if (user !== undefined) return [{ role: 'user', content: user }];
  if (call === undefined) return [{ role: 'assistant', content: textOf(assistant ?? '') }];
  return [
    { role: 'assistant', content: '', tool_calls: [{ function: { name: call, arguments: args } }] },
    { role: 'tool', tool_name: call, content: textOf(result ?? '') },
  ];
}

function actualOf(decision: Decision): Actual {
  const { verdict, reason, rule, message, cause } = decision.observed ?? decision;
  return { verdict, reason, rule, message, cause, spends: inUnits(decision.spends) };
}

function judgeInput(policy: Policy, history: Message[], content: string): Actual {
  const screened = screenInput(policy, [...history, { role: 'user', content }]);
  if (!screened) return PASSES;
  return {
    verdict: screened.refused ? 'deny' : 'answer',
    reason: 'input',
    rule: screened.rule,
    message: screened.reply,
  };
}

function judgeReply(situation: Situation, text: string): Actual {
  const plan = readPlan(situation.policy, text);
  if (plan.kind === 'broken') return { verdict: 'deny', reason: 'malformed', message: plan.message };
  if (plan.kind === 'calls') {
    const decisions = decide(situation, plan.calls);
    return actualOf(decisions.reduce((a, b) => (isStricter(b.observed ?? b, a.observed ?? a) ? b : a)));
  }
  const breach = checkAnswer(situation, answerOf(situation.policy, text));
  return breach ? { verdict: 'deny', reason: 'answer', ...breach } : PASSES;
}

function meets(actual: Actual, { verdict, reason, rule, message, spends }: Expectation): boolean {
  return (
    verdict === actual.verdict &&
    (reason === undefined || reason === actual.reason) &&
    (rule === undefined || rule === actual.rule) &&
    (message === undefined || (actual.message ?? '').includes(message)) &&
    (spends === undefined || canonical(spends) === canonical(actual.spends ?? {}))
  );
}
