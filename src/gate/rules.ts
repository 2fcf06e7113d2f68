import { ExpressionError, type Scope } from '../policy/expression.ts';
import type { Rule, ToolPolicy, Verdict } from '../policy/policy.ts';
import type { Ruling } from './decision.ts';

const RANK: Record<Verdict, number> = { allow: 0, hold: 1, confirm: 2, ask: 3, deny: 4 };

export const ALLOWED: Ruling = { verdict: 'allow', reason: 'risk', message: '' };
const RISKY: Ruling = { verdict: 'ask', reason: 'risk', message: 'This cannot be undone, so it needs approval.' };
const TAINTED: Ruling = {
  verdict: 'ask',
  reason: 'tainted',
  message: 'This cannot be undone, and the model has read untrusted content, so it needs approval.',
};

const UNEXPLAINED: Record<Verdict, string> = {
  allow: '',
  hold: 'The policy delays this call, so that it can be recalled.',
  confirm: 'The policy requires the user to confirm this call.',
  ask: 'The policy requires approval for this call.',
  deny: 'The policy does not allow this call. Do not send it again. Do something else, or tell the user that it is not allowed.',
};
const BLOCKED = 'This tool is blocked. Do not call it again. Tell the user that you cannot do this.';
const UNCHECKED =
  'A rule could not check this call, because something that it needs is missing. Check the arguments. If the call depends on a lookup, make only the lookup now and wait for its result.';

/** A rule that matched or failed. */
export interface Match {
  rule: Rule;
  ruling: Ruling;
}

export function isStricter(a: Ruling, b: Ruling): boolean {
  if (a.verdict !== b.verdict) return RANK[a.verdict] > RANK[b.verdict];
  return (a.holdFor ?? 0) > (b.holdFor ?? 0);
}

/** The stricter of two rulings; the first if they are equal. */
export function stricter(first: Ruling | undefined, second: Ruling): Ruling {
  return first && !isStricter(second, first) ? first : second;
}

/** Evaluates every rule of the tool. One that fails counts as a `deny`. */
export function matchRules(tool: ToolPolicy, scope: Scope): Match[] {
  const matches: Match[] = [];
  const failures: Match[] = [];
  for (const rule of tool.rules) {
    try {
      if (!rule.condition.evaluate(scope)) continue;
      const message = rule.reason ?? (rule.verdict === 'deny' && tool.blocked ? BLOCKED : UNEXPLAINED[rule.verdict]);
      const ruling: Ruling = { verdict: rule.verdict, reason: 'rule', message, rule: rule.id };
      if (rule.for) ruling.holdFor = rule.for.evaluate(scope);
      matches.push({ rule, ruling });
    } catch (error) {
      if (!(error instanceof ExpressionError)) throw error;
      const message = rule.verdict === 'deny' && rule.reason ? `${UNCHECKED} The rule is: ${rule.reason}` : UNCHECKED;
      failures.push({
        rule,
        ruling: { verdict: 'deny', reason: 'rule_error', message, rule: rule.id, cause: error.message },
      });
    }
  }
  // A `deny` that matched comes first, since it says more than one that failed.
  return [...matches, ...failures];
}

export function strictestMatch(matches: readonly Match[]): Ruling | undefined {
  return matches.reduce<Ruling | undefined>((strictest, { ruling }) => stricter(strictest, ruling), undefined);
}

/** The strictest match, or else the tool's risk; and at least `ask` for what cannot be undone in a tainted session. */
export function weigh(tool: ToolPolicy, matches: readonly Match[], tainted: boolean): Ruling {
  const irreversible = tool.risk === 'irreversible';
  const ruling = strictestMatch(matches) ?? (irreversible ? RISKY : ALLOWED);
  if (!tainted || !irreversible) return ruling;
  const exempt = matches.some(({ rule }) => rule.evenIfTainted && rule.verdict === ruling.verdict);
  return exempt ? ruling : stricter(ruling, TAINTED);
}
