import type { Names } from './names.ts';
import type { Place } from './place.ts';
import type { PlanSettings, Policy } from './policy.ts';
import { readPattern, toList } from './scalars.ts';
import type { PolicyFile } from './shape.ts';
import type { ToolKeys } from './tool-keys.ts';
import { PLAN, partialScope } from './vocabulary.ts';

type Guards = Pick<Policy, 'plans' | 'input' | 'redact' | 'answers'>;

export function readGuards(
  { plans, input, redact, answers }: PolicyFile,
  root: Place,
  names: Names,
  tools: ToolKeys,
): Guards {
  if (input?.tooLong !== undefined && input.maxLength === undefined) {
    root.at('input', 'tooLong').keyProblem('no message is too long without `maxLength`. Add it.');
  }
  return {
    plans: plans && readPlans(plans, root.at('plans'), names),
    input: input && {
      ...input,
      arithmetic: input.arithmetic ?? false,
      rules: (input.rules ?? []).map(({ match, reply }, at) => {
        const place = root.at('input', 'rules', at);
        return { id: place.label, match: readPattern(match, place.at('match')), reply };
      }),
    },
    redact: redact && {
      secrets: redact.secrets ?? true,
      patterns: (redact.patterns ?? []).map((source, at) => readPattern(source, root.at('redact', 'patterns', at))),
    },
    answers: answers && {
      ...answers,
      grounded: answers.grounded ?? [],
      systemPrompt: answers.systemPrompt ?? false,
      claims: (answers.claims ?? []).map(({ match, needs }, at) => {
        const place = root.at('answers', 'claims', at);
        for (const tool of toList(needs)) tools.expect(tool, place.at('needs'));
        return { id: place.label, match: readPattern(match, place.at('match')), needs: toList(needs) };
      }),
    },
  };
}

function readPlans(file: NonNullable<PolicyFile['plans']>, place: Place, names: Names): PlanSettings {
  const path = (key: string, dotted: string) => {
    const keys = dotted.split('.');
    if (keys.some((part) => !/^[^$[\]][^[\]]*$/.test(part)))
      place.at(key).problem('write keys with dots between, such as call.name.');
    return keys;
  };
  const { list, when, answer } = file;
  const plans: PlanSettings = {
    name: path('name', file.name ?? 'toolName'),
    arguments: path('arguments', file.arguments ?? 'arguments'),
    answer,
  };
  if (list !== undefined) plans.list = ['', '.', '$'].includes(list) ? [] : path('list', list);
  if (when !== undefined) {
    const { evaluate } = names.expression<boolean>(when, place.at('when'), { sees: ['plan'], gives: ['bool'] });
    plans.when = (plan) => evaluate(partialScope({}, PLAN, plan));
  }
  if (answer !== undefined && !JSON.stringify(answer).includes('"$message"')) {
    place.at('answer').problem('must hold the string "$message", where the proxy puts its own words.');
  }
  return plans;
}
