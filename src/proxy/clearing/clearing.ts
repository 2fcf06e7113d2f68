import { setTimeout as sleep } from 'node:timers/promises';
import type { Decision } from '../../gate/decision.ts';
import { merge, StoreError } from '../../store/store.ts';
import { MAX_CONFLICTS, reload } from '../exchange/admit.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Proposal } from '../exchange/proposal.ts';
import { recordRefusal } from '../exchange/record.ts';
import { noteStoreFailure } from '../exchange/services.ts';
import { alreadyDispatched, type Clearance, exhausted, refused, refusedForGood } from './clearance.ts';
import { applyConfirmation } from './confirm.ts';
import { dispatch, dispatchUnrecorded } from './dispatch.ts';
import { judge } from './judge.ts';
import { Waiter } from './waiter.ts';

const STORE_DOWN = 'The store that holds the budgets is unavailable, so no call can be made now.';

/** Takes the proposals of one request from decision, through any wait, to dispatch. */
export class Clearing {
  readonly #exchange: Exchange;
  readonly #waiter: Waiter;

  constructor(exchange: Exchange) {
    this.#exchange = exchange;
    this.#waiter = new Waiter(exchange);
  }

  /**
   * Everything is decided again after each wait, and whenever the store has changed under a decision.
   * If the request joins the wait of a twin, the answer is about the twin's proposal.
   */
  async clear(first: Proposal): Promise<{ proposal: Proposal; clearance: Clearance }> {
    const exchange = this.#exchange;
    let proposal = first;
    let decisions: Decision[] = [];
    let clearance: Clearance;
    this.#waiter.restart();
    try {
      for (let conflicts = 0; ; ) {
        proposal = this.#waiter.takeResumed() ?? proposal;
        exchange.catchUp();
        exchange.checkKey();
        const calls = proposal.calls.map(({ call }) => call);
        decisions = await judge(exchange, exchange.situation(proposal.form === 'tools'), calls);
        const step = await this.#step(proposal, decisions);
        if (typeof step === 'object') {
          clearance = step;
          break;
        }
        if (step === 'conflict') await backOff(++conflicts);
        await reload(exchange);
      }
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      if (!exchange.blind) noteStoreFailure(exchange.services, error);
      exchange.blind = true;
      const calls = dispatchUnrecorded(exchange, decisions);
      clearance = calls
        ? { kind: 'dispatched', decisions, calls }
        : refusedForGood(decisions, 'store_unavailable', STORE_DOWN);
    }
    for (const { approval, by, note, ...decision } of clearance.kind === 'refused' ? clearance.decisions : []) {
      recordRefusal(exchange, decision, true, { approval, by, note });
    }
    return { proposal, clearance };
  }

  /** Call when the request ends. Questions stay open only for an agent that may come back; recall windows never do. */
  close(mayReturn: boolean): Promise<void> | undefined {
    return this.#waiter.close(mayReturn);
  }

  async #step(proposal: Proposal, judged: Decision[]): Promise<Clearance | 'conflict' | 'waited'> {
    const exchange = this.#exchange;
    const { services, resumption } = exchange;
    if (judged.some(({ verdict }) => verdict === 'deny')) {
      // A resume may have come while the model was at work.
      const paused = !exchange.blind && judged.some(({ reason }) => reason === 'paused');
      return paused && (await services.controls.refresh()) !== exchange.controls ? 'conflict' : refused(judged);
    }
    if (exchange.blind) throw new StoreError('it failed earlier in this request');

    const confirmed = applyConfirmation(exchange, proposal, judged);
    if (!confirmed) return alreadyDispatched(judged);
    const waited = this.#waiter.concerns(confirmed.decisions)
      ? await this.#waiter.wait(proposal, confirmed.decisions)
      : { decisions: confirmed.decisions, spent: {} };
    if (typeof waited === 'string' || 'kind' in waited) return waited;

    const { decisions } = waited;
    const spent = merge(confirmed.spent, waited.spent, resumption?.ending ?? {});
    const result = await dispatch(exchange, proposal, decisions, () => spent);
    if (result.status === 'conflict') return 'conflict';
    if (result.status === 'exhausted') return exhausted(decisions, result.shortfall);
    if (resumption) resumption.text = null;
    return { kind: 'dispatched', decisions, calls: result.calls };
  }
}

/** Requests that race in one session spread out, so that each gets its turn. */
async function backOff(conflicts: number): Promise<void> {
  if (conflicts > MAX_CONFLICTS) throw new StoreError('the session is changing too fast');
  if (conflicts > 1) await sleep(Math.random() * 10 * conflicts);
}
