import { type Amount, toUnits } from '../budgets/amount.ts';
import type { Budget } from '../budgets/budget.ts';
import { meterKey } from '../budgets/meters.ts';
import { bucketAt } from '../budgets/window.ts';
import type { Policy, Tenant } from '../policy/policy.ts';
import { commitInTime } from '../store/commit.ts';
import type { Store } from '../store/store.ts';
import { formatDuration } from '../text/duration.ts';
import type { ControlState, Controls } from './controls.ts';

export const DEFAULT_TENANT = 'default';

/** A budget as operators see it, in its own units. */
export interface BudgetUse {
  name: string;
  unit: string;
  per: Budget['per'];
  limit: number;
  /** For a session or run budget: of the session or run asked for, else 0. */
  used: number;
  window?: string;
  resetsAt?: string;
  /** Whether an operator's limit stands in for the policy's. */
  overridden: boolean;
}

/** The keys of a session and a run in the store. */
export interface Scope {
  session?: string;
  run?: string;
}

/** An operator's limit beats the tenant's, which beats the budget's own. */
export function limitInForce(controls: ControlState, tenant: Tenant, budget: Budget): Amount {
  return controls.limit(tenant.name, budget.name) ?? tenant.budgets.get(budget.name) ?? budget.limit;
}

/** Tenants and their budgets, for operators. */
export class Ledger {
  readonly #store: Store;
  readonly #controls: Controls;
  readonly #policy: () => Policy;

  constructor(store: Store, controls: Controls, policy: () => Policy) {
    this.#store = store;
    this.#controls = controls;
    this.#policy = policy;
  }

  /** Those in the policy and those with a key; with none, `default`. */
  async tenants(): Promise<string[]> {
    const { keys } = await this.#controls.refresh();
    const names = new Set([...this.#policy().tenants.keys(), ...Array.from(keys.values(), (key) => key.tenant)]);
    return names.size > 0 ? [...names].sort() : [DEFAULT_TENANT];
  }

  /** The budgets of each tenant. */
  async budgets(tenants: string[], scope: Scope = {}): Promise<BudgetUse[][]> {
    const policy = this.#policy();
    const controls = await this.#controls.refresh();
    const meters = tenants.flatMap((tenant) => policy.budgets.map((budget) => this.#meter(budget, tenant, scope)));
    const used = await this.#store.used(meters);
    return tenants.map((tenant, row) =>
      policy.budgets.map((budget, column) => {
        const { name, unit, per, window } = budget;
        return {
          name,
          unit,
          per,
          limit: toUnits(limitInForce(controls, policy.tenant(tenant), budget)),
          used: toUnits(used[row * policy.budgets.length + column] ?? 0),
          ...(window?.kind === 'sliding' && { window: formatDuration(window.milliseconds) }),
          ...(window?.kind === 'calendar' && {
            window: window.period,
            resetsAt: new Date(bucketAt(window, this.#store.now(), 0).bucket).toISOString(),
          }),
          overridden: controls.limit(tenant, name) !== undefined,
        };
      }),
    );
  }

  /** Forgets what has been used. */
  async reset(tenant: string, budget: Budget, scope: Scope = {}): Promise<void> {
    await commitInTime(this.#store, () => ({ resets: [this.#meter(budget, tenant, scope)] }));
  }

  #meter(budget: Budget, tenant: string, scope: Scope): string {
    return meterKey(budget, { tenant, session: scope.session ?? '', run: scope.run ?? '' });
  }
}
