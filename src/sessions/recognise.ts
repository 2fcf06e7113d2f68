import type { Message } from '../conversation/conversation.ts';
import type { HistoryCall } from '../conversation/history.ts';
import { type Store, type Transaction, tenantKey } from '../store/store.ts';
import { endings } from './endings.ts';
import { parseCallId } from './ids.ts';

/** How many of a history's latest replies are looked for. The very latest may have come from elsewhere. */
const LOOK_BACK = 2;

/** One of our replies, found at index `at` of a history. */
export interface Anchor {
  session: string;
  reply: string;
  at: number;
  byId: boolean;
  /** The history could as well belong to a tainted session. */
  maybeTainted?: boolean;
}

/** Where tickets are kept: a tenant's own, or those of a session that the client names. */
export interface TicketScope {
  tenant: string;
  session?: string;
}

export function anchorById(history: readonly HistoryCall[]): Anchor | undefined {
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
  ticket: { session: string; reply: string; tainted: boolean; life: number },
  messages: readonly Message[],
  reply: Message,
): Transaction {
  const stacks = endings(messages, messages.length, reply).map((ending) => stackKey(scope, ending));
  const value = `${ticket.session} ${ticket.reply} ${ticket.tainted ? 'tainted' : ''} `;
  return {
    pushes: stacks.map((stack, i) => [
      stack,
      value + (i === 0 ? 'whole' : i === stacks.length - 1 ? 'reply' : 'ending'),
    ]),
    keep: stacks.map((stack) => [stack, ticket.life]),
  };
}

export interface TicketMatch {
  anchor: Anchor;
  /** Only the reply itself matched, and not what is shown before it. That counts only for a session's latest reply. */
  weak: boolean;
  /** Lets a retry of this request match by its whole history. */
  forRetry(life: number): Transaction;
}

export async function anchorByTicket(
  store: Store,
  scope: TicketScope,
  messages: readonly Message[],
): Promise<TicketMatch | undefined> {
  let looked = 0;
  for (let at = messages.length - 1; at >= 0 && looked < LOOK_BACK; at--) {
    const message = messages[at] as Message;
    if (message.role !== 'assistant') continue;
    looked++;
    // Parallel calls that the client has put in a message each were one reply.
    const reply = { ...message };
    for (; reply.tool_calls && messages[at - 1]?.tool_calls; at--) {
      reply.tool_calls = [...(messages[at - 1]?.tool_calls ?? []), ...reply.tool_calls];
    }
    const [whole = '', ...shorter] = endings(messages, at, reply).map((ending) => stackKey(scope, ending));
    const tickets = await store.take([whole, ...shorter]);
    const [session, id, , matched] = tickets[0]?.split(' ') ?? [];
    if (!session || !id) continue;
    return {
      anchor: {
        session,
        reply: id,
        at,
        byId: false,
        maybeTainted: tickets.some((ticket) => ticket.includes(' tainted ')),
      },
      weak: matched === 'reply' && messages.slice(0, at).some(({ role }) => role !== 'system'),
      forRetry: (life) => ({ pushes: [[whole, `${session} ${id}  whole`]], keep: [[whole, life]] }),
    };
  }
  return undefined;
}

function stackKey({ tenant, session = '' }: TicketScope, ending: string): string {
  return tenantKey(tenant, `ticket:${session}:${ending}`);
}
