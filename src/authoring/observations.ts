import { MAX_UNITS } from '../budgets/amount.ts';
import type { Reason } from '../gate/decision.ts';
import { idPaths } from '../recordings/provenance.ts';
import type { JournalRecord } from '../telemetry/journal.ts';
import { MASK } from '../text/secrets.ts';

const DAY = 86_400_000;
/** A limit is this many times the most that was seen. */
const HEADROOM = 3;
/** Less than a day of traffic says little about a day. */
const SHORT_HEADROOM = 10;
/** Of one tool. Arguments that are keyed by data have new paths in every call, and each path is tried in a policy. */
const MAX_IDS = 16;

/** Observe mode dispatches these, though they are no valid calls. */
const INVALID = new Set<Reason>(['schema', 'not_offered', 'tool_choice', 'repeat']);

/** A dispatched call. `truncated` arguments were too long for the journal. */
export type Seen = Pick<
  JournalRecord,
  'time' | 'tenant' | 'session' | 'run' | 'tool' | 'arguments' | 'reason' | 'provenance' | 'inherited'
> & { truncated?: true };

type Tally = { given: number; found: number };

export function isValid({ reason }: Seen): boolean {
  return !INVALID.has(reason);
}

/** Whether the journal has the arguments as they were. */
export function isIntact(call: Seen): boolean {
  return !call.truncated && !JSON.stringify(call.arguments).includes(MASK);
}

/** For the commonest arguments named like ids: how many calls gave each, and in how many it is known to have had a source. */
export function provenanceTally(calls: readonly Seen[]): [path: string, Tally][] {
  const tally = new Map<string, Tally>();
  const unknown = calls.filter((call) => call.truncated && !call.provenance).length;
  for (const { arguments: args, provenance = {} } of calls) {
    for (const path of idPaths(args, '', new Set(Object.keys(provenance)))) {
      const counts = tally.get(path) ?? { given: unknown, found: 0 };
      tally.set(path, { given: counts.given + 1, found: counts.found + (provenance[path] === true ? 1 : 0) });
    }
  }
  return [...tally].sort(([, a], [, b]) => b.given - a.given).slice(0, MAX_IDS);
}

export interface Limit {
  limit: number;
  /** The most that was seen. */
  peak: number;
}

/** A run that began before the proxy saw it is charged its earlier calls too, so they count here. */
export function runLimit(calls: readonly Seen[], counts: (call: Seen) => boolean, least: number): Limit {
  const keyOf = ({ tenant, session, run }: Seen) => JSON.stringify([tenant, session, run]);
  const inherited = new Map<string, number>();
  for (const call of calls) if (call.inherited) inherited.set(keyOf(call), call.inherited);
  const peak = peakOf(calls, keyOf, (call) => (counts(call) ? 1 : 0), inherited);
  return { peak, limit: Math.max(least, roundUp(peak * HEADROOM)) };
}

export function dailyLimit(calls: readonly Seen[], amountOf: (call: Seen) => number, least: number): Limit {
  const peak = peakOf(calls, ({ tenant, time }) => `${time.slice(0, 10)} ${tenant}`, amountOf);
  const { from, to } = spanOf(calls);
  const headroom = Date.parse(to) - Date.parse(from) < DAY ? SHORT_HEADROOM : HEADROOM;
  return { peak, limit: Math.min(MAX_UNITS, Math.max(least, roundUp(peak * headroom))) };
}

export function spanOf(calls: readonly Seen[]): { from: string; to: string } {
  let [from, to] = [calls[0]?.time ?? '', ''];
  for (const { time } of calls) {
    if (time < from) from = time;
    if (time > to) to = time;
  }
  return { from, to };
}

function peakOf(
  calls: readonly Seen[],
  keyOf: (call: Seen) => string,
  amountOf: (call: Seen) => number,
  totals = new Map<string, number>(),
): number {
  let peak = 0;
  for (const call of calls) {
    const key = keyOf(call);
    const total = (totals.get(key) ?? 0) + amountOf(call);
    totals.set(key, total);
    peak = Math.max(peak, total);
  }
  return peak;
}

/** To a whole number with at most two leading digits. */
function roundUp(amount: number): number {
  const step = 10 ** Math.max(0, Math.floor(Math.log10(amount)) - 1);
  return Math.ceil(amount / step) * step;
}
