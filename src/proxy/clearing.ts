import type { Approval } from '../approvals/approval.ts';
import { placesOf } from '../approvals/approvals.ts';
import type { Shortfall } from '../budgets/meters.ts';
import type { DispatchedCall } from '../conversation/reply.ts';
import type { Decision } from '../gate/decision.ts';
import { merge, StoreError, type Transaction } from '../store/store.ts';
import { reload } from './admit.ts';
import { CONFIRM, effectsOf } from './confirm.ts';
import { type Cleared, checkBudgets, dispatch, dispatchUnrecorded, overBudget } from './dispatch.ts';
import type { Exchange } from './exchange.ts';
import { deny, judge } from './judge.ts';
import type { Proposal, Waiting } from './proposal.ts';
import { queueing } from './queue.ts';
import { recordRefusal } from './record.ts';
import { noteStoreFailure } from './services.ts';
import {
  announce,
  granted,
  heardField,
  newApproval,
  opening,
  type Standing,
  standings,
  waitOn,
  withdraw,
} from './waits.ts';

const MAX_WAITING = 1000;
const MAX_CONFLICTS = 100;

/** What became of a proposal. */
export type Clearance = { proposal: Proposal; decisions: Cleared[] } & (
  | { kind: 'dispatched'; calls: DispatchedCall[] }
  /** Every decision is a denial. If `final`, asking the model again cannot help. */
  | { kind: 'refused'; final: boolean }
  /** The user must say yes in the chat. */
  | { kind: 'confirm' }
  /** Nobody has answered in time. */
  | { kind: 'awaiting'; approvals: string[] }
  /** The calls with an approval will be delivered later; the others did not run. */
  | { kind: 'queued'; queued: (Approval | undefined)[] }
);

/** Takes the proposals of one request from decision, through any wait, to dispatch. */
export class Clearing {
  readonly #exchange: Exchange;
  /** The approvals that this request has waited on. */
  readonly #joined = new Set<string>();
  /** When a wait for a person ends. */
  #deadline = 0;

  constructor(exchange: Exchange) {
    this.#exchange = exchange;
  }

  /** Everything is decided again after each wait, and whenever the store has changed under a decision. */
  async clear(first: Proposal): Promise<Clearance> {
    const exchange = this.#exchange;
    let proposal = first;
    let decisions: Decision[] = [];
    this.#deadline = 0;
    try {
      for (let conflicts = 0; ; ) {
        for (const id of exchange.resumed ? (exchange.resumption?.waiting?.approvals ?? []) : []) this.#joined.add(id);
        proposal = exchange.resumed ?? proposal;
        exchange.resumed = undefined;
        exchange.followPolicy();
        exchange.checkKey();
        const calls = proposal.calls.map(({ call }) => call);
        decisions = await judge(exchange, exchange.situation(proposal.form === 'tools'), calls);
        const step = await this.#step(proposal, decisions);
        if (typeof step === 'object') return step;
        if (step === 'conflict' && ++conflicts > MAX_CONFLICTS)
          throw new StoreError('the session is changing too fast');
        // Requests that race in one session spread out, so that each gets its turn.
        if (step === 'conflict' && conflicts > 1)
          await new Promise((wake) => setTimeout(wake, Math.random() * 10 * conflicts));
        await reload(exchange);
      }
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      if (!exchange.blind) noteStoreFailure(exchange.services, error);
      exchange.blind = true;
      const calls = dispatchUnrecorded(exchange, decisions);
      if (calls) return { kind: 'dispatched', proposal, decisions, calls };
      const message = 'The store that holds the budgets is unavailable, so no call can be made now.';
      return this.#refuse(
        proposal,
        decisions.map((decision) => deny(decision, 'store_unavailable', message)),
        true,
      );
    }
  }

  /** Call when the request ends. Questions stay open only for an agent that may come back; recall windows never do. */
  async close(mayReturn: boolean): Promise<void> {
    if (this.#joined.size > 0)
      await withdraw(this.#exchange, this.#joined, ({ verdict }) => !mayReturn || verdict === 'hold');
  }

  async #step(proposal: Proposal, judged: Decision[]): Promise<Clearance | 'conflict' | 'waited'> {
    const exchange = this.#exchange;
    const { services, session, resumption } = exchange;
    if (judged.some(({ verdict }) => verdict === 'deny')) {
      // A resume may have come while the model was at work.
      const before = services.controls.state;
      const paused = !exchange.blind && judged.some(({ reason }) => reason === 'paused');
      return paused && (await services.controls.refresh()) !== before ? 'conflict' : this.#refuse(proposal, judged);
    }
    if (exchange.blind) throw new StoreError('it failed earlier in this request');
    if (proposal.confirmed && !session.get(CONFIRM)) return this.#taken(proposal, judged);
    const confirmed = proposal.confirmed !== undefined && proposal.confirmed === effectsOf(judged);
    let decisions = judged.map((decision): Cleared => {
      if (decision.verdict !== 'confirm') return decision;
      if (confirmed) return { ...decision, verdict: 'allow', reason: 'confirmed' };
      // With no chat to ask in, an operator is asked.
      return proposal.form === 'direct' ? { ...decision, verdict: 'ask' } : decision;
    });
    const spent: Transaction[] = [resumption?.ending ?? {}];
    if (proposal.confirmed)
      spent.push({ expect: [session.unchanged(CONFIRM)], writes: [[session.key, CONFIRM, null]] });

    if (decisions.some(({ verdict }) => verdict !== 'allow')) {
      const waits = await standings(
        exchange,
        decisions.filter(({ verdict }) => verdict === 'ask' || verdict === 'hold'),
        this.#joined,
      );
      const step = await this.#wait(proposal, decisions, waits);
      if (step !== 'granted') return step;
      for (const { decision, stored } of waits) {
        if (!stored) continue;
        decisions = decisions.with(decisions.indexOf(decision), granted(decision, stored));
        spent.push(services.approvals.transition(stored, 'used'));
      }
    }

    const result = await dispatch(exchange, proposal, decisions, () => merge(...spent));
    if (result.status === 'conflict') return 'conflict';
    if (result.status === 'exhausted') return this.#exhausted(proposal, decisions, result.shortfall);
    if (resumption) resumption.text = null;
    return { kind: 'dispatched', proposal, decisions, calls: result.calls };
  }

  async #wait(
    proposal: Proposal,
    decisions: Decision[],
    waits: Standing[],
  ): Promise<Clearance | 'conflict' | 'waited' | 'granted'> {
    const exchange = this.#exchange;
    const { services, policy } = exchange;
    const those = (...statuses: Standing['status'][]) => waits.filter(({ status }) => statuses.includes(status));
    const standingOf = (decision: Decision) => waits.find((wait) => wait.decision === decision);
    if (those('taken').length > 0) return this.#taken(proposal, decisions);
    for (const { stored } of those('declined')) {
      if (stored) exchange.defer({ writes: [[exchange.session.key, heardField(stored.approval), exchange.run.name]] });
    }
    if (those('declined').length > 0)
      return this.#refuse(
        proposal,
        decisions.map((decision) => declined(decision, standingOf(decision))),
      );

    const confirms = decisions.some(({ verdict }) => verdict === 'confirm');
    const shortfall = confirms || those('new').length > 0 ? await checkBudgets(exchange, decisions) : undefined;
    if (shortfall) return this.#exhausted(proposal, decisions, shortfall);
    if (confirms) return { kind: 'confirm', proposal, decisions };

    // A queued call cannot go together with the others, so they are left for the model to send again.
    const isQueued = ({ decision, status }: Standing) =>
      status === 'queued' ||
      (status === 'new' && decision.verdict === 'hold' && !!policy.tool(decision.call.name)?.deliver);
    const queued = waits.filter(isQueued);
    const fresh = (queued.length > 0 ? queued : waits).filter(({ status }) => status === 'new');
    const places = fresh.reduce((sum, { decision }) => sum + placesOf(decision.call), 0);
    if (places > 0 && (await services.approvals.placesTaken(exchange.tenant.name)) + places > MAX_WAITING) {
      const message = 'Too many calls, or too large ones, are waiting for approval. Tell the user to try again later.';
      return this.#refuse(
        proposal,
        decisions.map((decision) => deny(decision, 'too_many_approvals', message)),
        true,
      );
    }
    if (!(await this.#open(proposal, queued.length > 0 ? queued : waits, queued.length > 0))) return 'conflict';
    if (queued.length > 0) {
      const approvals = decisions.map(
        (decision) => queued.find((wait) => wait.decision === decision)?.stored?.approval,
      );
      return { kind: 'queued', proposal, decisions, queued: approvals };
    }

    const waiting = those('new', 'waiting').flatMap(({ stored }) => stored?.approval ?? []);
    if (waiting.length === 0) return 'granted';
    const ids = waiting.map(({ id }) => id);
    const asks = waiting.some(({ verdict }) => verdict === 'ask');
    if (asks) this.#deadline ||= services.store.now() + policy.approvals.wait;
    if (services.draining() || (asks && services.store.now() >= this.#deadline)) {
      return { kind: 'awaiting', proposal, decisions, approvals: ids };
    }
    const ends = waiting.map(({ verdict, dueAt }) => (verdict === 'ask' ? this.#deadline : Date.parse(dueAt)));
    await waitOn(exchange, ids, Math.min(...ends));
    return 'waited';
  }

  /** Opens the approvals that are missing, and keeps the request's place for its retries. False on a conflict. */
  async #open(proposal: Proposal, waits: Standing[], queued: boolean): Promise<boolean> {
    const exchange = this.#exchange;
    const { resumption, session, run, turns, services } = exchange;
    const opened = new Map(
      waits
        .filter(({ status }) => status === 'new')
        .map((wait) => [wait, newApproval(exchange, wait.decision, queued)]),
    );
    const approvals = waits.flatMap((wait) => opened.get(wait) ?? wait.stored?.approval ?? []);
    if (opened.size === 0 && approvals.every(({ id }) => this.#joined.has(id))) return true;
    if (opened.size === 0 && waits.every(({ status }) => status === 'granted')) return true;

    const place = JSON.stringify({
      session: session.name,
      run: run.name,
      turns,
      proposal,
      approvals: approvals.map(({ id }) => id),
    } satisfies Waiting);
    // An answer may come at the last moment, and is then good for as long again.
    const life = 2 * (Math.max(...approvals.map(({ expiresAt }) => Date.parse(expiresAt))) - services.store.now());
    const parts = [...opened].map(([wait, approval]) =>
      merge(opening(exchange, wait, approval), queued ? queueing(exchange, wait, approval, proposal.form) : {}),
    );
    const { result, transaction } = await exchange.commit(() =>
      merge(...parts, resumption?.keeping(place, Math.max(life, 1000)) ?? {}),
    );
    if (result.status !== 'ok') return false;
    exchange.session = session.after((transaction.writes ?? []).filter(([key]) => key === session.key));
    if (resumption) resumption.text = place;
    for (const { id } of approvals) this.#joined.add(id);
    for (const [wait, approval] of opened) {
      wait.stored = { approval, state: 'waiting' };
      announce(exchange, wait.decision, approval);
    }
    return true;
  }

  #exhausted(proposal: Proposal, decisions: Decision[], shortfall: Shortfall): Clearance {
    const over = overBudget(shortfall);
    const message = `${over.message} Do not try to get round it. Tell the user that the limit has been reached.`;
    const refused = decisions.map((decision, i) =>
      i === shortfall.item ? deny(decision, 'budget', message, { rule: over.rule }) : decision,
    );
    return this.#refuse(proposal, refused);
  }

  #taken(proposal: Proposal, decisions: Decision[]): Clearance {
    const message = 'It has already been dispatched, to another try of this same request.';
    return this.#refuse(
      proposal,
      decisions.map((decision) => deny(decision, 'already_dispatched', message)),
      true,
    );
  }

  #refuse(proposal: Proposal, judged: Cleared[], final = false): Clearance {
    const message = 'Another call in the same reply was refused.';
    const decisions = judged.map((decision) =>
      decision.verdict === 'deny' ? decision : deny(decision, 'sibling', message),
    );
    for (const { approval, by, note, ...decision } of decisions)
      recordRefusal(this.#exchange, decision, true, { approval, by, note });
    return { kind: 'refused', proposal, decisions, final };
  }
}

function declined(decision: Decision, standing: Standing | undefined): Cleared {
  if (standing?.status !== 'declined' || !standing.stored) return decision;
  const { approval, answer } = standing.stored;
  const reason = approval.verdict === 'hold' ? 'recalled' : 'declined';
  const note = answer?.note ? ` Their note: ${answer.note}` : '';
  const message = `A person ${reason} this call. Do not send it again.${note}`;
  return deny(decision, reason, message, {
    rule: decision.rule,
    approval: approval.id,
    by: answer?.by,
    note: answer?.note,
  });
}
