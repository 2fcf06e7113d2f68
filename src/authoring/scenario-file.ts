import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isMap, isNode, isScalar, LineCounter, parseDocument } from 'yaml';
import { z } from 'zod';
import { spellPath } from '../schemas/problem.ts';

const verdict = z.enum(['allow', 'hold', 'confirm', 'ask', 'deny', 'answer']);
const args = z.record(z.string(), z.json()).default({});

/** A bare verdict is short for `{ verdict }`. */
const expectation = z.preprocess(
  (value) => (typeof value === 'string' ? { verdict: value } : value),
  z.strictObject({
    verdict,
    reason: z.string().optional(),
    rule: z.string().optional(),
    message: z.string().optional(),
    spends: z.record(z.string(), z.number()).optional(),
  }),
);

const event = z
  .strictObject({
    system: z.string().optional(),
    user: z.string().optional(),
    assistant: z.json().optional(),
    call: z.string().optional(),
    args: args.unwrap().optional(),
    result: z.json().optional(),
  })
  .refine((step) => given(step.system, step.user, step.assistant, step.call) === 1, {
    error: 'needs exactly one of system, user, assistant and call',
  })
  .refine((step) => step.call !== undefined || given(step.args, step.result) === 0, {
    error: 'args and result belong to a call',
  });

const scenario = z
  .strictObject({
    name: z.string().min(1),
    tenant: z.string().optional(),
    model: z.string().optional(),
    now: z.iso.datetime({ offset: true, error: 'must be a time such as 2025-03-12T10:00:00Z' }).optional(),
    // Lists may nest, so that an alias can stand for several steps.
    history: z.preprocess((steps) => (Array.isArray(steps) ? steps.flat() : steps), z.array(event)).default([]),
    calls: z
      .array(z.strictObject({ call: z.string(), args, effect: z.json().optional(), expect: expectation }))
      .min(1)
      .optional(),
    input: z.string().optional(),
    reply: z.json().optional(),
    expect: expectation.optional(),
  })
  .refine((it) => given(it.calls, it.input, it.reply) === 1, { error: 'needs exactly one of calls, input and reply' })
  .refine((it) => given(it.calls, it.expect) === 1, { error: 'expect goes on each call, or beside input or reply' });

const file = z.strictObject({ policy: z.string().optional(), scenarios: z.array(scenario).min(1) });

export type Expectation = z.infer<typeof expectation>;
export type Scenario = z.infer<typeof scenario> & { line: number };

export interface ScenarioFile {
  /** The path of the policy that the file names. */
  policy: string | undefined;
  scenarios: Scenario[];
}

function given(...values: unknown[]): number {
  return values.filter((value) => value !== undefined).length;
}

/** Throws if anything in the file is unknown or missing, with one `file:line: problem` for each mistake. */
export function readScenarioFile(path: string): ScenarioFile {
  const lineCounter = new LineCounter();
  const document = parseDocument(readFileSync(path, 'utf8'), { lineCounter, prettyErrors: false });
  const [syntax] = document.errors;
  if (syntax) throw new Error(`${path}:${lineCounter.linePos(syntax.pos[0]).line}: ${syntax.message}`);

  /** The line of the key or item at `place`, or of the nearest one above it that exists. */
  const lineOf = (place: PropertyKey[]): number => {
    if (place.length === 0) return 1;
    const parent = document.getIn(place.slice(0, -1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === place.at(-1))?.key
      : document.getIn(place, true);
    return isNode(node) && node.range ? lineCounter.linePos(node.range[0]).line : lineOf(place.slice(0, -1));
  };

  let content: unknown;
  try {
    content = document.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    throw new Error(`${path}: ${(error as Error).message}`);
  }
  const parsed = file.safeParse(content, { error: (issue) => (issue.input === undefined ? 'is missing' : undefined) });
  if (!parsed.success) {
    const problems = parsed.error.issues.map((issue) => {
      const line = lineOf(issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path);
      return `${path}:${line}: ${spellPath(issue.path as (string | number)[]) || 'the file'}: ${issue.message}`;
    });
    throw new Error(problems.join('\n'));
  }
  const { policy, scenarios } = parsed.data;
  return {
    policy: policy && resolve(dirname(path), policy),
    scenarios: scenarios.map((one, i) => ({ ...one, line: lineOf(['scenarios', i]) })),
  };
}
