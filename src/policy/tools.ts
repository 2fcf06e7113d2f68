import { toAmount } from '../budgets/amount.ts';
import type { Schema } from '../schemas/schema.ts';
import { readArgument, readGrounded, readPaths } from './arguments.ts';
import { BUILT_IN_UNITS } from './budgets.ts';
import type { Type } from './cel/term.ts';
import { ExpressionError } from './expression.ts';
import { CALL_FACTS, type Names } from './names.ts';
import type { Place } from './place.ts';
import type { ToolPolicy } from './policy.ts';
import { type CompiledRule, readRules } from './rules.ts';
import { readDuration, readUrl } from './scalars.ts';
import type { ToolFile } from './shape.ts';
import { isBounded } from './value-types.ts';
import { partialScope, RESULT_TEXT } from './vocabulary.ts';

export interface ToolContext {
  key: string;
  parameters: Schema | undefined;
  args: Type;
  names: Names;
}

export function readTool(file: ToolFile, place: Place, { key, parameters, args, names }: ToolContext): ToolPolicy {
  names.checkLets();
  const preview = readPreview(file.preview, args, place.at('preview'));
  const sees = preview?.kind === 'url' ? [...CALL_FACTS, 'effect'] : CALL_FACTS;
  const { rules, present } = readRules(file.rules ?? [], place.at('rules'), { names, sees });
  const spends = Object.entries(file.spends ?? {}).map(([unit, source]) => {
    const at = place.at('spends', unit);
    if (BUILT_IN_UNITS.includes(unit))
      at.keyProblem('the proxy counts this built-in unit itself. Choose another name.');
    const amount = names.expression<number>(source, at, { sees, gives: ['number'], present });
    const { constant } = amount.term;
    if (typeof constant === 'number' && toAmount(constant) === undefined)
      at.problem('a spend cannot be negative or this large.');
    return [unit, amount] as const;
  });
  const tool: ToolPolicy = {
    key,
    risk: file.risk,
    parameters,
    untrusted: file.untrusted ?? false,
    repeats: file.repeats,
    preview,
    rules,
    blocked: rules.some(
      (rule) => rule.verdict === 'deny' && rule.mode !== 'observe' && rule.condition.term.constant === true,
    ),
    spends: new Map(spends),
    grounded: readGrounded(file.grounded, args, place.at('grounded')),
    paths: readPaths(file.paths, args, place.at('paths')),
  };
  if (file.release !== undefined) tool.releases = readRelease(file.release, names, place.at('release'));
  if (file.deliver !== undefined) {
    const at = place.at('deliver');
    const { url, timeout = '10s' } = typeof file.deliver === 'string' ? { url: file.deliver } : file.deliver;
    tool.deliver = { url: readUrl(url, at), timeout: readDuration(timeout, at.at('timeout')) };
    if (!file.rules?.some((rule) => rule.hold !== undefined))
      at.problem('only held calls are delivered. Add a hold rule.');
  }
  if (preview?.kind === 'none' && !hasBound(tool, rules)) {
    const remedy = 'Add a spend, a rule that reads `args`, or a schema with `maximum` or `maxItems`.';
    place.at('preview').problem(`a tool with no preview needs a static bound. ${remedy}`);
  }
  return tool;
}

function hasBound({ risk, spends, parameters }: ToolPolicy, rules: CompiledRule[]): boolean {
  const bounds = ({ verdict, condition, mode }: CompiledRule) =>
    mode !== 'observe' &&
    (verdict === 'allow' || verdict === 'hold'
      ? risk === 'irreversible' && condition.reads.has('args')
      : condition.reads.has('args') || condition.term.constant === true);
  return spends.size > 0 || rules.some(bounds) || (parameters !== undefined && isBounded(parameters));
}

function readPreview(file: ToolFile['preview'], args: Type, place: Place): ToolPolicy['preview'] {
  if (file === undefined) return undefined;
  if (file === 'none') return { kind: 'none' };
  if (typeof file === 'string') return { kind: 'url', url: readUrl(file, place, '`none` or '), timeout: 2000 };
  const { url, diff, timeout } = file;
  if (url !== undefined && !diff) {
    return {
      kind: 'url',
      url: readUrl(url, place.at('url')),
      timeout: readDuration(timeout ?? '2s', place.at('timeout')),
    };
  }
  if (!diff || url !== undefined || timeout !== undefined) {
    place.problem('give either `url`, with an optional `timeout`, or `diff`.');
    return undefined;
  }
  const [before, after] = Array.isArray(diff) ? diff : [diff.old, diff.new];
  for (const name of [before, after]) readArgument(name, args, place.at('diff'));
  return { kind: 'diff', old: before, new: after };
}

function readRelease(source: string | number | boolean, names: Names, place: Place): ToolPolicy['releases'] {
  const sees = ['text', 'result', 'args', 'tool', 'tenant', 'vars'];
  const proof = names.expression<boolean>(source, place, { sees, gives: ['bool'] });
  return (call, text, { name, vars }) => {
    try {
      return proof.evaluate(
        partialScope({ tool: call.name, args: call.arguments, tenant: name, vars }, RESULT_TEXT, text),
      );
    } catch (error) {
      if (error instanceof ExpressionError) return false;
      throw error;
    }
  };
}
