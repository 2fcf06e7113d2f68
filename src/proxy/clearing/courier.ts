import type { StoredApproval } from '../../approvals/approvals.ts';
import { post } from '../../approvals/post.ts';
import type { Call } from '../../conversation/conversation.ts';
import type { Memory, Ruling } from '../../gate/decision.ts';
import { named } from '../../sessions/ids.ts';
import { Session } from '../../sessions/session.ts';
import { merge, StoreError, type Transaction } from '../../store/store.ts';
import { isTenant } from '../exchange/access.ts';
import { reload } from '../exchange/admit.ts';
import { Exchange } from '../exchange/exchange.ts';
import { count, entryFor } from '../exchange/record.ts';
import type { Services } from '../exchange/services.ts';
import { dispatch, overBudget } from './dispatch.ts';
import { judge } from './judge.ts';
import { announce, newApproval, opening } from './opening.ts';
import { callBody } from './preview.ts';
import { QUEUE, type QueuedCall, queuedKey, queueing, readQueued, type Slot, slotField } from './queue.ts';
import { effectChanged, granted, isDue } from './standing.ts';

const POLL = 250;
const AT_ONCE = 16;
const MAX_PAUSE = 600_000;
/** How long a queued call that has been dealt with is remembered, so that its run does not queue it again. */
const AFTERLIFE = 3_600_000;

/** Dispatches queued calls when they fall due, and posts each until its URL has taken it. Every replica runs one. */
export class Courier {
  readonly #services: Services;
  readonly #busy = new Map<string, Promise<void>>();
  #timer: NodeJS.Timeout | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  start(): void {
    this.#timer = setTimeout(async () => {
      await this.#guard(this.#round());
      if (this.#timer) this.start();
    }, POLL).unref();
  }

  async stop(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    await Promise.all(this.#busy.values());
  }

  async #round(): Promise<void> {
    const { store, approvals } = this.#services;
    const [queue] = await store.read([[QUEUE]]);
    if (!queue?.size) return;
    const states = await approvals.states([...queue.keys()]);
    const due = [...queue].flatMap(([id, text], i) => {
      const slot: Slot = JSON.parse(text);
      return slot.at <= store.now() || (!slot.call && states[i] !== 'waiting')
        ? { id, slot, order: Math.random() }
        : [];
    });
    // In random order, so that calls that are paused cannot keep the others from their turn.
    for (const { id, slot } of due.sort((a, b) => a.order - b.order)) {
      if (this.#busy.has(id) || this.#busy.size >= AT_ONCE || !this.#timer) continue;
      this.#busy.set(
        id,
        this.#guard(this.#handle(id, slot)).finally(() => this.#busy.delete(id)),
      );
    }
  }

  /** What the store could not do is tried again in a later round. */
  #guard(work: Promise<void>): Promise<void> {
    return work.catch((error) => {
      if (!(error instanceof StoreError))
        this.#services.log.error({ err: error }, 'a queued call could not be handled');
    });
  }

  async #handle(id: string, slot: Slot): Promise<void> {
    const services = this.#services;
    const [stored, [fields]] = await Promise.all([services.approvals.get(id), services.store.read([readQueued(id)])]);
    const text = fields?.get('call');
    if (!stored || !text || stored.state === 'declined') {
      await services.store.commit(this.#done(id, slot));
      return;
    }
    const queued: QueuedCall = JSON.parse(text);
    const { tenant, model, session, run, tool, arguments: args } = stored.approval;
    const policy = services.policy();
    const conversation = { model, messages: [], tools: queued.tool ? [queued.tool] : [], stream: false, settings: {} };
    const exchange = new Exchange(services, { policy, tenant: policy.tenant(tenant), conversation });
    exchange.given = queued.given;
    exchange.session = new Session(named(session), new Map(), exchange);
    exchange.run = named(run);
    const call = { name: tool, arguments: args };
    const ready = slot.call ? slot : await this.#dispatch(exchange, call, { stored, queued, slot });
    if (ready) await this.#deliver(exchange, call, id, ready);
  }

  /** Decides the call again. Answers its new slot if it has been dispatched. */
  async #dispatch(
    exchange: Exchange,
    call: Call,
    { stored, queued, slot }: { stored: StoredApproval; queued: QueuedCall; slot: Slot },
  ): Promise<Slot | undefined> {
    const { approvals, store } = this.#services;
    const { approval, state } = stored;
    const drop = async (ruling: Ruling) => {
      const entry = entryFor(exchange, 'refused', call, ruling, { approval: approval.id });
      const { status } = await store.commit(
        merge(approvals.transition(stored, null), this.#done(approval.id, slot), { appends: [entry] }),
      );
      if (status === 'ok') count(exchange, call.name, ruling);
      return undefined;
    };
    if (state === 'used') return undefined;
    if (state === 'waiting' && !isDue(approval, store.now())) {
      return slot.at <= store.now()
        ? drop({ verdict: 'deny', reason: 'expired', message: 'Nobody approved it in time.' })
        : undefined;
    }
    await reload(exchange);
    const { controls } = exchange;
    if (controls.isPaused(approval.tenant, call.name)) return undefined;
    if (!isTenant(exchange.policy, controls, approval.tenant)) {
      return drop({ verdict: 'deny', reason: 'unlisted', message: 'Its tenant no longer exists.' });
    }

    const memory: Memory = {
      calls: exchange.session.calls,
      tainted: queued.tainted,
      isGrounded: (value) => queued.grounded.includes(value),
      streak: () => 0,
    };
    const [decision] = await judge(exchange, { ...exchange.situation(queued.tool !== undefined), memory }, [call]);
    const to = exchange.policy.tool(call.name)?.deliver;
    if (!decision || decision.verdict === 'deny') return decision && drop(decision);
    if (!to) return drop({ verdict: 'deny', reason: 'unlisted', message: 'The tool no longer has a deliver URL.' });

    const changed = effectChanged(approval, decision);
    const needsPerson = decision.verdict === 'ask' || decision.verdict === 'confirm';
    if (needsPerson ? changed || state !== 'approved' : changed && decision.verdict === 'hold') {
      const next = newApproval(exchange, decision, true);
      const standing = { decision, field: queued.field, stored };
      const parts = [
        opening(exchange, standing, next),
        queueing(exchange, standing, next, 'tools'),
        this.#done(approval.id, slot),
      ];
      if ((await exchange.commit(() => merge(...parts))).status === 'ok') announce(exchange, decision, next);
      return undefined;
    }

    const slotOf = ([id]: string[]): Slot => ({ at: 0, call: id, tries: 0, to });
    const result = await dispatch(exchange, { calls: [], form: 'direct' }, [granted(decision, stored)], (ids) =>
      merge(approvals.transition(stored, 'used'), { writes: [slotField(approval.id, slotOf(ids))] }),
    );
    if (result.status === 'exhausted') return drop(overBudget(result.shortfall));
    return result.status === 'dispatched' ? slotOf(result.calls.map(({ id }) => id)) : undefined;
  }

  /** Whoever moves the slot on makes the try. If that replica dies, another tries when the slot falls due again. */
  async #deliver(exchange: Exchange, call: Call, id: string, slot: Slot): Promise<void> {
    const { store, metrics, log } = this.#services;
    const { to, tries = 0, call: callId } = slot;
    if (!to || !callId) return;
    const move = async (from: Slot, next: Slot) =>
      (await store.commit({ expect: [slotField(id, from)], writes: [slotField(id, next)] })).status === 'ok';
    const mine = { ...slot, at: store.now() + to.timeout + 1000, tries: tries + 1 };
    if (!(await move(slot, mine))) return;
    try {
      await post({
        ...to,
        body: callBody(exchange, call, callId),
        id: callId,
        secret: exchange.policy.approvals.secret,
      });
    } catch (error) {
      metrics.webhookFailures.inc({ kind: 'deliver' });
      log.warn(
        { call: callId, tool: call.name, cause: (error as Error).message },
        'a delivery failed, and will be tried again',
      );
      const pause = Math.min(500 * 2 ** tries, MAX_PAUSE);
      await move(mine, { ...mine, at: store.now() + pause, to: exchange.policy.tool(call.name)?.deliver ?? to });
      return;
    }
    await store.commit(this.#done(id, mine));
  }

  #done(id: string, slot: Slot): Transaction {
    const leaves: Transaction = {
      expect: [slotField(id, slot)],
      writes: [slotField(id, null)],
      deletes: [queuedKey(id)],
    };
    return merge(leaves, this.#services.approvals.expiring(id, AFTERLIFE));
  }
}
