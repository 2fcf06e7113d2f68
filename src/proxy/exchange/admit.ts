import { type Amount, MAX_UNITS, ONE } from '../../budgets/amount.ts';
import { correction } from '../../budgets/meters.ts';
import { Controls } from '../../controls/controls.ts';
import { runStart } from '../../conversation/conversation.ts';
import { spendsOf } from '../../gate/decide.ts';
import { COPIES } from '../../ollama/upstream.ts';
import { type Named, named, sessionKey } from '../../sessions/ids.ts';
import { provesFailure } from '../../sessions/memory.ts';
import { anchorById, anchorByTicket } from '../../sessions/recognise.ts';
import { Session } from '../../sessions/session.ts';
import { type Field, merge, type Read, StoreError, type Transaction } from '../../store/store.ts';
import type { Exchange } from './exchange.ts';
import type { Waiting } from './proposal.ts';
import { entryFor, toolLabel } from './record.ts';
import { noteStoreFailure } from './services.ts';

/** How often a request starts over because a racing one has changed its session. */
export const MAX_CONFLICTS = 100;

/**
 * Finds the request's session and run, and settles what its history reports. The same trip brings the controls up to
 * date, after which the key is checked again. If the store fails, the request goes on blind and dispatches nothing.
 */
export async function admit(exchange: Exchange): Promise<void> {
  try {
    const known = await lookUp(exchange);
    const waiting = exchange.resumption?.waiting;
    if (waiting && (await isLive(exchange, waiting))) await resume(exchange, waiting);
    else {
      await recognise(exchange, known);
      Object.assign(exchange, exchange.session.run(exchange.given.run));
    }
    timeResults(exchange);
    for (let conflicts = 0; !(await learn(exchange)); conflicts++) {
      if (conflicts === MAX_CONFLICTS) throw new StoreError('the session is changing too fast');
      await reload(exchange);
    }
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    noteStoreFailure(exchange.services, error);
    exchange.blind = true;
    Object.assign(exchange, exchange.session.run(exchange.given.run));
  }
}

/** Reads again all that a decision rests on. If a twin of the request has begun to wait, joins it. */
export async function reload(exchange: Exchange): Promise<void> {
  exchange.followPolicy();
  const before = exchange.resumption?.text;
  await readState(exchange, exchange.session);
  const waiting = exchange.resumption?.text === before ? undefined : exchange.resumption?.waiting;
  if (waiting) await resume(exchange, waiting);
}

/** Reads the session that a header or a call id names, if any. */
async function lookUp(exchange: Exchange): Promise<Named | undefined> {
  const { given, history, messages } = exchange;
  const byId = anchorById(history, messages);
  const name = given.session ?? byId?.session;
  const known = name === undefined ? undefined : named(name);
  exchange.anchor = byId?.session === known?.id ? byId : undefined;
  await readState(exchange, known);
  exchange.checkKey();
  return known;
}

async function recognise(exchange: Exchange, known: Named | undefined): Promise<void> {
  const { given, history, messages, services, tenant } = exchange;
  // An id or a header has found the session. A ticket may still be needed to tell which reply the results belong to.
  const latestHasId = (exchange.anchor?.at ?? -1) >= (history.at(-1)?.at ?? -1);
  if (given.session !== undefined ? exchange.session.isNew || latestHasId : known && latestHasId) return;
  const scope = { tenant: tenant.name, session: given.session === undefined ? undefined : known?.id };
  const { sessionIdle } = exchange.policy.limits;
  const { anchor, examples, tickets } = await anchorByTicket(services.store, scope, messages, sessionIdle);
  if (tickets.pushes?.length) exchange.defer(tickets);
  if (!known) exchange.examples = examples;
  if (!anchor || (known && anchor.session !== known.id)) return;
  exchange.anchor = anchor;
  await readState(exchange, known ?? named(anchor.session));
}

async function readState(exchange: Exchange, session: Named | undefined): Promise<void> {
  const { services, resumption, tenant } = exchange;
  const reads: Read[] = [Controls.version];
  if (resumption) reads.push(resumption.read);
  if (session) reads.push([sessionKey(tenant.name, session.id)]);
  const answers = await services.store.read(reads);
  if (resumption) resumption.text = answers[1]?.get('place') ?? null;
  if (session) {
    const held = exchange.session.size;
    exchange.session = new Session(session, answers.at(-1) ?? new Map(), exchange);
    exchange.client?.hold(COPIES * Math.max(0, exchange.session.size - held));
  }
  await services.controls.refresh(answers[0]);
}

/** Whether the wait still matters. Its call may have expired, or been dispatched later in the conversation. */
async function isLive({ services }: Exchange, { approvals }: Waiting): Promise<boolean> {
  const stored = await Promise.all(approvals.map((id) => services.approvals.get(id)));
  return stored.some((entry) => entry && (entry.state !== 'used' || entry.approval.queued));
}

async function resume(exchange: Exchange, waiting: Waiting): Promise<void> {
  exchange.run = named(waiting.run);
  exchange.turns = waiting.turns;
  exchange.resumed = waiting.proposal;
  await readState(exchange, named(waiting.session));
}

function timeResults(exchange: Exchange): void {
  const { services, session, anchor, tenant, history } = exchange;
  if (!session.last || session.last.id !== anchor?.reply || history.at(-1)?.text === undefined) return;
  const seconds = Math.max(0, services.store.now() - session.last.time) / 1000;
  for (const name of session.last.tools) {
    services.metrics.toolLatency.observe({ tenant: tenant.name, tool: toolLabel(exchange, name) }, seconds);
  }
}

/** Stores what the history teaches, and releases what it shows to have failed. False if the session changed meanwhile. */
async function learn(exchange: Exchange): Promise<boolean> {
  const { session, services, tenant } = exchange;
  const { writes, released } = session.lessons();
  const seeds =
    session.isNew && exchange.history.length > 0 && exchange.policy.budgets.some(({ per }) => per !== 'tenant');
  if (writes.length === 0 && !seeds) return true;
  const changes: Field[] = seeds ? [...writes, [session.key, 'revision', 'seeded']] : writes;

  const releases = released.map((call) => {
    const { receipts = [], spends } = call.open ?? {};
    const ruling = { verdict: 'allow', reason: 'rule', message: 'Its result shows that it did not run.' } as const;
    const entry = entryFor(exchange, 'released', call, ruling, { call: call.id, spends });
    return merge(correction(receipts, 0, services.store.now()), { appends: [entry] });
  });
  const { result } = await exchange.commit((slack) =>
    merge(
      { expect: [session.unchanged('revision')], writes: changes },
      ...releases,
      seeds ? seed(exchange, slack) : {},
    ),
  );
  if (result.status !== 'ok') return false;
  exchange.session = session.after(changes);
  for (const call of released) {
    for (const [unit, units] of Object.entries(call.open?.spends ?? {})) {
      services.metrics.released.inc({ tenant: tenant.name, tool: toolLabel(exchange, call.name), unit }, units);
    }
  }
  return true;
}

/** Counts the calls of a history that the proxy has not seen against the budgets of its session and run. */
function seed(exchange: Exchange, slack: number): Transaction {
  const { policy, tenant, history, messages } = exchange;
  const situation = exchange.situation(false);
  const start = runStart(messages);
  const totals = { session: new Map<string, Amount>(), run: new Map<string, Amount>() };
  const most = MAX_UNITS * ONE;
  for (const call of history) {
    if (provesFailure(policy, tenant, call)) continue;
    for (const [unit, amount] of [...spendsOf(situation, call), ['calls', ONE] as const]) {
      for (const total of call.at > start ? [totals.session, totals.run] : [totals.session]) {
        total.set(unit, Math.min((total.get(unit) ?? 0) + amount, most));
      }
    }
  }
  const reservation = exchange.reservation(slack);
  reservation.add(totals.session, { enforced: false, per: 'session' });
  reservation.add(totals.run, { enforced: false, per: 'run' });
  return reservation.transaction;
}
