import { NEVER } from '../store/store.ts';
import type { Window } from './budget.ts';

type Calendar = Extract<Window, { kind: 'calendar' }>;

const DAY = 86_400_000;
/** A sliding window is counted in this many buckets, so an amount may count for that share of it too long. */
const BUCKETS = 1000;

const periods = new WeakMap<Calendar, { from: number; end: number }>();

/**
 * The bucket for an amount charged at `now`, and the last moment at which that is still the right one.
 * A sliding bucket leaves at least `slack` milliseconds for the charge to reach the store.
 */
export function bucketAt(window: Window | undefined, now: number, slack: number): { bucket: number; notAfter: number } {
  if (!window) return { bucket: NEVER, notAfter: NEVER };
  if (window.kind === 'sliding') {
    const grain = Math.ceil(Math.max(window.milliseconds / BUCKETS, 10));
    const notAfter = Math.ceil((now + slack) / grain) * grain;
    return { bucket: notAfter + window.milliseconds, notAfter };
  }
  let period = periods.get(window);
  if (!period || now < period.from || now >= period.end) {
    period = { from: now, end: periodEnd(window, now) };
    periods.set(window, period);
  }
  return { bucket: period.end, notAfter: period.end - 1 };
}

/** The first moment of the next day, week (from Monday) or month, found by bisection so that clock changes are right. */
function periodEnd({ period, timezone }: Calendar, now: number): number {
  const format = new Intl.DateTimeFormat('en-US', { timeZone: timezone });
  const ordinal = (time: number) => {
    const [month = 0, day = 0, year = 0] = format.format(time).split('/').map(Number);
    const days = Date.UTC(year, month - 1, day) / DAY;
    return { day: days, week: Math.floor((days + 3) / 7), month: year * 12 + month }[period];
  };
  const current = ordinal(now);
  let [inside, outside] = [Math.floor(now), Math.floor(now) + 33 * DAY];
  while (outside - inside > 1) {
    const middle = Math.floor((inside + outside) / 2);
    if (ordinal(middle) > current) outside = middle;
    else inside = middle;
  }
  return outside;
}
