import type { JsonObject } from '../json/json.ts';
import type { Schema } from '../schemas/schema.ts';
import { matchesGlob } from '../text/glob.ts';
import { readBudgets } from './budgets.ts';
import { ANY } from './cel/term.ts';
import { readGuards } from './guards.ts';
import { Names, type World } from './names.ts';
import type { Place } from './place.ts';
import type { ApprovalSettings, Limits, Policy } from './policy.ts';
import { MAX_SPAN, readDuration, readUrl } from './scalars.ts';
import type { PolicyFile } from './shape.ts';
import { defaultTenant, readTenants } from './tenants.ts';
import { ToolKeys } from './tool-keys.ts';
import { readTool } from './tools.ts';
import { schemaType, varsType } from './value-types.ts';

const YES = [
  ...['yes', 'y', 'yeah', 'yep', 'yes please', 'ok', 'okay', 'sure', 'confirm', 'confirmed', 'i confirm'],
  ...['approve', 'approved', 'go ahead', 'proceed', 'do it', 'please do'],
];

/** Builds the policy from a file of the right shape. It may be used only if no problem was reported at `root`. */
export function compilePolicy(
  file: PolicyFile,
  root: Place,
  readSchema: (source: string | JsonObject, place: Place) => Schema | undefined,
): Omit<Policy, 'warnings'> {
  const keys = new ToolKeys(file, root.at('tools'));
  const entries = Object.entries(file.tools ?? {});
  const schemas = new Map(
    entries.map(([key, { parameters }]) => [
      key,
      parameters ? readSchema(parameters, root.at('tools', key, 'parameters')) : undefined,
    ]),
  );
  const tenants = readTenants(file, root, keys);
  const allVars = [file.vars ?? {}, ...[...tenants.values()].map(({ vars }) => vars)];
  const recalled = new Set<string>();
  const world: World = {
    vars: varsType(allVars),
    varNames: [...new Set(allVars.flatMap(Object.keys))],
    recall(name, place, offset) {
      recalled.add(name ?? '*');
      if (name === undefined) return ANY;
      keys.expect(name, place, offset);
      return name.includes('*') ? ANY : schemaType(schemas.get(keys.find(name) ?? ''));
    },
  };

  const shared = { lets: file.let ?? {}, place: root.at('let') };
  const topNames = new Names(world, { ...shared, args: ANY });
  topNames.checkLets();
  const tools = new Map(
    entries.map(([key, tool]) => {
      const place = root.at('tools', key);
      const parameters = schemas.get(key);
      const args = schemaType(parameters);
      // The top-level names are compiled again for each tool that uses them, against its arguments.
      const outer = new Names(world, { ...shared, key, args });
      const names = new Names(world, { key, args, lets: tool.let ?? {}, place: place.at('let'), outer });
      return [key, readTool(tool, place, { key, parameters, args, names })];
    }),
  );

  const { mode = 'enforce', unlisted = 'deny', models, repair = true, notes = true, routes = [] } = file;
  if (tools.size === 0 && file.unlisted === undefined) {
    root.at('tools').warn('none is listed, so every tool call is refused. List some, or set unlisted: allow.');
  }
  const guards = readGuards(file, root, topNames, keys);
  const recalledGlobs = [...recalled].filter((name) => name.includes('*'));
  const defaults = defaultTenant(file);
  return {
    ...{ mode, unlisted, models, repair, notes, routes, tenants },
    ...guards,
    limits: readLimits(file.limits ?? {}, root.at('limits')),
    tools: [...tools.values()],
    tool(name) {
      const key = keys.find(name);
      return key === undefined ? undefined : tools.get(key);
    },
    remembers: (name) => recalled.has(name) || recalledGlobs.some((glob) => matchesGlob(glob, name)),
    budgets: readBudgets(file, root),
    approvals: readApprovals(file.approvals ?? {}, root.at('approvals')),
    tenant: (name) => tenants.get(name) ?? { name, ...defaults },
  };
}

function readLimits(file: NonNullable<PolicyFile['limits']>, place: Place): Limits {
  const { turns = 100, repeats = 10, reasks = 2, outputTokens = 8192 } = file;
  const sessionIdle = readDuration(file.sessionIdle ?? '24h', place.at('sessionIdle'), { most: MAX_SPAN });
  const limits: Limits = { turns, repeats, reasks, outputTokens, sessionIdle };
  if (file.reaskTimeout !== undefined) limits.reaskTimeout = readDuration(file.reaskTimeout, place.at('reaskTimeout'));
  return limits;
}

function readApprovals(file: NonNullable<PolicyFile['approvals']>, place: Place): ApprovalSettings {
  const wait = readDuration(file.wait ?? '2m', place.at('wait'), { least: 0 });
  return {
    wait,
    expires: file.expires === undefined ? Math.max(3_600_000, wait) : readDuration(file.expires, place.at('expires')),
    notify: file.notify && readUrl(file.notify, place.at('notify')),
    secret: file.secret,
    yes: file.yes?.map((word) => word.trim().toLowerCase()) ?? YES,
  };
}
