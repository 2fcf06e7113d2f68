import type { Amount } from '../budgets/amount.ts';
import type { Budget } from '../budgets/budget.ts';
import type { JsonObject } from '../json/json.ts';
import type { Schema } from '../schemas/schema.ts';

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
  /** Whether some expression may read this tool's calls through `calls()`. */
  remembers(name: string): boolean;
  budgets: Budget[];
  approvals: ApprovalSettings;
  /** The tenants that the file lists. */
  tenants: ReadonlyMap<string, Tenant>;
  /** A listed tenant, or one with the policy's defaults. */
  tenant(name: string): Tenant;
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
