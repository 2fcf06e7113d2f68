import type { ApprovalOutcome } from '../admin/shapes.ts';
import { describeDeadline, describeSpends, fateOf, splitArguments } from '../admin/wording.ts';
import type { Approval } from '../approvals/approval.ts';
import type { Json } from '../json/json.ts';

/** A waiting call in full. Every line that holds outside text is indented, so none can pass for a prompt. */
export function describeApproval(approval: Approval): string[] {
  const { id, tool, tenant, verdict, request, reason, rule, effect } = approval;
  const { listed, diff } = splitArguments(approval);
  const field = (label: string, lines: string[]) => lines.map((line, i) => `  ${(i ? '' : label).padEnd(11)}${line}`);
  const optional = (text: string) => (text ? [text] : []);
  return [
    `${id}  ${verdict}  ${tool}  (tenant ${tenant}, ${describeDeadline(approval, Date.now())})`,
    ...field('request', request ? request.split('\n') : []),
    ...field('reason', optional(rule ? `${reason} (${rule})` : reason)),
    ...field('arguments', listed.length > 0 || diff ? listed.flatMap(describeArgument) : ['none']),
    ...field('diff', diff?.map(({ sign, text }) => `${sign} ${text}`) ?? []),
    ...field('effect', effect === null ? [] : [JSON.stringify(effect)]),
    ...field('spends', optional(describeSpends(approval.spends))),
  ];
}

function describeArgument([name, value]: [string, Json]): string[] {
  if (typeof value !== 'string' || !value.includes('\n')) return [`${name}: ${JSON.stringify(value)}`];
  return [`${name}:`, ...value.split('\n').map((line) => `  | ${line}`)];
}

export function describeOutcome(outcome: ApprovalOutcome): string {
  const { id, tool, by } = outcome;
  return `${tool} (${id}) was ${fateOf(outcome)}${by ? ` by ${by}` : ''}.`;
}
