import { type Amount, toAmount, toUnits } from '../budgets/amount.ts';
import { formatDuration, parseDuration } from '../text/duration.ts';
import { compilePattern, type Pattern } from './pattern.ts';
import type { Place } from './place.ts';

// Each reader reports a bad value and returns a stand-in, so that one load finds every problem.

/** Node's timers overflow a little above this. */
export const MAX_TIMER = 24 * 86_400_000;
export const MAX_SPAN = 3660 * 86_400_000;

export function readDuration(value: string | number, place: Place, { least = 1, most = MAX_TIMER } = {}): number {
  const duration = value === 0 ? 0 : parseDuration(String(value));
  if (duration === undefined) place.problem('must be a duration with its unit, such as 500ms, 20s, 2m, 1h30m or 7d.');
  else if (duration < least) place.problem('must be longer than zero.');
  else if (duration > most) place.problem(`must be at most ${formatDuration(most)}.`);
  return duration ?? least;
}

export function readAmount(units: number, place: Place): Amount {
  const amount = toAmount(units) ?? 0;
  if (toUnits(amount) !== units) place.problem('has more than six decimals. Round it, or use a smaller unit.');
  return amount;
}

export function readUrl(url: string, place: Place, alternative = ''): string {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    place.problem(`must be ${alternative}a URL that starts with http:// or https://.`);
  }
  return url;
}

export function readTimezone(timeZone: string, place: Place): string {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    place.problem('is not a known time zone. Write one such as UTC or Europe/Paris.');
  }
  return timeZone;
}

/** What is valid RE2 and never meant, so that the pattern would match nothing without a word. */
const SLIPS: [RegExp, string][] = [
  [/[\b]/, 'in quotes, \\b has become a backspace. Write \\\\b, or in an expression a raw string: r"\\bword\\b".'],
  [/^\/.+\/g?ig?$/, 'a pattern has no slashes around it. To ignore case, start it with (?i).'],
];

/** `within` is the pattern's offset in an expression. */
export function readPattern(source: string, place: Place, within?: number): Pattern {
  const slip = SLIPS.find(([form]) => form.test(source));
  if (slip) place.problem(slip[1], within);
  try {
    return compilePattern(source);
  } catch (error) {
    const detail = place.detail((error as Error).message);
    place.problem(`this is not an RE2 pattern${detail}. RE2 has no lookaround and no backreferences.`, within);
    return compilePattern('');
  }
}

export function toList(value: string | string[] | undefined): string[] {
  return typeof value === 'string' ? [value] : (value ?? []);
}
