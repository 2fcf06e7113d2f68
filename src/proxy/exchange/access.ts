import type { IncomingMessage } from 'node:http';
import type { ControlState } from '../../controls/controls.ts';
import { DEFAULT_TENANT } from '../../controls/ledger.ts';
import { Failure } from '../../conversation/failure.ts';
import { type ModelName, modelName } from '../../ollama/models.ts';
import type { Policy, Tenant } from '../../policy/policy.ts';
import { digest } from '../../text/digest.ts';
import { matchesGlob } from '../../text/glob.ts';
import { clip, visible } from '../../text/visible.ts';
import type { Services } from './services.ts';

const tenantsByKey = new WeakMap<Policy, Map<string, Tenant>>();

/** The keys that a request carries. A key in the path stands alone, since many clients always send some Bearer. */
export function keysOf({ headers }: IncomingMessage, pathKey: string | undefined): string[] {
  if (pathKey !== undefined) return [pathKey];
  const bearer = /^bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
  return [bearer, headers['x-api-key']].filter((key) => typeof key === 'string');
}

export function hasTenants(policy: Policy, controls: ControlState): boolean {
  const onlyDefault = policy.tenants.size === 1 && policy.tenants.get(DEFAULT_TENANT)?.keys.length === 0;
  return controls.keys.size > 0 || (policy.tenants.size > 0 && !onlyDefault);
}

/** Whether anyone could still act as this tenant. */
export function isTenant(policy: Policy, controls: ControlState, name: string): boolean {
  if (!hasTenants(policy, controls)) return name === DEFAULT_TENANT;
  return policy.tenants.has(name) || [...controls.keys.values()].some((key) => key.tenant === name && !key.revokedAt);
}

/** The tenant that the keys prove, going by the controls as last read. Keys are compared by digest. */
export function tenantOf({ controls, allowAnonymous }: Services, policy: Policy, keys: string[]): Tenant | undefined {
  if (!hasTenants(policy, controls.state)) return allowAnonymous ? policy.tenant(DEFAULT_TENANT) : undefined;
  let listed = tenantsByKey.get(policy);
  if (!listed) {
    listed = new Map([...policy.tenants.values()].flatMap((tenant) => tenant.keys.map((key) => [digest(key), tenant])));
    tenantsByKey.set(policy, listed);
  }
  for (const key of keys) {
    const keyDigest = digest(key);
    const created = controls.state.keys.get(keyDigest);
    const tenant = listed.get(keyDigest) ?? (created && !created.revokedAt ? policy.tenant(created.tenant) : undefined);
    if (tenant) return tenant;
  }
  return undefined;
}

export function unauthorized(keys: string[]): Failure {
  const problem = keys.length > 0 ? 'The tenant key is not valid.' : 'A tenant key is needed.';
  return new Failure(
    'unauthorized',
    `${problem} Put it in the URL (http://HOST:PORT/t/KEY), or send it as a Bearer token.`,
  );
}

/** A local model must fit the policy's list and the tenant's. A cloud model must also stand in one by its exact name. */
export function mayUse(policy: Policy, tenant: Tenant, { name, cloud }: ModelName): boolean {
  const lists = [policy.models, tenant.models].filter((list) => list !== undefined);
  if (!lists.every((list) => list.some((glob) => matchesGlob(modelName(glob).name, name)))) return false;
  return !cloud || lists.some((list) => list.some((entry) => !entry.includes('*') && modelName(entry).name === name));
}

/** Throws unless the tenant may use the model, which Ollama may know as a pointer to a cloud model. */
export async function checkModel(services: Services, policy: Policy, tenant: Tenant, spelling: string): Promise<void> {
  const model = modelName(spelling);
  const refuse = (why: string) => new Failure('model_forbidden', `The model "${clip(visible(spelling), 100)}" ${why}`);
  if (!mayUse(policy, tenant, { ...model, cloud: false })) {
    throw refuse('is not allowed. Add it to `models` in the policy.');
  }
  if (
    !mayUse(policy, tenant, { ...model, cloud: true }) &&
    (model.cloud || (await services.catalog.isRemote(model.name)))
  ) {
    throw refuse('runs in the cloud. To allow that, add its exact name to `models` in the policy.');
  }
}
