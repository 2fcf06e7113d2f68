import type { Approval } from '../../approvals/approval.ts';
import { placesOf } from '../../approvals/approvals.ts';
import type { Decision } from '../../gate/decision.ts';
import { ReaderLeft } from '../../ollama/upstream.ts';
import { merge, StoreError } from '../../store/store.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Proposal } from '../exchange/proposal.ts';
import { alreadyDispatched, type Clearance, exhausted, refused, refusedForGood } from './clearance.ts';
import { checkBudgets, type Granted } from './dispatch.ts';
import { announce, newApproval, opening } from './opening.ts';
import { queueing } from './queue.ts';
import { declined, granted, heard, type Standing, standings } from './standing.ts';

const MAX_WAITING = 1000;
const POLL = 100;
const TOO_MANY = 'Too many calls, or too large ones, are waiting for approval. Tell the user to try again later.';

/** Opens, joins and waits on the approvals of one request. */
export class Waiter {
  readonly #exchange: Exchange;
  /** The approvals that this request has waited on. */
  readonly #joined = new Set<string>();
  /** When the wait for a person ends. */
  #deadline = 0;

  constructor(exchange: Exchange) {
    this.#exchange = exchange;
  }

  /** A new proposal gets a whole wait. */
  restart(): void {
    this.#deadline = 0;
  }

  /** The proposal that the request takes up again, if any. Its approvals count as this request's own. */
  takeResumed(): Proposal | undefined {
    const { resumed, resumption } = this.#exchange;
    if (resumed) for (const id of resumption?.waiting?.approvals ?? []) this.#joined.add(id);
    this.#exchange.resumed = undefined;
    return resumed;
  }

  /** An allowed call may have waited earlier, under another effect or policy. What was answered then still holds. */
  concerns(decisions: Decision[]): boolean {
    return this.#exchange.session.hasApprovals || decisions.some(({ verdict }) => verdict !== 'allow');
  }

  /** One step: the calls may go, or it is known what becomes of them, or they must be decided again. */
  async wait(proposal: Proposal, decisions: Decision[]): Promise<Granted | Clearance | 'conflict' | 'waited'> {
    const exchange = this.#exchange;
    const { services, policy } = exchange;
    const all = await standings(exchange, decisions, this.#joined);
    const those = (...statuses: Standing['status'][]) => all.filter(({ status }) => statuses.includes(status));
    if (those('taken').length > 0) return alreadyDispatched(decisions);
    if (those('declined').length > 0) {
      exchange.defer(heard(exchange, those('declined')));
      return refused(all.map(declined));
    }

    const confirms = decisions.some(({ verdict }) => verdict === 'confirm');
    const shortfall = confirms || those('new').length > 0 ? await checkBudgets(exchange, decisions) : undefined;
    if (shortfall) return exhausted(decisions, shortfall);
    if (confirms) return { kind: 'confirm', decisions };

    // A queued call cannot go together with the others, so they are left for the model to send again.
    const queued = those('new', 'queued').filter(
      ({ decision, status }) =>
        status === 'queued' || (decision.verdict === 'hold' && policy.tool(decision.call.name)?.deliver),
    );
    const waits = queued.length > 0 ? queued : those('new', 'waiting');
    if (waits.length === 0) {
      const used = those('granted').flatMap(({ stored }) =>
        stored ? services.approvals.transition(stored, 'used') : [],
      );
      return {
        decisions: all.map(({ decision, stored, status }) =>
          stored && status === 'granted' ? granted(decision, stored) : decision,
        ),
        spent: merge(...used),
      };
    }
    if (!(await this.#hasRoomFor(waits))) return refusedForGood(decisions, 'too_many_approvals', TOO_MANY);
    const approvals = await this.#open(proposal, waits, queued.length > 0);
    if (!approvals) return 'conflict';
    if (queued.length > 0)
      return { kind: 'queued', decisions, queued: all.map((one) => approvals[queued.indexOf(one)]) };

    const ids = approvals.map(({ id }) => id);
    const asks = approvals.some(({ verdict }) => verdict === 'ask');
    if (asks) this.#deadline ||= services.store.now() + policy.approvals.wait;
    if (services.draining() || (asks && services.store.now() >= this.#deadline)) {
      return { kind: 'awaiting', decisions, approvals: ids };
    }
    await this.#sleep(
      ids,
      Math.min(...approvals.map(({ verdict, dueAt }) => (verdict === 'ask' ? this.#deadline : Date.parse(dueAt)))),
    );
    return 'waited';
  }

  /** Takes back the recall windows that are still open, and the questions too unless the agent may return. */
  close(mayReturn: boolean): Promise<void> | undefined {
    return this.#joined.size > 0 ? this.#withdraw(mayReturn) : undefined;
  }

  async #hasRoomFor(waits: Standing[]): Promise<boolean> {
    const { services, tenant } = this.#exchange;
    const places = waits.reduce(
      (sum, { decision, status }) => sum + (status === 'new' ? placesOf(decision.call) : 0),
      0,
    );
    return places === 0 || (await services.approvals.placesTaken(tenant.name)) + places <= MAX_WAITING;
  }

  /** One approval for each call, opened if need be, and a place for the request's retries. Undefined on a conflict. */
  async #open(proposal: Proposal, waits: Standing[], queued: boolean): Promise<Approval[] | undefined> {
    const exchange = this.#exchange;
    const { resumption, session, run, turns, services } = exchange;
    const entries = waits.map((wait) => ({
      wait,
      approval:
        wait.status !== 'new' && wait.stored ? wait.stored.approval : newApproval(exchange, wait.decision, queued),
    }));
    const approvals = entries.map(({ approval }) => approval);
    if (approvals.every(({ id }) => this.#joined.has(id))) return approvals;

    const ids = [...new Set([...this.#joined, ...approvals.map(({ id }) => id)])];
    const place = resumption?.spell({ session: session.name, run: run.name, turns, proposal, approvals: ids }) ?? '';
    // An answer may come at the last moment, and is then good for as long again.
    const life = 2 * (Math.max(...approvals.map(({ expiresAt }) => Date.parse(expiresAt))) - services.store.now());
    const fresh = entries.filter(({ wait }) => wait.status === 'new');
    const transaction = merge(
      ...fresh.map(({ wait, approval }) =>
        merge(opening(exchange, wait, approval), queued ? queueing(exchange, wait, approval, proposal.form) : {}),
      ),
      resumption?.keeping(place, Math.max(life, 1000)) ?? {},
    );
    if ((await exchange.commit(() => transaction)).status !== 'ok') return undefined;
    exchange.session = session.after((transaction.writes ?? []).filter(([key]) => key === session.key));
    if (resumption) resumption.text = place;
    for (const id of ids) this.#joined.add(id);
    for (const { wait, approval } of fresh) announce(exchange, wait.decision, approval);
    return approvals;
  }

  /** Keeps the request alive until one of the approvals is no longer waiting, `until` comes, or the replica stops. */
  async #sleep(ids: string[], until: number): Promise<void> {
    const exchange = this.#exchange;
    const { services, client } = exchange;
    const started = performance.now();
    client?.keepAlive();
    try {
      while (services.store.now() < until && !services.draining()) {
        await new Promise<void>((wake) => {
          setTimeout(wake, Math.min(POLL, until - services.store.now()));
          client?.onLeave(wake);
        });
        if (client?.gone) throw new ReaderLeft();
        // The wait outlasts a store that is briefly away.
        const states = await services.approvals.states(ids).catch((error) => {
          if (error instanceof StoreError) return [];
          throw error;
        });
        if (states.some((state) => state !== 'waiting')) return;
      }
    } finally {
      client?.onLeave(undefined);
      exchange.elsewhere += performance.now() - started;
      exchange.trace?.wait(started, ids);
    }
  }

  async #withdraw(keepQuestions: boolean): Promise<void> {
    const { approvals, store } = this.#exchange.services;
    try {
      for (const id of this.#joined) {
        const stored = await approvals.get(id);
        if (stored?.state !== 'waiting' || stored.approval.queued) continue;
        if (!keepQuestions || stored.approval.verdict === 'hold')
          await store.commit(approvals.transition(stored, null));
      }
    } catch (error) {
      // They expire by themselves.
      if (!(error instanceof StoreError)) throw error;
    }
  }
}
