import type { z } from 'zod';
import { isObject } from '../json/json.ts';
import { listed } from '../schemas/problem.ts';
import type { Place } from './place.ts';
import { CURRENCY, SEPARATOR, suggest } from './problems.ts';

type Issue = z.core.$ZodIssue;

const WANTED: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  tuple: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** Reports zod's issues in words for the file's author. Values are never quoted, since one may be a key. */
export function reportIssues(issues: readonly Issue[], parent: Place): void {
  for (const issue of issues) {
    const place = parent.at(...issue.path);
    if (issue.code === 'unrecognized_keys') {
      for (const key of issue.keys) place.at(key).keyProblem(`unknown key. ${suggest(key, issue.message.split(','))}`);
    } else if (issue.code === 'invalid_union') {
      // The alternative of the right kind has the useful complaints.
      const meant = issue.errors.find((errors) => !errors.some((error) => error.path.length === 0 && wanted(error)[0]));
      if (meant) reportIssues(meant, place);
      else place.problem(mismatch(issue, place));
    } else if (issue.code === 'too_small') {
      place.problem(/number|int/.test(issue.origin) ? `must be at least ${issue.minimum}.` : 'is empty or too short.');
    } else if (issue.code === 'too_big') {
      place.problem(`must be at most ${issue.maximum}${issue.origin === 'array' ? ' items' : ''}.`);
    } else place.problem(mismatch(issue, place));
  }
}

function wanted(issue: Issue): string[] {
  if (issue.code === 'invalid_type') return [WANTED[issue.expected] ?? issue.expected];
  if (issue.code === 'invalid_value') return issue.values.map(String);
  if (issue.code !== 'invalid_union') return [];
  const alternatives = issue.errors.map((errors) => errors.filter(({ path }) => path.length === 0).flatMap(wanted));
  return alternatives.some((kinds) => kinds.length === 0) ? [] : alternatives.flat();
}

function mismatch(issue: Issue, { entry }: Place): string {
  const choices = [...new Set(wanted(issue))];
  const expected = listed(choices, 'or');
  if (!entry) return `is missing. Add it: ${expected}.`;
  const { value } = entry;
  if (value === null) return `has no value, but needs ${expected}. Text that starts with # needs quotes.`;
  if (typeof value === 'string') {
    if (issue.code === 'invalid_value') return `is not a known value. ${suggest(value, choices)}`;
    if (expected.includes('number')) {
      if (/[$€£¥] ?\d|\d ?[$€£¥]/.test(value)) return CURRENCY;
      if (/^\d+([,_ ']\d{3})+(\.\d+)?$/.test(value)) return SEPARATOR;
      if (/^[\d.]+,\d+$/.test(value)) return 'a number takes a decimal point, not a comma. Write 10.5.';
      return `must be ${expected}, in plain digits with no quotes or unit.`;
    }
    if (expected === 'a list') return 'must be a list. Put the value in [ ].';
  }
  const found = Array.isArray(value) ? 'a list' : isObject(value) ? 'a mapping' : WANTED[typeof value];
  return `must be ${expected}, not ${found}.${choices.includes('text') ? ' If it is text, put it in quotes.' : ''}`;
}
