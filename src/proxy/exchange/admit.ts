import { Controls } from '../../controls/controls.ts';
import { COPIES } from '../../ollama/upstream.ts';
import { type Named, named, sessionKey } from '../../sessions/ids.ts';
import { anchorById, anchorByTicket, type Recognition } from '../../sessions/recognise.ts';
import { Session } from '../../sessions/session.ts';
import { type Read, StoreError } from '../../store/store.ts';
import type { Exchange } from './exchange.ts';
import { learn, learnLater } from './learn.ts';
import type { Waiting } from './proposal.ts';
import { toolLabel } from './record.ts';
import { noteStoreFailure } from './services.ts';

/** How often a request starts over because a racing one has changed its session. */
export const MAX_CONFLICTS = 100;

/**
 * Finds the request's session and run, and settles what its history reports. The same trip brings the controls up to
 * date, after which the key is checked again. If the store fails, the request goes on blind and dispatches nothing.
 */
export async function admit(exchange: Exchange): Promise<void> {
  try {
    const fresh = exchange.session;
    const known = identify(exchange);
    // With no name to go by, the same trip takes a ticket, unless the request may be the retry of one that waits.
    const [, early] = await Promise.all([
      readState(exchange, known),
      known ? undefined : takeTicket(exchange, undefined, exchange.resumption?.read),
    ]);
    exchange.checkKey();
    const waiting = exchange.resumption?.waiting;
    if (waiting && (await isLive(exchange, waiting))) await resume(exchange, waiting);
    else {
      await recognise(exchange, known, early);
      Object.assign(exchange, exchange.session.run(exchange.given.run));
    }
    timeResults(exchange);
    if (exchange.session === fresh) return learnLater(exchange);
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
  exchange.catchUp();
  if (exchange.seed) await exchange.save();
  const before = exchange.resumption?.text;
  await readState(exchange, exchange.session);
  const waiting = exchange.resumption?.text === before ? undefined : exchange.resumption?.waiting;
  if (waiting) await resume(exchange, waiting);
}

/** The session that a header or a call id names, if any. */
function identify(exchange: Exchange): Named | undefined {
  const { given, history, messages } = exchange;
  const byId = anchorById(history, messages);
  const name = given.session ?? byId?.session;
  const known = name === undefined ? undefined : named(name);
  exchange.anchor = byId?.session === known?.id ? byId : undefined;
  return known;
}

async function recognise(exchange: Exchange, known: Named | undefined, early: Recognition | undefined): Promise<void> {
  const { given, history } = exchange;
  // An id or a header has found the session. A ticket may still be needed to tell which reply the results belong to.
  const latestHasId = (exchange.anchor?.at ?? -1) >= (history.at(-1)?.at ?? -1);
  if (given.session !== undefined ? exchange.session.isNew || latestHasId : known && latestHasId) return;
  const { anchor, examples, tickets, ticketBack } = early ?? (await takeTicket(exchange, known)) ?? {};
  if (tickets?.pushes?.length) exchange.defer(tickets);
  if (!known) exchange.examples = examples;
  if (!anchor || (known && anchor.session !== known.id)) return;
  exchange.anchor = anchor;
  exchange.ticketBack = ticketBack;
  await readState(exchange, known ?? named(anchor.session));
}

function takeTicket(exchange: Exchange, known: Named | undefined, unless?: [key: string, field: string]) {
  const { given, messages, services, tenant, policy } = exchange;
  const scope = { tenant: tenant.name, session: given.session === undefined ? undefined : known?.id };
  return anchorByTicket(services.store, scope, messages, { life: policy.limits.sessionIdle, unless });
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
  exchange.controls = await services.controls.refresh(answers[0]);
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
