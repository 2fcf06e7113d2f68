import type { Call } from '../conversation/conversation.ts';
import type { Json, JsonObject } from '../json/json.ts';

/** A call of the session that was dispatched and not released. `text` is its result, if that has been seen. */
export interface PastCall extends Call {
  text?: string;
}

/** What the expressions about one call can see. */
export interface Facts {
  /** The name of the tool that is called. */
  tool: string;
  args: JsonObject;
  effect?: Json;
  /** The tenant's name. */
  tenant: string;
  vars: JsonObject;
  model: string;
  now: Date;
  tainted: boolean;
  /** The session's calls whose name fits `name`, which may be a glob; oldest first. Asked once per name and scope. */
  calls(name: string): readonly PastCall[];
}

/** The facts about one call, and what has been worked out from them: each `let` is evaluated at most once in it. */
export interface Scope {
  readonly facts: Facts;
  readonly memo: Map<unknown, unknown>;
}

export function createScope(facts: Facts): Scope {
  return { facts, memo: new Map() };
}

export interface Expression<T> {
  /** Throws `ExpressionError`, and nothing else, if there is no value or it is not a `T`. */
  evaluate(scope: Scope): T;
}

/** An expression has no value for this call. The message is one line with the cause, and holds no value from `vars`. */
export class ExpressionError extends Error {}
