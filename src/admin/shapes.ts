import { z } from 'zod';
import type { Approval } from '../approvals/approval.ts';
import type { KeyInfo } from '../controls/controls.ts';
import type { BudgetUse } from '../controls/ledger.ts';
import type { Pause } from '../controls/pause.ts';
import type { Reason } from '../gate/decision.ts';
import type { Json, JsonObject } from '../json/json.ts';
import type { JournalRecord } from '../telemetry/journal.ts';
import { EVENTS } from './wording.ts';

// What the API answers. The compiler holds each schema to the type that the services use.

const text = z.string();
const time = z.string().meta({ format: 'date-time' });
const json = z.unknown() as z.ZodType<Json>;
const jsonObject = z.record(text, json) satisfies z.ZodType<JsonObject>;
const spends = z.record(text, z.number());

export const name = z.string().min(1).max(256);
export const verdict = z.enum(['allow', 'hold', 'confirm', 'ask', 'deny']);
export const event = z.enum(EVENTS);
/** The id of an entry in one of the store's logs. */
export const cursor = z.string().regex(/^\d{1,15}(-\d{1,15})?$/, 'must be the id of an entry');

export const budget = z.object({
  name: text,
  unit: text,
  per: z.enum(['run', 'session', 'tenant']),
  limit: z.number(),
  used: z.number().describe('For a session or run budget: of the session or run asked for, else 0.'),
  window: text.optional(),
  resetsAt: time.optional(),
  overridden: z.boolean().describe("Whether an operator's limit stands in for the policy's."),
}) satisfies z.ZodType<BudgetUse>;

export const tenantBudgets = z.object({ tenant: text, budgets: z.array(budget) });
export type TenantBudgets = z.output<typeof tenantBudgets>;

export const approval = z.object({
  id: text,
  tenant: text,
  tool: text,
  arguments: jsonObject.describe('Exactly what would be dispatched.'),
  effect: json.describe("The answer of the tool's preview URL; null without one."),
  reason: text,
  verdict: z.enum(['ask', 'hold']),
  rule: text.optional(),
  diff: z.object({ old: text, new: text }).optional().describe('The two arguments to show as a diff.'),
  spends,
  request: text.describe("The start of the user's latest message."),
  model: text,
  session: text,
  run: text,
  createdAt: time,
  dueAt: time.describe('For ask: when the agent stops waiting. For hold: when the call goes.'),
  expiresAt: time,
  queued: z.boolean(),
}) satisfies z.ZodType<Approval>;

export const approvalOutcome = approval.extend({
  state: z.enum(['waiting', 'approved', 'declined', 'used']),
  by: text.optional(),
  note: text.optional(),
});
export type ApprovalOutcome = z.output<typeof approvalOutcome>;

export const decision = z.looseObject({
  id: text,
  time,
  event,
  tenant: text,
  session: text,
  run: text,
  model: text,
  tool: text,
  arguments: jsonObject,
  verdict,
  reason: text as z.ZodType<Reason>,
  message: text.optional(),
  rule: text.optional(),
  spends: spends.optional(),
  call: text.optional(),
  effect: json.optional(),
  repairs: z.array(text).optional(),
  observed: z.literal(true).optional(),
  provenance: z.record(text, z.boolean()).optional().describe('For an unlisted tool: which ids had a source.'),
  inherited: z.number().optional().describe('For an unlisted tool: earlier calls of the run that the proxy never saw.'),
  approval: text.optional(),
  by: text.optional(),
  note: text.optional(),
}) as z.ZodType<Decision>;
export type Decision = JournalRecord & { id: string; truncated?: true };

export const pause = z.strictObject({
  tenant: name.optional(),
  tool: name.optional().describe('A name or a glob.'),
}) satisfies z.ZodType<Pause>;

export const resumed = z.object({ lifted: z.array(pause), pauses: z.array(pause) });
export type Resumed = z.output<typeof resumed>;

export const key = z.object({
  id: text,
  tenant: text,
  createdAt: time,
  revokedAt: time.optional(),
}) satisfies z.ZodType<KeyInfo>;

export const newKey = key.extend({
  key: text.describe('Shown only this once.'),
  first: z.boolean().describe('Whether this key ended anonymous access.'),
});
export type NewKey = z.output<typeof newKey>;

export const status = z.object({
  version: text,
  now: time.describe("The store's clock."),
  draining: z.boolean(),
  store: z.object({
    up: z.boolean(),
    kind: z.enum(['redis', 'embedded']).optional(),
    warnings: z.array(text),
    error: text.optional(),
  }),
  upstream: z.object({ url: text, up: z.boolean() }),
  policy: z.object({
    mode: z.enum(['enforce', 'observe']),
    unlisted: z.enum(['deny', 'hide', 'ask', 'allow']),
    models: z.array(text).optional(),
    tools: z.array(text),
    budgets: z.array(text),
    tenants: z.number(),
    warnings: z.array(text),
    error: text.optional().describe('Why the file did not reload. The last good policy is in force.'),
  }),
});
export type Status = z.output<typeof status>;

export const error = z.object({ error: text });
