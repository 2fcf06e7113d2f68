import { type Amount, type Spends, toAmount } from '../budgets/amount.ts';
import { ExpressionError, type Scope } from '../policy/expression.ts';
import type { ToolPolicy } from '../policy/policy.ts';
import type { Ruling } from './decision.ts';

export const NO_SPENDS: Spends = new Map();

/** The spends that can be worked out, and a refusal if some cannot. */
export function computeSpends(tool: ToolPolicy, scope: Scope): { spends: Spends; refusal?: Ruling } {
  if (tool.spends.size === 0) return { spends: NO_SPENDS };
  const spends = new Map<string, Amount>();
  let refusal: Ruling | undefined;
  const refuse = (unit: string, problem: string, cause: string) => {
    const message = `The amount of ${unit} for this call ${problem}. Correct the arguments and call the tool again.`;
    refusal ??= { verdict: 'deny', reason: 'spend', message, rule: `tools.${tool.key}.spends.${unit}`, cause };
  };
  for (const [unit, expression] of tool.spends) {
    try {
      const units = expression.evaluate(scope);
      const amount = toAmount(units);
      const problem = units < 0 ? 'is negative' : units > 0 ? 'is too large' : 'is not a number';
      if (amount === undefined) refuse(unit, problem, `the amount ${problem}`);
      else spends.set(unit, amount);
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      refuse(unit, 'is missing or not a number', error.message);
    }
  }
  return { spends, refusal };
}
