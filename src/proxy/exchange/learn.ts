import { type Amount, MAX_UNITS, ONE } from '../../budgets/amount.ts';
import { correction } from '../../budgets/meters.ts';
import { runStart } from '../../conversation/conversation.ts';
import { spendsOf } from '../../gate/decide.ts';
import { provesFailure } from '../../sessions/memory.ts';
import { type Field, merge, type Transaction } from '../../store/store.ts';
import type { Exchange } from './exchange.ts';
import { entryFor, toolLabel } from './record.ts';

/** Stores what the history teaches, and releases what it shows to have failed. False if the session changed meanwhile. */
export async function learn(exchange: Exchange): Promise<boolean> {
  const { session, services, tenant } = exchange;
  const { writes, released } = session.lessons();
  const seeds = hasUncounted(exchange);
  if (writes.length === 0 && !seeds) return true;
  const changes: Field[] = seeds ? [...writes, [session.key, 'revision', 'seeded']] : writes;

  const releases = released.map((call) => {
    const { receipts = [], spends } = call.open ?? {};
    const ruling = { verdict: 'allow', reason: 'rule', message: 'Its result shows that it did not run.' } as const;
    const entry = entryFor(exchange, 'released', call, ruling, { call: call.id, spends });
    return merge(correction(receipts, 0, services.store.now()), { appends: [entry] });
  });
  const { status } = await exchange.commit((slack) =>
    merge(
      { expect: [session.unchanged('revision')], writes: changes },
      ...releases,
      seeds ? countHistory(exchange, slack) : {},
    ),
  );
  if (status !== 'ok') return false;
  exchange.session = session.after(changes);
  for (const call of released) {
    for (const [unit, units] of Object.entries(call.open?.spends ?? {})) {
      services.metrics.released.inc({ tenant: tenant.name, tool: toolLabel(exchange, call.name), unit }, units);
    }
  }
  return true;
}

/** The same for a session that this request has just begun. No other can know of it, so that needs no trip of its own. */
export function learnLater(exchange: Exchange): void {
  const { session } = exchange;
  // With no revision, the session is as the dispatch expects it both before and after.
  const writes = session.lessons().writes.filter(([, field]) => field !== 'revision');
  const counts = hasUncounted(exchange);
  if (writes.length > 0) exchange.session = session.after(writes);
  if (writes.length > 0 || counts)
    exchange.seed = (slack) => merge({ writes }, counts ? countHistory(exchange, slack) : {});
}

function hasUncounted({ session, history, policy }: Exchange): boolean {
  return session.isNew && history.length > 0 && policy.budgets.some(({ per }) => per !== 'tenant');
}

/** Counts the calls of a history that the proxy has not seen against the budgets of its session and run. */
function countHistory(exchange: Exchange, slack: number): Transaction {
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
  // A run that spans sessions was charged for these calls when they were dispatched.
  if (!exchange.account.sharedRun) reservation.add(totals.run, { enforced: false, per: 'run' });
  return reservation.transaction;
}
