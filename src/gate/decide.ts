import type { Spends } from '../budgets/amount.ts';
import type { Call } from '../conversation/conversation.ts';
import { callKey } from '../conversation/history.ts';
import { createScope, type Scope } from '../policy/expression.ts';
import type { ToolPolicy } from '../policy/policy.ts';
import { matchesGlob } from '../text/glob.ts';
import type { Decision, ProposedCall, Ruling, Situation } from './decision.ts';
import { checkEligibility } from './eligibility.ts';
import { checkGrounding } from './grounding.ts';
import { checkPaths } from './paths.ts';
import { ALLOWED, isStricter, matchRules, stricter, strictestMatch, weigh } from './rules.ts';
import { Sources } from './sources.ts';
import { computeSpends, NO_SPENDS } from './spends.ts';

const UNLISTED_ASKS: Ruling = {
  verdict: 'ask',
  reason: 'unlisted',
  message: 'The policy does not list this tool, so it needs approval.',
};
const NO_EFFECT: Ruling = {
  verdict: 'deny',
  reason: 'preview',
  message: 'What this call would do could not be checked. Tell the user that it cannot be done now.',
};

/** What the calls of a reply so far would add to the session. Refused ones add nothing. */
interface Progress {
  position: number;
  earlier: Call[];
  /** How many of `earlier` there are for each `callKey`. */
  counts: Map<string, number>;
  tainted: boolean;
  sources?: Sources;
}

/**
 * One decision for each call of a reply. Each is judged as if the earlier ones had been dispatched, so that a reply
 * with two calls gets no further than two replies would.
 */
export function decide(situation: Situation, calls: readonly ProposedCall[]): Decision[] {
  const progress = start(situation);
  return calls.map((call) => {
    const tool = situation.policy.tool(call.name);
    const decision = decideCall(situation, progress, call, tool);
    if (++progress.position < calls.length && decision.verdict !== 'deny') {
      const key = callKey(call);
      progress.earlier.push({ name: call.name, arguments: call.arguments });
      progress.counts.set(key, (progress.counts.get(key) ?? 0) + 1);
      progress.tainted ||= tool?.untrusted === true;
    }
    return decision;
  });
}

/** Whether the call's preview should be fetched: its tool has one, and nothing refuses the call without it. */
export function wantsPreview(situation: Situation, call: Call): boolean {
  const tool = situation.policy.tool(call.name);
  return tool?.preview?.kind === 'url' && screen(situation, start(situation), call, tool).ruling?.verdict !== 'deny';
}

/** What the call spends, whatever its verdict. Empty if that cannot be worked out. */
export function spendsOf(situation: Situation, call: ProposedCall): Spends {
  const tool = situation.policy.tool(call.name);
  const computed = tool && computeSpends(tool, scopeOf(situation, start(situation), call));
  return computed && !computed.refusal ? computed.spends : NO_SPENDS;
}

function start({ memory }: Situation): Progress {
  return { position: 0, earlier: [], counts: new Map(), tainted: memory.tainted };
}

function decideCall(
  situation: Situation,
  progress: Progress,
  call: ProposedCall,
  tool: ToolPolicy | undefined,
): Decision {
  const { mode } = situation.tenant;
  const screened = screen(situation, progress, call, tool);
  const unpreviewed = tool?.preview?.kind === 'url' && call.effect === undefined;
  const early = unpreviewed ? stricter(screened.ruling, NO_EFFECT) : screened.ruling;
  const conclude = (inForce: Ruling, ifEnforced: Ruling, spends: Spends): Decision => {
    const decision: Decision = {
      call,
      spends: inForce.verdict === 'deny' ? NO_SPENDS : spends,
      grounded: screened.grounded,
      ...inForce,
    };
    if (isStricter(ifEnforced, inForce)) decision.observed = ifEnforced;
    return decision;
  };
  if (!tool || (early?.verdict === 'deny' && mode === 'enforce')) {
    const ruling = early ?? ALLOWED;
    return conclude(mode === 'enforce' ? ruling : ALLOWED, ruling, NO_SPENDS);
  }

  const scope = scopeOf(situation, progress, call);
  const matches = matchRules(tool, scope);
  const { spends, refusal } = computeSpends(tool, scope);
  const rule = (counted: typeof matches) => {
    const ruling = stricter(early, weigh(tool, counted, progress.tainted));
    return refusal ? stricter(ruling, refusal) : ruling;
  };
  const enforced = matches.filter((match) => (match.rule.mode ?? mode) === 'enforce');
  const inForce = mode === 'enforce' ? rule(enforced) : (strictestMatch(enforced) ?? ALLOWED);
  return conclude(inForce, rule(matches), spends);
}

/** The checks that come before the rules, and need no effect. */
function screen(
  situation: Situation,
  progress: Progress,
  call: Call,
  tool: ToolPolicy | undefined,
): { ruling: Ruling | undefined; grounded: string[] } {
  const schemas = [situation.offered?.schema(call.name), tool?.parameters].filter((schema) => schema !== undefined);
  let ruling = checkEligibility(situation, call, progress.position);
  for (const schema of schemas) {
    const message = ruling ? undefined : schema.check(call.arguments);
    if (message !== undefined) ruling = { verdict: 'deny', reason: 'schema', message };
  }
  ruling ??= checkRepeats(situation, progress, call, tool);
  if (ruling) return { ruling, grounded: [] };
  if (!tool) return { ruling: situation.policy.unlisted === 'ask' ? UNLISTED_ASKS : undefined, grounded: [] };

  const { found, refusal } = checkGrounding(tool.grounded, call.arguments, schemas, (value) => {
    progress.sources ??= new Sources(situation);
    return situation.memory.isGrounded(value) || progress.sources.has(value);
  });
  return { ruling: refusal ?? checkPaths(tool.paths, call.arguments), grounded: found };
}

function checkRepeats(
  situation: Situation,
  { counts }: Progress,
  call: Call,
  tool: ToolPolicy | undefined,
): Ruling | undefined {
  const inReply = counts.size > 0 ? (counts.get(callKey(call)) ?? 0) : 0;
  if (situation.memory.streak(call) + inReply < (tool?.repeats ?? situation.policy.limits.repeats)) return undefined;
  const message =
    inReply > 0
      ? 'Your reply has this same call more than once. Send it only once.'
      : 'You have already made this exact call, and the result will not change. Use the result you have, try something different, or answer the user.';
  return { verdict: 'deny', reason: 'repeat', message };
}

function scopeOf({ tenant, model, now, memory }: Situation, { earlier, tainted }: Progress, call: ProposedCall): Scope {
  return createScope({
    tool: call.name,
    args: call.arguments,
    effect: call.effect,
    tenant: tenant.name,
    vars: tenant.vars,
    model,
    now,
    tainted,
    calls: (glob) => [...memory.calls, ...earlier].filter(({ name }) => matchesGlob(glob, name)),
  });
}
