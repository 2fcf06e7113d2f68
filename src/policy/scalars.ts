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

export function badPattern(error: unknown, place: Place): string {
  const detail = place.detail((error as Error).message);
  return `this is not an RE2 pattern${detail}. RE2 has no lookaround and no backreferences.`;
}

export function readPattern(source: string, place: Place): Pattern {
  try {
    return compilePattern(source);
  } catch (error) {
    place.problem(badPattern(error, place));
    return compilePattern('');
  }
}

export function toList(value: string | string[] | undefined): string[] {
  return typeof value === 'string' ? [value] : (value ?? []);
}
