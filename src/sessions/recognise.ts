import type { Message } from '../conversation/conversation.ts';
import type { HistoryCall } from '../conversation/history.ts';
import { type Store, type Transaction, tenantKey } from '../store/store.ts';
import { endings, fit, type Trail, trailOf } from './endings.ts';
import { parseCallId, sessionKey } from './ids.ts';

/** How many of a history's latest replies are looked for. The very latest may have come from elsewhere. */
const LOOK_BACK = 2;

/** One of our replies, found at index `at` of a history: itself, or a result of it if it is not shown. */
export interface Anchor {
  session: string;
  reply: string;
  at: number;
  byId: boolean;
  /** The history could as well belong to a tainted session. */
  maybeTainted?: boolean;
  /** Up to this reply, the session had seen nothing but words. */
  blank?: boolean;
}

/** What a session was like at one of its replies. A `blank` one has had no call, dispatched or waiting. */
export type SessionState = 'blank' | 'tainted' | '';

/** Where tickets are kept: a tenant's own, or those of a session that the client names. */
export interface TicketScope {
  tenant: string;
  session?: string;
}

export function anchorById(history: readonly HistoryCall[], messages: readonly Message[]): Anchor | undefined {
  // A client that trims by count may keep the latest results and lose their calls.
  const resultAt = messages.findLastIndex(({ role }) => role === 'tool');
  const isOrphan = resultAt > (history.at(-1)?.at ?? -1) && !history.findLast((call) => call.resultAt === resultAt);
  const orphan = isOrphan ? parseCallId(messages[resultAt]?.tool_call_id) : undefined;
  if (orphan) return { ...orphan, at: resultAt, byId: true };
  for (let i = history.length - 1; i >= 0; i--) {
    const { id, at } = history[i] as HistoryCall;
    const origin = parseCallId(id);
    if (origin) return { session: origin.session, reply: origin.reply, at, byId: true };
  }
  return undefined;
}

/**
 * Each reply leaves a ticket under the endings of its history, and the request that continues it takes one.
 * So conversations that are the same word for word still get a session each.
 */
export function leaveTicket(
  scope: TicketScope,
  ticket: { session: string; reply: string; state: SessionState; life: number },
  messages: readonly Message[],
  reply: Message,
): Transaction {
  const stacks = endings(messages, messages.length, reply).map((ending) => stackKey(scope, ending));
  const value = `${ticket.session} ${ticket.reply} ${ticket.state} `;
  const { opening, marks } = trailOf(messages, messages.length);
  const trail = [opening, ...marks].join(' ');
  return {
    pushes: stacks.map((stack, i) => [stack, value + (i === 0 ? 'whole' : `${stacks.length - i} ${trail}`)]),
    keep: stacks.map((stack) => [stack, ticket.life]),
  };
}

interface Ticket {
  text: string;
  session: string;
  reply: string;
  state: string;
  /** `whole`, or which ending it was left under, counted from 1 for the reply alone. */
  under: string;
  trail: Trail;
}

export interface Recognition {
  anchor?: Anchor;
  /**
   * With no anchor, the fingerprint of replies that come before a user's message and were never ours: examples in a
   * prompt, or a fixed greeting. The session keeps it, so that its own replies are not taken for them later.
   */
  examples?: string;
  /** What to store for later requests. */
  tickets: Transaction;
  /** What to store as well if the request gets no reply. */
  ticketBack?: Transaction;
}

/** Undefined, with no ticket taken, if the store holds the field `unless`. */
export async function anchorByTicket(
  store: Store,
  scope: TicketScope,
  messages: readonly Message[],
  { life, unless }: { life: number; unless?: [key: string, field: string] },
): Promise<Recognition | undefined> {
  const pushes: [stack: string, ticket: string][] = [];
  const tickets = (all = pushes): Transaction => ({ pushes: all, keep: all.map(([stack]) => [stack, life]) });
  let replies = latestReplies(scope, messages);
  const prefix = replies[0]?.whole;
  for (let bar = unless; replies.length > 0; bar = undefined) {
    const taken = await store.take(
      replies.flatMap(({ stacks }) => stacks),
      bar,
    );
    if (!taken) return undefined;
    const found = taken.values.map(readTicket);
    const [top] = found;
    const reply = replies.find(({ stacks }) => stacks.includes(taken.stack ?? ''));
    if (!top || !reply) break;
    replies = replies.slice(replies.indexOf(reply) + 1);
    const { at, stacks } = reply;
    const anchor = ({ session, reply, state }: Ticket, among: Ticket[]): Anchor => {
      const maybeTainted = among.some((ticket) => ticket.state === 'tainted');
      return { session, reply, at, byId: false, maybeTainted, blank: state === 'blank' };
    };
    if (top.under === 'whole') {
      // An edit or a retry in one of several conversations that opened alike. With nothing to lose, it starts afresh.
      if (taken.ambiguous && top.state === 'blank') {
        return { tickets: tickets() };
      }
      return {
        anchor: anchor(top, found),
        tickets: tickets(),
        ticketBack: tickets([[taken.stack as string, top.text]]),
      };
    }

    const records = await store.read(found.map(({ session }) => [sessionKey(scope.tenant, session), 'last']));
    const latest: { id?: string; examples?: string }[] = records.map((record) =>
      JSON.parse(record.get('last') ?? '{}'),
    );
    const isLatest = (ticket: Ticket) => latest[found.indexOf(ticket)]?.id === ticket.reply;
    const shown = trailOf(messages, at);
    const most = Math.max(0, ...found.map(({ trail }) => fit(shown, trail)));
    const areExamples = latest.some(({ examples }) => examples === prefix);
    const best = areExamples ? [] : found.filter(({ trail }) => fit(shown, trail) === most);
    // A reply that matches alone, and not with what is shown before it, counts only if it is its session's latest.
    const weak = top.under === '1' && shown.marks.length > 0;
    const own = best.find(isLatest) ?? (weak ? undefined : best[0]);
    if (own !== top && isLatest(top)) pushes.push([taken.stack as string, top.text]);
    if (!own) continue;
    // A retry of this request must match after the session has moved on.
    if (weak) pushes.push([stacks[0] as string, `${own.session} ${own.reply}  whole`]);
    return { anchor: anchor(own, best), tickets: tickets() };
  }
  return { examples: messages.at(-1)?.role === 'user' ? prefix : undefined, tickets: tickets() };
}

/** The latest first: where each stands, the fingerprint of the history up to it, and where its tickets would be. */
function latestReplies(scope: TicketScope, messages: readonly Message[]) {
  const replies: { at: number; whole: string | undefined; stacks: string[] }[] = [];
  for (let at = messages.length - 1; at >= 0 && replies.length < LOOK_BACK; at--) {
    const message = messages[at] as Message;
    if (message.role !== 'assistant') continue;
    // Parallel calls that the client has put in a message each were one reply.
    const end = at + 1;
    while (message.tool_calls && messages[at - 1]?.tool_calls) at--;
    const calls = message.tool_calls && messages.slice(at, end).flatMap((part) => part.tool_calls ?? []);
    const prints = endings(messages, at, { role: 'assistant', content: message.content, tool_calls: calls });
    replies.push({ at, whole: prints[0], stacks: prints.map((ending) => stackKey(scope, ending)) });
  }
  return replies;
}

function readTicket(text: string): Ticket {
  const [session = '', reply = '', state = '', under = '', opening = '', ...marks] = text.split(' ');
  return { text, session, reply, state, under, trail: { opening, marks } };
}

function stackKey({ tenant, session = '' }: TicketScope, ending: string): string {
  return tenantKey(tenant, `ticket:${session}:${ending}`);
}
