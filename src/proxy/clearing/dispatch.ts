import { inUnits, ONE, type Spends, toUnits } from '../../budgets/amount.ts';
import { describeShortfall, type Receipt, type Reservation, type Shortfall } from '../../budgets/meters.ts';
import type { DispatchedCall } from '../../conversation/reply.ts';
import { seal } from '../../conversation/seal.ts';
import type { Decision, Ruling } from '../../gate/decision.ts';
import { ReaderLeft } from '../../ollama/upstream.ts';
import type { KeptCall } from '../../sessions/calls.ts';
import { callId, newReplyId } from '../../sessions/ids.ts';
import { merge, type Transaction } from '../../store/store.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Proposal } from '../exchange/proposal.ts';
import { cluesOf, count, entryFor, toolLabel } from '../exchange/record.ts';

/** A decision as it stands after any wait. */
export interface Cleared extends Decision {
  approval?: string;
  by?: string;
  note?: string;
}

/** Calls with the waits that are over applied to them, and the part of a transaction that uses those up. */
export interface Granted {
  decisions: Cleared[];
  spent: Transaction;
}

export type DispatchResult =
  | { status: 'dispatched'; calls: DispatchedCall[] }
  | { status: 'exhausted'; shortfall: Shortfall }
  /** Something that the decisions rest on has changed: decide again. */
  | { status: 'conflict' };

/**
 * The one place where calls are handed over. In one atomic step it charges every budget of every call, journals them,
 * adds them to the session and applies `along`, provided that the controls and the session are as the gate saw them.
 * A delivery that is lost after that stays charged.
 */
export async function dispatch(
  exchange: Exchange,
  proposal: Pick<Proposal, 'calls' | 'form'>,
  decisions: Cleared[],
  along: (ids: string[]) => Transaction,
): Promise<DispatchResult> {
  if (decisions.some((decision) => decision.verdict !== 'allow')) throw new Error('only allowed calls are dispatched');
  const { services, session, policy, tenant } = exchange;
  const reply = newReplyId();
  const ids = decisions.map((_, index) => callId(session.id, reply, index));
  const taints = decisions.some(({ call }) => policy.tool(call.name)?.untrusted);

  // In observe mode a budget that is crossed is recorded, and charged all the same.
  for (let observed: Shortfall | undefined; ; ) {
    if (exchange.client?.gone) throw new ReaderLeft();
    const recorded = decisions.map((decision, i) => (observed?.item === i ? overBudget(observed) : decision.observed));
    const result = await exchange.commit((slack) => {
      const reservation = exchange.reservation(slack);
      const receipts = reserve(reservation, decisions, !observed);
      const grounded = decisions.flatMap((decision) => decision.grounded);
      const appends = decisions.map((decision, i) => {
        const { call, spends, approval, by } = decision;
        const repairs = proposal.calls[i]?.repairs;
        const clues = cluesOf(exchange, call);
        return entryFor(exchange, 'dispatched', call, recorded[i] ?? decision, {
          call: ids[i],
          spends: inUnits(spends),
          repairs: repairs?.length ? repairs : undefined,
          observed: recorded[i] && true,
          approval,
          by,
          provenance: clues?.provenance,
          inherited: clues?.inherited,
        });
      });
      const own: Transaction = {
        expect: [exchange.controls.unchanged, session.unchanged('revision')],
        writes: session.dispatched(reply, keptCalls(exchange, decisions, ids, receipts), grounded, taints),
        appends,
      };
      if (proposal.form === 'direct') return merge(reservation.transaction, own, along(ids));
      const calls = decisions.map(({ call }, i) => ({
        id: proposal.form === 'tools' ? ids[i] : undefined,
        function: call,
      }));
      const replied = exchange.replied(reply, { role: 'assistant', content: '', tool_calls: calls }, { taints });
      return merge(reservation.transaction, own, replied, along(ids));
    });
    if (result.status === 'conflict') return result;
    if (result.status === 'exhausted') {
      if (exchange.enforces) return result;
      observed = result.shortfall;
      continue;
    }

    decisions.forEach((decision, i) => {
      count(exchange, decision.call.name, recorded[i] ?? decision, recorded[i] !== undefined);
      const tool = toolLabel(exchange, decision.call.name);
      for (const [unit, amount] of decision.spends) {
        services.metrics.spend.inc({ tenant: tenant.name, tool, unit }, toUnits(amount));
      }
    });
    return { status: 'dispatched', calls: decisions.map(({ call }, i) => seal(ids[i] as string, call)) };
  }
}

/** Observe mode blocks nothing, so its calls go on even when the store cannot record them. Undefined in any other case. */
export function dispatchUnrecorded(exchange: Exchange, decisions: Decision[]): DispatchedCall[] | undefined {
  if (exchange.enforces || decisions.some((decision) => decision.verdict !== 'allow')) return undefined;
  const reply = newReplyId();
  return decisions.map((decision, index) => {
    count(exchange, decision.call.name, decision.observed ?? decision, decision.observed !== undefined);
    return seal(callId(exchange.session.id, reply, index), decision.call);
  });
}

/** The budget that would stop these calls now, if any. Nothing is charged. */
export async function checkBudgets(exchange: Exchange, decisions: Decision[]): Promise<Shortfall | undefined> {
  if (!exchange.enforces || exchange.policy.budgets.length === 0) return undefined;
  const result = await exchange.commit((slack) => {
    const reservation = exchange.reservation(slack);
    reserve(reservation, decisions, true);
    return merge(reservation.transaction, { dryRun: true });
  });
  return result.status === 'exhausted' ? result.shortfall : undefined;
}

export function overBudget(shortfall: Shortfall): Ruling {
  return {
    verdict: 'deny',
    reason: 'budget',
    message: `It is over budget: ${describeShortfall(shortfall)}.`,
    rule: `budgets.${shortfall.budget.name}`,
  };
}

const ONE_CALL: Spends = new Map([['calls', ONE]]);

/** Answers the receipts that a failed call gives back. It still counts as a call, so that failures cannot loop for free. */
function reserve(reservation: Reservation, decisions: Decision[], enforced: boolean): Receipt[][] {
  return decisions.map(({ spends }, item) => {
    const receipts = reservation.add(spends, { enforced, item });
    reservation.add(ONE_CALL, { enforced, item });
    return receipts;
  });
}

function keptCalls(
  { policy, session }: Exchange,
  decisions: Decision[],
  ids: string[],
  receipts: Receipt[][],
): KeptCall[] {
  return decisions.flatMap(({ call, spends }, i) => {
    if (!policy.remembers(call.name) && !policy.tool(call.name)?.releases) return [];
    const open = { receipts: receipts[i] ?? [], spends: inUnits(spends) };
    return { id: ids[i] as string, name: call.name, arguments: call.arguments, order: session.nextOrder + i, open };
  });
}
