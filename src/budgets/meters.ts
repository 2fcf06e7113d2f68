import { type Charge, NEVER, type Transaction, tenantKey } from '../store/store.ts';
import { formatDuration } from '../text/duration.ts';
import { type Amount, type Spends, toUnits } from './amount.ts';
import type { Budget } from './budget.ts';
import { bucketAt } from './window.ts';

/** Whose budgets a charge goes to. */
export interface Account {
  tenant: string;
  session: string;
  run: string;
  /** The client named the run and not the session, so the run is one across sessions. */
  sharedRun?: boolean;
}

/** Where and when an amount was charged, so that it can be corrected in that same window. */
export type Receipt = [meter: string, bucket: number, amount: Amount, time: number];

/** A budget that had no room for an amount. */
export interface Shortfall {
  budget: Budget;
  limit: Amount;
  used: Amount;
  amount: Amount;
  freeAt: number;
  /** Which call of the reply it was for. */
  item: number;
}

type BudgetCharge = Charge & Pick<Shortfall, 'budget' | 'item'>;

/** A budget that changes its unit, or gains or loses its window, counts from zero. Other edits keep the count. */
export function meterKey(budget: Budget, account: Account): string {
  const { session, run, sharedRun } = account;
  const scope = { tenant: '', session: `:${session}`, run: `:${sharedRun ? '' : session}:${run}` }[budget.per];
  return tenantKey(account.tenant, `meter:${budget.name}:${budget.unit}:${budget.window ? 'window' : 'total'}${scope}`);
}

/** The charges of one transaction. */
export class Reservation {
  readonly #account: Account;
  readonly #budgets: readonly Budget[];
  readonly #limitOf: (budget: Budget) => Amount;
  readonly #now: number;
  readonly #slack: number;
  readonly #charges: BudgetCharge[] = [];
  readonly #keep = new Map<string, number>();
  #notAfter = NEVER;

  constructor(terms: {
    account: Account;
    budgets: readonly Budget[];
    limitOf(budget: Budget): Amount;
    now: number;
    slack: number;
  }) {
    this.#account = terms.account;
    this.#budgets = terms.budgets;
    this.#limitOf = terms.limitOf;
    this.#now = terms.now;
    this.#slack = terms.slack;
  }

  /** Charges every budget of each unit, or those `per` one scope. Unless `enforced`, the amounts are only counted. */
  add(
    spends: Spends,
    { enforced, item = 0, per }: { enforced: boolean; item?: number; per?: Budget['per'] },
  ): Receipt[] {
    const receipts: Receipt[] = [];
    for (const budget of this.#budgets) {
      const amount = spends.get(budget.unit);
      if (!amount || (per && per !== budget.per)) continue;
      const meter = meterKey(budget, this.#account);
      const { bucket, notAfter } = bucketAt(budget.window, this.#now, this.#slack);
      this.#notAfter = Math.min(this.#notAfter, notAfter);
      this.#charges.push({ meter, bucket, amount, limit: enforced ? this.#limitOf(budget) : undefined, budget, item });
      // The meters of a session and its run live as long as the session does.
      if (budget.per === 'tenant' && budget.window) this.#keep.set(meter, bucket - this.#now + 60_000);
      receipts.push([meter, bucket, amount, this.#now]);
    }
    return receipts;
  }

  get transaction(): Transaction {
    return { notAfter: this.#notAfter, charges: this.#charges, keep: [...this.#keep] };
  }
}

/** Explains why the store had no room for one of the charges of a transaction. */
export function shortfallOf(
  { charges = [] }: Transaction,
  result: { charge: number; used: Amount; freeAt: number },
): Shortfall {
  // Only a reservation gives a charge a limit.
  const { budget, limit, amount, item } = charges[result.charge] as Required<BudgetCharge>;
  return { budget, limit, amount, item, used: result.used, freeAt: result.freeAt };
}

/** Corrects what the receipts charged to `amount`; zero releases it. A window that has passed stays as it is. */
export function correction(receipts: readonly Receipt[], amount: Amount, now: number): Transaction {
  const open = receipts.filter(([, bucket]) => bucket > now);
  return {
    charges: open.map(([meter, bucket, charged, since]) => ({ meter, bucket, amount: amount - charged, since })),
  };
}

/** Such as: the budget "daily-refunds" (1000 usd a day) has 40 left, and this needs 55. */
export function describeShortfall({ budget, limit, used, amount }: Shortfall): string {
  const { window, per } = budget;
  const scope = per === 'tenant' ? '' : ` per ${per}`;
  const span = !window
    ? ''
    : window.kind === 'calendar'
      ? ` a ${window.period}`
      : ` in ${formatDuration(window.milliseconds)}`;
  const left = toUnits(Math.max(0, limit - used));
  return `the budget "${budget.name}" (${toUnits(limit)} ${budget.unit}${scope}${span}) has ${left} left, and this needs ${toUnits(amount)}`;
}
