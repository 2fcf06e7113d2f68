import { parseDuration } from '../text/duration.ts';
import { Duration, Fault, type Value } from './cel/values.ts';
import type { Expression } from './expression.ts';
import type { Compiled, Names, Site } from './names.ts';
import type { Place } from './place.ts';
import type { Rule } from './policy.ts';
import { MAX_SPAN, readDuration } from './scalars.ts';
import type { RuleFile } from './shape.ts';

const VERDICTS = ['deny', 'ask', 'confirm', 'hold', 'allow'] as const;

export type CompiledRule = Rule & { condition: Compiled };

/** `present` holds the arguments without which an enforced `deny` matches, so that nothing after it needs a guard. */
export function readRules(
  files: RuleFile[],
  parent: Place,
  { names, sees }: { names: Names; sees: string[] },
): { rules: CompiledRule[]; present: string[] } {
  const present: string[] = [];
  const rules = files.flatMap((file, index): CompiledRule[] => {
    const place = parent.at(index);
    const [verdict, second] = VERDICTS.filter((name) => file[name] !== undefined);
    if (!verdict || second) {
      place.problem(
        `a rule has exactly one of ${VERDICTS.join(', ')}. Start each rule, and no other line, with a dash.`,
      );
      return [];
    }
    const condition = names.expression<boolean>(file[verdict] ?? false, place.at(verdict), {
      sees,
      gives: ['bool'],
      present,
    });
    if (verdict === 'deny' && file.mode !== 'observe') present.push(...(condition.term.ifFalse ?? []));
    const { reason, mode, evenIfTainted = false } = file;
    const rule: CompiledRule = { id: place.label, verdict, condition, reason, evenIfTainted, mode };
    if (file.for === undefined) {
      if (verdict === 'hold') place.problem('a hold needs its recall window. Add one, such as for: 20s.');
    } else if (verdict === 'hold') {
      const site = { sees, present: [...present, ...(condition.term.ifTrue ?? [])] };
      rule.for = readWindow(file.for, place.at('for'), names, site);
    } else place.at('for').keyProblem('only a hold has a recall window. Remove it, or make the rule a hold.');
    return [rule];
  });
  return { rules, present };
}

function readWindow(
  source: string | number,
  place: Place,
  names: Names,
  site: Omit<Site<number>, 'gives'>,
): Expression<number> {
  if (typeof source === 'number' || /^\d[\w. ]*$/.test(source)) {
    const duration = readDuration(source, place, { most: MAX_SPAN });
    return { evaluate: () => duration };
  }
  return names.expression(source, place, { ...site, gives: ['string', 'duration'], convert: toWindow });
}

function toWindow(value: Value): number {
  const duration = value instanceof Duration ? value.milliseconds : parseDuration(String(value));
  if (duration !== undefined && duration > 0 && duration <= MAX_SPAN) return duration;
  throw new Fault('it must give a duration above zero, such as "20s"');
}
