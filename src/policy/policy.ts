import type { Amount } from '../budgets/amount.ts';
import type { Budget } from '../budgets/budget.ts';
import type { Call } from '../conversation/conversation.ts';
import type { Json, JsonObject } from '../json/json.ts';
import type { Schema } from '../schemas/schema.ts';
import type { Expression } from './expression.ts';
import type { Pattern } from './pattern.ts';

export type Verdict = 'allow' | 'hold' | 'confirm' | 'ask' | 'deny';
export type Mode = 'enforce' | 'observe';
export type Risk = 'read' | 'reversible' | 'irreversible';

/** Routes that are refused unless the policy's `routes` lists their group. */
export type RouteGroup = 'pull' | 'push' | 'create' | 'copy' | 'delete' | 'blobs' | 'account' | 'web';

/** A loaded policy. Durations are in milliseconds. It never changes: a reload makes a new one. */
export interface Policy {
  mode: Mode;
  unlisted: 'deny' | 'hide' | 'ask' | 'allow';
  /** Names or globs as written. Absent: any local model. */
  models?: string[];
  repair: boolean;
  /** Whether the model is told the constraints that Ollama drops from schemas. */
  notes: boolean;
  routes: RouteGroup[];
  limits: Limits;
  /** The entry for a tool: by exact name, else by glob. */
  tool(name: string): ToolPolicy | undefined;
  /** Every entry under `tools`, in the file's order. */
  tools: readonly ToolPolicy[];
  /** Whether some expression may read this tool's calls through `calls()`. */
  remembers(name: string): boolean;
  budgets: Budget[];
  approvals: ApprovalSettings;
  /** The tenants that the file lists. */
  tenants: ReadonlyMap<string, Tenant>;
  /** A listed tenant, or one with the policy's defaults. */
  tenant(name: string): Tenant;
  plans?: PlanSettings;
  input?: InputSettings;
  redact?: RedactSettings;
  answers?: AnswerSettings;
  /** What is valid but probably not meant, each as `file:line:column: text`. */
  warnings: string[];
}

export interface Limits {
  turns: number;
  repeats: number;
  reasks: number;
  /** How long the model may stay silent in a re-ask. Absent: it follows from the first attempt's duration. */
  reaskTimeout?: number;
  /** The output cap that a token budget reserves when the request sets none. */
  outputTokens: number;
  /** How long an idle session is kept. */
  sessionIdle: number;
}

export interface ToolPolicy {
  /** The name or glob under `tools`. */
  key: string;
  risk: Risk;
  /** The registered schema. */
  parameters?: Schema;
  untrusted: boolean;
  repeats?: number;
  preview?:
    | { kind: 'url'; url: string; timeout: number }
    | { kind: 'diff'; old: string; new: string }
    | { kind: 'none' };
  /** Where a held call is posted when it is due. */
  deliver?: { url: string; timeout: number };
  rules: Rule[];
  /** Whether a rule refuses every call. */
  blocked: boolean;
  /** By unit, in units: `toAmount` tells whether the number can be spent. Never a built-in unit. */
  spends: ReadonlyMap<string, Expression<number>>;
  /** Whether the result `text` proves that `call` did not run. False if the expression fails. */
  releases?: (call: Call, text: string, tenant: Tenant) => boolean;
  grounded: GroundedArgument[];
  paths: PathArgument[];
}

export interface Rule {
  /** Where it stands, such as `tools.refundOrder.rules[0]`. */
  id: string;
  verdict: Verdict;
  condition: Expression<boolean>;
  reason?: string;
  /** The recall window in milliseconds, above zero. Present exactly when the verdict is `hold`. */
  for?: Expression<number>;
  evenIfTainted: boolean;
  /** Absent: the tenant's. */
  mode?: Mode;
}

/** Where values stand in a call's arguments. */
export interface ArgumentPath {
  /** The keys to follow, such as `['items', 'id']`. An array on the way, or at the end, stands for each of its items. */
  path: string[];
}

export interface GroundedArgument extends ArgumentPath {
  /** The part of the value that its source may leave out, such as `#W`. */
  prefix?: string;
}

export interface PathArgument extends ArgumentPath {
  /** Absolute, POSIX or Windows, as written. At least one. */
  roots: string[];
  /** Names, paths or globs that are off limits inside the roots, as written. */
  except: string[];
  /** The absolute folder that the tool resolves relative paths against, if the policy names it. */
  base?: string;
  outside: 'ask' | 'deny';
}

/** Where a call stands in a reply that is JSON. Paths are lists of keys. */
export interface PlanSettings {
  /** Within a step. */
  name: string[];
  arguments: string[];
  /** The array of steps; empty if the reply itself is that array. Absent: the reply is one step. */
  list?: string[];
  /** Whether a step, seen as `plan`, is a call. Throws `ExpressionError`. */
  when?: (plan: Json) => boolean;
  /** The form of the proxy's own replies, in which the string `$message` stands for its words. */
  answer?: Json;
}

export interface InputSettings {
  /** The reply to an empty message. Absent: it goes to the model. */
  empty?: string;
  maxLength?: number;
  tooLong?: string;
  rules: { id: string; match: Pattern; reply: string }[];
  arithmetic: boolean;
}

export interface RedactSettings {
  secrets: boolean;
  patterns: Pattern[];
}

export interface AnswerSettings {
  grounded: ('ids' | 'figures' | 'links')[];
  /** `needs` holds names or globs; a result from any one of them supports the claim. */
  claims: { id: string; match: Pattern; needs: string[] }[];
  maxLength?: number;
  /** True forbids reciting the system prompt. */
  systemPrompt: boolean;
  fallback?: string;
}

export interface ApprovalSettings {
  /** How long a request waits. */
  wait: number;
  /** How long a question stays open, and a yes stays usable. */
  expires: number;
  notify?: string;
  /** Signs webhooks, previews and deliveries. */
  secret?: string;
  /** The messages that count as a yes to `confirm`, in lower case. */
  yes: string[];
}

export interface Tenant {
  name: string;
  keys: string[];
  mode: Mode;
  /** Limits that replace the policy's, by budget name. */
  budgets: ReadonlyMap<string, Amount>;
  /** Names or globs that narrow the policy's. Absent: all. */
  tools?: string[];
  models?: string[];
  vars: JsonObject;
}
