import type { Place } from './place.ts';
import type { Tenant } from './policy.ts';
import { suggest } from './problems.ts';
import { readAmount } from './scalars.ts';
import type { PolicyFile } from './shape.ts';
import type { ToolKeys } from './tool-keys.ts';

export const TENANT_NAME_RULE = 'up to 64 letters, digits, _, . and -, starting with a letter or a digit';

/** Whether `name` is safe in a URL, a store key and a metric label. */
export function isTenantName(name: string): boolean {
  return /^[A-Za-z0-9][\w.-]{0,63}$/.test(name);
}

export function defaultTenant(file: PolicyFile): Omit<Tenant, 'name'> {
  return { keys: [], mode: file.mode ?? 'enforce', budgets: new Map(), vars: file.vars ?? {} };
}

export function readTenants(file: PolicyFile, root: Place, toolKeys: ToolKeys): Map<string, Tenant> {
  const owners = new Map<string, string>();
  const budgetNames = Object.keys(file.budgets ?? {});
  const defaults = defaultTenant(file);
  const readKey = (key: string, place: Place) => {
    const owner = owners.get(key);
    if (owner) place.problem(`this key is the same as ${owner}. Give each its own.`);
    else if (!/^[\w.~+=@:-]{1,256}$/.test(key) || /^\.+$/.test(key)) {
      place.problem('a key goes in a URL path, so it may hold only up to 256 letters, digits and _ . ~ + = @ : -');
    }
    owners.set(key, place.label);
    return key;
  };
  const tenants = Object.entries(file.tenants ?? {}).map(([name, entry]): [string, Tenant] => {
    const place = root.at('tenants', name);
    const { key, keys = [], mode = defaults.mode, budgets, tools, models, vars } = entry ?? {};
    if (!isTenantName(name)) place.keyProblem(`a tenant's name may hold ${TENANT_NAME_RULE}.`);
    for (const [at, tool] of tools?.entries() ?? []) toolKeys.expect(tool, place.at('tools', at));
    const limits = Object.entries(budgets ?? {}).map(([budget, limit]) => {
      const at = place.at('budgets', budget);
      if (!budgetNames.includes(budget)) at.keyProblem(`unknown budget. ${suggest(budget, budgetNames)}`);
      return [budget, readAmount(limit, at)] as const;
    });
    const all = key === undefined ? [] : [readKey(key, place.at('key'))];
    all.push(...keys.map((one, at) => readKey(one, place.at('keys', at))));
    return [
      name,
      { name, keys: all, mode, budgets: new Map(limits), tools, models, vars: { ...defaults.vars, ...vars } },
    ];
  });
  return new Map(tenants);
}
