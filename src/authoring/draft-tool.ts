import { MAX_UNITS } from '../budgets/amount.ts';
import { decide } from '../gate/decide.ts';
import { canonical } from '../json/json.ts';
import { PolicyError, parsePolicy } from '../policy/load.ts';
import type { Policy } from '../policy/policy.ts';
import { schemaType } from '../policy/value-types.ts';
import { situationOf } from '../recordings/situation.ts';
import { plural } from '../text/plural.ts';
import { clip } from '../text/visible.ts';
import { schemaFor } from './constraints.ts';
import type { Definition } from './definitions.ts';
import { type ToolDraft, toolLines } from './draft-text.ts';
import { isIntact, provenanceTally, type Seen } from './observations.ts';
import { assess, RISKS } from './risk.ts';

const AMOUNT = /^(?:[a-z]+_)?amount(?:_[a-z]+)?$|^[a-z]+Amount$|^amount[A-Z][a-z]+$/;

/** The entry for one tool, from its definitions and its valid calls. Undefined if no key can stand for just this name. */
export function draftTool(name: string, definitions: Definition[], calls: Seen[]): ToolDraft | undefined {
  const assessments = (definitions.length > 0 ? definitions : [{ name, description: '' }]).map(assess);
  const { risk, why } = assessments.reduce((a, b) => (RISKS.indexOf(b.risk) > RISKS.indexOf(a.risk) ? b : a));
  const untrusted = assessments.some((one) => one.untrusted);
  const [summary] = definitions[0]?.description.trim().split('\n', 1) ?? [];
  // In quotes, it cannot pass for our advice or for a directive to an editor.
  const comments = summary ? [`"${clip(summary.trim(), 104)}"`] : [];
  let draft: ToolDraft = { name, comments, risk, why, untrusted, grounded: [], spends: {} };
  if (name.includes('*') || !load(draft)) return undefined;

  const intact = calls.filter(isIntact);
  /** Takes a proposal only if the entry then reads back as meant, and denies none of the calls. */
  const propose = (change: Partial<ToolDraft>, against = intact) => {
    const policy = load({ ...draft, ...change });
    const holds = policy !== undefined && denied(policy, against).length === 0;
    if (holds) draft = { ...draft, ...change };
    return holds;
  };
  if (calls.length > 0) comments.push(`Seen in ${plural(calls.length, 'call')}.`);

  const schema = schemaFor(definitions);
  if (typeof schema === 'string') comments.push(`No schema is registered: ${schema}.`);
  else if (!propose({ parameters: schema })) {
    comments.push('No schema is registered: its own does not fit a call that was seen, or cannot be written here.');
  }

  for (const [path, { given, found }] of provenanceTally(calls)) {
    if (found === given) propose({ grounded: [...draft.grounded, path] }, []);
    else if (found > 0) comments.push(`Not grounded: ${path} had a source in ${found} of ${given} calls.`);
  }

  if (risk === 'read') return draft;
  draft.spends = { changes: 1 };
  const amount = amountArgument(draft, calls);
  if (amount) propose({ spends: { changes: 1, [`${name}_${amount}`]: `args.${amount}` } });
  return draft;
}

/** The calls that `policy` denies. The journal has no prompts, so grounding is taken from what it says of them. */
export function denied(policy: Policy, calls: readonly Seen[]): Seen[] {
  const situation = situationOf(policy, { messages: [] });
  const memory = { ...situation.memory, isGrounded: () => true };
  return calls.filter(({ tool: name, arguments: args }) => {
    return decide({ ...situation, memory }, [{ name, arguments: args }])[0]?.verdict === 'deny';
  });
}

/** A required number that is named like an amount, and could have been spent in every call. */
function amountArgument({ name, parameters }: ToolDraft, calls: Seen[]): string | undefined {
  if (!parameters || calls.length === 0 || !/^[A-Za-z]\w{0,30}$/.test(name)) return undefined;
  const args = schemaType({ source: parameters });
  return args.names?.find((key) => {
    const field = AMOUNT.test(key) && key.length <= 20 ? args.field?.(key) : undefined;
    const amounts =
      field?.type.kind === 'number' && !field.optional ? calls.map((call) => call.arguments[key]) : [null];
    return amounts.every((amount) => typeof amount === 'number' && amount >= 0 && amount < MAX_UNITS / calls.length);
  });
}

function load(draft: ToolDraft): Policy | undefined {
  try {
    const policy = parsePolicy(['tools:', ...toolLines(draft)].join('\n'), { env: {} });
    const entry = policy.tool(draft.name);
    const same = canonical(entry?.parameters?.source ?? null) === canonical(draft.parameters ?? null);
    return entry && same ? policy : undefined;
  } catch (error) {
    if (error instanceof PolicyError) return undefined;
    throw error;
  }
}
