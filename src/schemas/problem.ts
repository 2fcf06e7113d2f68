import type { Json } from '../json/json.ts';
import { clip } from '../text/visible.ts';

export type Path = readonly (string | number)[];

/** One way in which a value breaks its schema. */
export interface Problem {
  path: Path;
  /** Completes a sentence that starts with the value's name. */
  says: string;
  /** Set where the value is simply none of these types or values, so that alternatives can be merged. */
  expected?: { kind: 'type' | 'value'; words: string[] };
}

/** More would only bury the first ones. */
export const MAX_PROBLEMS = 5;

export function shown(value: Json, length = 60): string {
  return clip(JSON.stringify(typeof value === 'string' ? value.slice(0, length) : value), length);
}

/** `a, b or c`, cut short after about `length` characters. */
export function listed(words: readonly string[], conjunction: string, length = 600): string {
  let room = length;
  const cut = words.findIndex((word, index) => {
    room -= word.length + 2;
    return index > 0 && room < 0;
  });
  const parts = cut < 0 ? words : [...words.slice(0, cut), `${words.length - cut} more`];
  return parts.length < 2 ? parts.join('') : `${parts.slice(0, -1).join(', ')} ${conjunction} ${parts.at(-1)}`;
}

export function mismatch(value: Json, kind: 'type' | 'value', words: string[]): Problem {
  return { path: [], says: `must be ${listed(words, 'or')}, not ${shown(value)}`, expected: { kind, words } };
}

/** `items[0].id` */
export function spellPath(path: Path): string {
  return path.map((step, i) => (typeof step === 'number' ? `[${step}]` : `${i ? '.' : ''}${step}`)).join('');
}

/** The problem as a sentence, such as `"items[0].count" must be at least 1, not 0.` */
export function sentence({ path, says }: Problem): string {
  return `${path.length === 0 ? 'The arguments' : shown(spellPath(path), 120)} ${says}.`;
}

/** What to say of a value that fits none of several alternatives, given the problems of each. */
export function noAlternative(value: Json, branches: readonly (readonly Problem[])[]): readonly Problem[] {
  const outright = (problems: readonly Problem[]) =>
    problems[0]?.path.length === 0 ? problems[0].expected : undefined;
  if (branches.every(outright)) {
    const expected = branches.flatMap((problems) => outright(problems) ?? []);
    const kind = expected.every((each) => each.kind === 'type') ? 'type' : 'value';
    return [mismatch(value, kind, [...new Set(expected.flatMap((each) => each.words))])];
  }
  // An alternative of another type, or whose tag has another value, is not the one that was meant.
  const rightType = branches.filter((problems) => outright(problems)?.kind !== 'type');
  const rightTag = rightType.filter((problems) => !problems.some(isWrongTag));
  const meant = rightTag.length > 0 ? rightTag : rightType;
  if (meant.length === 1) return meant[0] ?? [];
  const reasons = meant.map(([first]) => (first?.path.length ? sentence(first).slice(0, -1) : `it ${first?.says}`));
  const distinct = [...new Set(reasons)].map((reason) => `(${clip(reason, 200)})`);
  return [{ path: [], says: `must fit one of the allowed forms: ${listed(distinct, 'or')}` }];
}

function isWrongTag({ path, expected }: Problem): boolean {
  return path.length === 1 && expected?.kind === 'value' && expected.words.length === 1;
}
