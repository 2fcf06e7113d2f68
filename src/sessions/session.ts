import { type Call, type Message, runStart } from '../conversation/conversation.ts';
import type { HistoryCall } from '../conversation/history.ts';
import type { Memory } from '../gate/decision.ts';
import type { PastCall } from '../policy/expression.ts';
import type { Policy, Tenant } from '../policy/policy.ts';
import type { Field, Fields } from '../store/store.ts';
import { digest } from '../text/digest.ts';
import { randomId } from '../text/id.ts';
import { type KeptCall, type Pairing, pairCalls, withOrphans } from './calls.ts';
import { type Named, named, parseCallId, sessionKey } from './ids.ts';
import { keyOf, provesFailure, showsTaint, turnsOfRun, visibleStreak } from './memory.ts';
import type { Anchor } from './recognise.ts';

/** Past this many characters a session keeps no more results or grounded values, and past twice that, no more calls. */
const ROOM = 4_000_000;
const MAX_RESULT = 500_000;
const MAX_GROUNDED = 64;
/** Replies whose calls have had no answer. Past this many, the run of the oldest is forgotten. */
const MAX_UNANSWERED = 64;
/** The least that a kept call takes beside its name and arguments. */
const CALL_SIZE = 40;

/** The session's latest reply. */
export interface LastReply {
  id: string;
  session: string;
  run: string;
  /** Tool turns of the run, this one included. */
  turns: number;
  time: number;
  tools: string[];
  /** For a call that it repeats: how often it had come before, and the digest of that result. */
  streaks?: Record<string, [count: number, result: string]>;
  /** The fingerprint of the example replies that the session opened with. */
  examples?: string;
}

/** What a request shows of its session. */
export interface SessionView {
  policy: Policy;
  tenant: Tenant;
  messages: readonly Message[];
  history: readonly HistoryCall[];
  anchor?: Anchor;
}

/**
 * A session as one request sees it: the stored record joined with the visible history. It does no I/O. Its methods
 * answer the fields to write, and `revision` changes with anything that a rule could read.
 */
export class Session implements Memory {
  readonly id: string;
  readonly name: string;
  readonly key: string;
  readonly last: LastReply | undefined;
  readonly tainted: boolean;
  /** Whether any of its calls has waited for a person or a recall window. */
  readonly hasApprovals: boolean = false;
  /** The characters that are stored of it. */
  readonly size: number = 0;
  readonly #view: SessionView;
  readonly #fields: Fields;
  readonly #kept: KeptCall[] = [];
  readonly #runNotes: [field: string, note: string][] = [];
  readonly #pairings: Pairing[];
  readonly #turns: HistoryCall[][];
  #calls: PastCall[] | undefined;

  constructor({ id, name }: Named, fields: Fields, view: SessionView) {
    const { policy, tenant, messages, history, anchor } = view;
    this.id = id;
    this.key = sessionKey(tenant.name, id);
    this.#view = view;
    this.#fields = fields;
    for (const [field, value] of fields) {
      this.size += field.length + value.length;
      if (field.startsWith('approval ')) this.hasApprovals = true;
      if (field.startsWith('run ')) this.#runNotes.push([field, value]);
      if (field.startsWith('calls ')) for (const call of JSON.parse(value) as KeptCall[]) this.#kept.push(call);
    }
    this.#kept.sort(byOrder);
    const last = fields.get('last');
    this.last = last ? JSON.parse(last) : undefined;
    this.name = this.last?.session ?? name;
    this.tainted = fields.has('tainted') || anchor?.maybeTainted === true || showsTaint(policy, messages, history);
    const shown = anchor && messages[anchor.at]?.role === 'tool' ? withOrphans(history, this.#kept, messages) : history;
    this.#pairings = pairCalls(shown, this.#kept, anchor);
    this.#turns = turnsOfRun(messages, history);
  }

  /** Nothing of it is stored yet. */
  get isNew(): boolean {
    return this.#fields.size === 0;
  }

  get isFull(): boolean {
    return this.size > 2 * ROOM;
  }

  get nextOrder(): number {
    return (this.#kept.at(-1)?.order ?? 0) + 1;
  }

  get(field: string): string | undefined {
    return this.#fields.get(field);
  }

  /** The session once `writes` have been committed. */
  after(writes: Field[]): Session {
    const fields = new Map(this.#fields);
    for (const [, field, value] of writes) value === null ? fields.delete(field) : fields.set(field, value);
    return new Session(this, fields, this.#view);
  }

  /** The field as it was read, for a transaction to expect. */
  unchanged(field: string): Field {
    return [this.key, field, this.#fields.get(field) ?? null];
  }

  /** The run that this request belongs to, and the tool turns that it has had. */
  run(givenName: string | undefined): { run: Named; turns: number } {
    const { messages, anchor } = this.#view;
    const replyAt = anchor?.at ?? messages.findLastIndex((message) => message.role === 'assistant');
    const userSpoke = runStart(messages) > replyAt;
    const before = this.#anchorRun ?? this.last;
    const last = (givenName === undefined ? !userSpoke : givenName === before?.run) ? before : undefined;
    return { run: named(givenName ?? last?.run), turns: Math.max(last?.turns ?? 0, this.#turns.length) };
  }

  /**
   * What a reply adds. One with calls has its run noted, in place of that of the reply which it follows: other requests
   * may share the session, such as one for a title or a summary, so its latest reply need not be the one that results
   * answer.
   */
  replied(last: LastReply): Field[] {
    const { id, run, turns, tools, time } = last;
    const writes: Field[] = [[this.key, 'last', JSON.stringify(last)]];
    if (tools.length > 0) writes.push([this.key, `run ${id}`, `${time} ${turns} ${run}`]);
    if (this.#anchorRun?.run === run) writes.push([this.key, `run ${this.#view.anchor?.reply}`, null]);
    if (this.#runNotes.length < MAX_UNANSWERED) return writes;
    // A quarter at a time, so that racing requests cannot add them faster than they go.
    const oldest = this.#runNotes.sort(([, a], [, b]) => (a < b ? -1 : 1)).slice(0, -0.75 * MAX_UNANSWERED);
    for (const [field] of oldest) writes.push([this.key, field, null]);
    return writes;
  }

  /** The run of the reply that the request follows, if it is noted. */
  get #anchorRun(): Pick<LastReply, 'run' | 'turns'> | undefined {
    const { anchor } = this.#view;
    const note = anchor && this.#fields.get(`run ${anchor.reply}`);
    const [, turns, ...run] = note?.split(' ') ?? [];
    return note ? { run: run.join(' '), turns: Number(turns) } : undefined;
  }

  /** The calls that the history does not show come first, and among them those it shows from before a cut. */
  get calls(): readonly PastCall[] {
    if (this.#calls) return this.#calls;
    const { policy, tenant } = this.#view;
    const paired = new Set(this.#pairings.map((pairing) => pairing.kept));
    const early = this.#kept.filter((call) => !paired.has(call) && !call.released);
    // A call whose result never came marks no cut: the client may have thrown its reply away.
    const cut = early.findLast((call) => !call.open)?.order ?? 0;
    const late: PastCall[] = [];
    for (const { visible, kept } of this.#pairings) {
      if (!kept) {
        if (!provesFailure(policy, tenant, visible)) late.push(visible);
      } else if (!kept.released) {
        const { id, name, arguments: args, order } = kept;
        // Clients shorten old results, so the first sight of one counts.
        const call = { id, name, arguments: args, order, text: kept.text ?? visible.text };
        (order < cut ? early : late).push(call);
      }
    }
    this.#calls = [...early.sort(byOrder), ...late];
    return this.#calls;
  }

  isGrounded(value: string): boolean {
    return !this.isNew && this.#fields.has(groundedField(value));
  }

  streak(call: Call): number {
    const { count, latest, text } = visibleStreak(this.#turns, call);
    const [before = 0, result] = (count > 0 && this.last?.streaks?.[digest(keyOf(call))]) || [];
    return before > 0 && result === digest(text) ? Math.max(count, before + latest) : count;
  }

  /** What the next request needs in order to go on counting repeats of these calls after its history is trimmed. */
  streaksOf(calls: readonly Call[]): LastReply['streaks'] {
    const repeated = calls.filter((call) => this.streak(call) > 0);
    if (repeated.length === 0) return undefined;
    const result = (call: Call) => digest(visibleStreak(this.#turns, call).text);
    return Object.fromEntries(repeated.map((call) => [digest(keyOf(call)), [this.streak(call), result(call)]]));
  }

  /**
   * What the history teaches the store: results of kept calls, and calls and taint that it has not seen.
   * `released` are the calls whose result proves that they did not run. Commit it with `unchanged('revision')`.
   */
  lessons(): { writes: Field[]; released: KeptCall[] } {
    const { policy, tenant } = this.#view;
    const changed = new Map<string, KeptCall>();
    const released: KeptCall[] = [];
    const adopted: KeptCall[] = [];
    const group = `${randomId(8)}:`;
    let room = ROOM - this.size;
    const resultOf = ({ name, text }: HistoryCall) => {
      if (text === undefined || text.length > Math.min(room, MAX_RESULT) || !policy.remembers(name)) return undefined;
      room -= text.length;
      return text;
    };
    for (const { visible, kept, certain } of this.#pairings) {
      if (kept?.open && certain && visible.text !== undefined) {
        const failed = provesFailure(policy, tenant, visible, kept);
        if (failed) released.push(kept);
        const settled: KeptCall = { id: kept.id, name: kept.name, arguments: kept.arguments, order: kept.order };
        if (failed) settled.released = true;
        else settled.text = resultOf(visible);
        changed.set(kept.id, settled);
      } else if (!kept && room > -ROOM && policy.remembers(visible.name) && !provesFailure(policy, tenant, visible)) {
        const { name, arguments: args } = visible;
        const order = this.nextOrder + adopted.length;
        room -= CALL_SIZE + keyOf(visible).length;
        adopted.push({ id: group + adopted.length, name, arguments: args, order, text: resultOf(visible) });
      }
    }
    const writes = this.#rewrite(changed);
    if (adopted.length > 0) writes.push([this.key, `calls ${group}`, JSON.stringify(adopted)]);
    if (this.tainted && !this.#fields.has('tainted')) writes.push([this.key, 'tainted', '1']);
    return { writes: this.#revised(writes), released };
  }

  /** What a dispatch adds. `calls` are those of reply `reply` that must be kept. */
  dispatched(reply: string, calls: KeptCall[], grounded: string[], taints: boolean): Field[] {
    const writes: Field[] = [];
    if (calls.length > 0) writes.push([this.key, `calls ${reply}`, JSON.stringify(calls)]);
    if (taints && !this.#fields.has('tainted')) writes.push([this.key, 'tainted', '1']);
    if (taints || calls.some((call) => this.#view.policy.remembers(call.name))) this.#revised(writes);
    if (this.size > ROOM) return writes;
    for (const value of grounded.slice(0, MAX_GROUNDED)) writes.push([this.key, groundedField(value), '']);
    return writes;
  }

  /** The calls of one reply share a field. Once settled, a call that no rule reads is dropped. */
  #rewrite(changed: Map<string, KeptCall>): Field[] {
    const writes: Field[] = [];
    for (const reply of new Set(Array.from(changed.keys(), replyOf))) {
      const calls = (JSON.parse(this.#fields.get(`calls ${reply}`) ?? '[]') as KeptCall[])
        .map((call) => changed.get(call.id) ?? call)
        .filter((call) => call.open || this.#view.policy.remembers(call.name));
      writes.push([this.key, `calls ${reply}`, calls.length > 0 ? JSON.stringify(calls) : null]);
    }
    return writes;
  }

  #revised(writes: Field[]): Field[] {
    if (writes.length > 0) writes.push([this.key, 'revision', randomId(8)]);
    return writes;
  }
}

function byOrder(a: KeptCall, b: KeptCall): number {
  return a.order - b.order;
}

function replyOf(id: string): string | undefined {
  return parseCallId(id)?.reply;
}

function groundedField(value: string): string {
  return `grounded ${/^[ -~]{0,40}$/.test(value) ? value : digest(value)}`;
}
