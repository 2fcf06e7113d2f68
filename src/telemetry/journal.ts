import type { Reason } from '../gate/decision.ts';
import { isObject, type Json, type JsonObject } from '../json/json.ts';
import type { Verdict } from '../policy/policy.ts';
import type { LogName, Store } from '../store/store.ts';
import { maskJson, maskSecrets } from '../text/secrets.ts';
import { clip } from '../text/visible.ts';

/** What happened to a call. Each call that reaches an agent or a `deliver` URL has exactly one `dispatched` record. */
export type JournalEvent = 'dispatched' | 'refused' | 'waiting' | 'approved' | 'declined' | 'released';

/** One decision. It holds no prompt and no tool result. */
export interface JournalRecord {
  time: string;
  event: JournalEvent;
  tenant: string;
  session: string;
  run: string;
  model: string;
  /** Empty when the reply as a whole was refused. */
  tool: string;
  arguments: JsonObject;
  verdict: Verdict;
  reason: Reason;
  message?: string;
  rule?: string;
  /** In the user's units. Charged only if the event is `dispatched`. */
  spends?: Record<string, number>;
  /** The id under which the agent got the call. */
  call?: string;
  effect?: Json;
  repairs?: string[];
  /** The verdict was recorded and not enforced. */
  observed?: true;
  /** For a tool with no policy entry: whether each argument named like an id had a source in the conversation. */
  provenance?: Record<string, boolean>;
  /** For a tool with no policy entry: how many calls the run had made before the proxy first saw it. */
  inherited?: number;
  approval?: string;
  /** Who approved or declined. */
  by?: string;
  note?: string;
}

export type JournalFilter = Partial<
  Record<'tenant' | 'session' | 'run' | 'tool' | 'verdict' | 'reason' | 'event' | 'approval', string>
>;

const MAX_VALUE = 4000;
const PAGE = 2000;

/** A record as the store appends it: secrets masked, and long values cut. */
export function journalEntry(record: JournalRecord): [LogName, string] {
  const entry: Omit<JournalRecord, 'arguments'> & { arguments: Json } = { ...record };
  entry.tool = clip(record.tool, 200);
  entry.arguments = maskJson(record.arguments);
  if (record.effect !== undefined) entry.effect = maskJson(record.effect);
  entry.message = record.message ? clip(maskSecrets(record.message), 600) : undefined;
  const text = JSON.stringify(entry);
  if (text.length <= MAX_VALUE) return ['journal', text];
  const cut = { ...entry, arguments: shorten(entry.arguments), effect: shorten(entry.effect), truncated: true };
  return ['journal', JSON.stringify(cut)];
}

/** Keeps the short members of an object whole, since they say the most. */
function shorten(value: Json | undefined): Json | undefined {
  const cut = (member: Json, room: number) => {
    const text = typeof member === 'string' ? member : JSON.stringify(member);
    return text.length > room ? clip(text, room) : member;
  };
  if (!isObject(value)) return value === undefined ? undefined : cut(value, MAX_VALUE / 2);
  const members = Object.entries(value).slice(0, 24);
  const room = Math.floor(MAX_VALUE / 2 / members.length);
  return Object.fromEntries(members.map(([key, member]) => [clip(key, 60), cut(member, room)]));
}

/**
 * The newest records that fit the filter, newest first. `before` pages back and `after` follows; both take an `id`.
 * `next` is the `before` of the following page, if there may be one.
 */
export async function readJournal(
  store: Store,
  query: { filter: JournalFilter; limit: number; before?: string; after?: string },
): Promise<{ records: (JournalRecord & { id: string })[]; next?: string }> {
  const wanted = Object.entries(query.filter).filter(([, value]) => value !== undefined);
  // Most records are passed over on their text alone.
  const needles = wanted.map(([field, value]) => `"${field}":${JSON.stringify(value)}`);
  const limit = wanted.length > 0 ? PAGE : query.limit;
  const records: (JournalRecord & { id: string })[] = [];
  for (let before = query.before; ; ) {
    const entries = await store.readLog('journal', { before, after: query.after, limit });
    for (const { id, text } of entries) {
      if (!needles.every((needle) => text.includes(needle))) continue;
      const record: JournalRecord = JSON.parse(text);
      if (!wanted.every(([field, value]) => record[field as keyof JournalFilter] === value)) continue;
      if (records.push({ id, ...record }) === query.limit) return { records, next: id };
    }
    if (entries.length < limit) return { records };
    before = entries.at(-1)?.id;
    // The embedded store answers at once, so a long search would keep agents waiting.
    await new Promise(setImmediate);
  }
}
