import type { Approval } from '../../approvals/approval.ts';
import type { Tool } from '../../conversation/conversation.ts';
import type { Field, Read, Transaction } from '../../store/store.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Proposal } from '../exchange/proposal.ts';
import type { Standing } from './standing.ts';

/** Maps each queued call's approval to when it next needs attention. */
export const QUEUE = 'queue';

/** What it takes to decide a queued call again, without its conversation. */
export interface QueuedCall {
  /** The session's field that names its approval. */
  field: string;
  tool?: Tool;
  grounded: string[];
  /** As the session was when the model made the call. What it reads later cannot have steered it. */
  tainted: boolean;
  given: Exchange['given'];
}

/** A queued call's place: until it has a `call` id it has not been dispatched, and after that it is being delivered. */
export interface Slot {
  at: number;
  call?: string;
  tries?: number;
  /** Where it is posted, as the policy said at dispatch. */
  to?: { url: string; timeout: number };
}

export function queuedKey(id: string): string {
  return `queued:${id}`;
}

export function readQueued(id: string): Read {
  return [queuedKey(id), 'call'];
}

export function slotField(id: string, slot: Slot | null): Field {
  return [QUEUE, id, slot && JSON.stringify(slot)];
}

/** The part of a transaction that queues a call for its tool's `deliver` URL. */
export function queueing(
  exchange: Exchange,
  { decision, field }: Pick<Standing, 'decision' | 'field'>,
  approval: Approval,
  form: Proposal['form'],
): Transaction {
  const { session, conversation, given } = exchange;
  const tool =
    form === 'tools' ? conversation.tools.find(({ function: { name } }) => name === approval.tool) : undefined;
  const queued: QueuedCall = { field, tool, grounded: decision.grounded, tainted: session.tainted, given };
  const at = Date.parse(approval.verdict === 'hold' ? approval.dueAt : approval.expiresAt);
  return {
    writes: [
      slotField(approval.id, { at }),
      [queuedKey(approval.id), 'call', JSON.stringify(queued)],
      [session.key, 'queuedUntil', `${Math.max(at, Number(session.get('queuedUntil') ?? 0))}`],
    ],
  };
}
