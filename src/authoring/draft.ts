import { parsePolicy } from '../policy/load.ts';
import { groupBy } from '../text/group-by.ts';
import { plural } from '../text/plural.ts';
import { clip } from '../text/visible.ts';
import type { Definition } from './definitions.ts';
import { type BudgetDraft, budgetLines, comment, indent, type ToolDraft, toolLines } from './draft-text.ts';
import { denied, draftTool } from './draft-tool.ts';
import { dailyLimit, isIntact, isValid, type Limit, runLimit, type Seen, spanOf } from './observations.ts';

/** What a policy is drafted from. */
export interface Evidence {
  /** Such as "the traffic that the proxy has seen". */
  source: string;
  definitions: Definition[];
  /** The calls that were dispatched. */
  calls: Seen[];
  /** What the reader must know before they use the draft. */
  warnings: string[];
}

export interface Draft {
  text: string;
  tools: ToolDraft[];
  budgets: BudgetDraft[];
  /** The valid calls that it was drawn from, and how many of them the journal holds whole, so that they were tried. */
  calls: number;
  verified: number;
  warnings: string[];
}

const ADVICE = [
  'Every risk below is a guess from a name: check each one. `read` and `reversible` tools run by themselves, and an',
  "`irreversible` one waits for a person's approval. To let its ordinary calls run, give it a rule:",
  '    rules: [{ allow: args.amount <= 50 }]',
  'To try the policy without blocking anything, set `mode: observe`.',
];
const MORE_BUDGETS = [
  'daily-tokens: { unit: tokens, per: tenant, limit: 2000000, window: day }',
  'request-rate: { unit: requests, per: tenant, limit: 120, window: 1m }',
];

/** Drafts a policy, and proves that it loads and denies none of the valid calls. */
export function draftPolicy(evidence: Evidence, onProgress?: (done: number, total: number) => void): Draft {
  const calls = evidence.calls.filter(isValid);
  const definitionsOf = groupBy(evidence.definitions, ({ name }) => name);
  const callsOf = groupBy(calls, ({ tool }) => tool);
  const names = [...new Set([...definitionsOf.keys(), ...callsOf.keys()])].sort();
  const drafts = names.map((name, done) => {
    onProgress?.(done, names.length);
    return draftTool(name, definitionsOf.get(name) ?? [], callsOf.get(name) ?? []);
  });
  const tools = drafts.filter((tool) => tool !== undefined);
  const unlisted = names.filter((_, i) => !drafts[i]).map((name) => JSON.stringify(clip(name, 40)));
  const warnings = [...evidence.warnings];
  if (unlisted.length > 0) {
    warnings.push(`Unlisted tools ask, because no key under \`tools\` can stand for just ${unlisted.join(', ')}.`);
  }
  const budgets = calls.length > 0 ? draftBudgets(tools, calls) : [];
  // With no budget, a unit would be one more thing to read.
  if (budgets.length === 0) for (const tool of tools) tool.spends = {};

  const { from, to } = spanOf(calls);
  const minute = (time: string) => time.slice(0, 16).replace('T', ' ');
  const span =
    calls.length > 0 ? [`It rests on ${plural(calls.length, 'call')}, from ${minute(from)} to ${minute(to)} UTC.`] : [];
  const text = [
    ...[`A draft by \`tollcall init\`, from ${evidence.source}.`, ...span, ...warnings, ''].map(comment),
    ...ADVICE.map((line) => `# ${line}`),
    '',
    'mode: enforce',
    `unlisted: ${unlisted.length > 0 ? 'ask' : 'deny'}`,
    '',
    'tools:',
    ...tools.flatMap((tool) => [...toolLines(tool), '']),
    'budgets:',
    ...budgets.flatMap(budgetLines),
    ...indent(
      [
        budgets.length > 0 ? 'Others that you may want:' : 'No calls were seen. Some that you may want:',
        ...MORE_BUDGETS,
      ].map(comment),
    ),
    '',
  ].join('\n');

  const intact = calls.filter(isIntact);
  const [refused] = denied(parsePolicy(text, { file: 'the draft', env: {} }), intact);
  if (refused) throw new Error(`the draft would deny a call of ${refused.tool} that it was drawn from. This is a bug`);
  return { text, tools, budgets, calls: calls.length, verified: intact.length, warnings };
}

function draftBudgets(tools: ToolDraft[], calls: Seen[]): BudgetDraft[] {
  const changing = new Set(tools.filter(({ spends }) => spends.changes).map(({ name }) => name));
  const changes = ({ tool }: Seen) => changing.has(tool);
  const seen = (peak: number) => Number(peak.toFixed(6));
  const perRun = (unit: string, { limit, peak }: Limit, note = ''): BudgetDraft => ({
    name: `run-${unit}`,
    comment: `${note}The most seen in one run: ${seen(peak)}.`,
    budget: { unit, per: 'run', limit },
  });
  const perDay = (unit: string, { limit, peak }: Limit): BudgetDraft => ({
    name: `daily-${unit}`,
    comment: `The most seen from one tenant in a day: ${seen(peak)}.`,
    budget: { unit, per: 'tenant', limit, window: 'day' },
  });
  const budgets = [
    perRun(
      'calls',
      runLimit(calls, () => true, 30),
    ),
  ];
  if (changing.size > 0) {
    budgets.push(
      perRun('changes', runLimit(calls, changes, 10), 'A change is a call of any tool that is not `read`. '),
      perDay(
        'changes',
        dailyLimit(calls, (call) => (changes(call) ? 1 : 0), 100),
      ),
    );
  }
  for (const { name, spends } of tools) {
    for (const [unit, expression] of Object.entries(spends)) {
      if (typeof expression !== 'string') continue;
      const argument = expression.replace('args.', '');
      const amountOf = (call: Seen) => (call.tool === name ? Number(call.arguments[argument]) : 0);
      budgets.push(perDay(unit, dailyLimit(calls, amountOf, 100)));
    }
  }
  return budgets;
}
