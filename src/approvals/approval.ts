import type { Json, JsonObject } from '../json/json.ts';

/** A call that waits for a person (`ask`) or for the end of a recall window (`hold`). */
export interface Approval {
  id: string;
  tenant: string;
  tool: string;
  /** Exactly what would be dispatched. Nothing is masked or cut. */
  arguments: JsonObject;
  /** The answer of the tool's preview URL; null without one. */
  effect: Json;
  /** Why it waits. */
  reason: string;
  verdict: 'ask' | 'hold';
  rule?: string;
  /** The names of the two arguments to show as a diff. */
  diff?: { old: string; new: string };
  spends: Record<string, number>;
  /** The start of the user's latest message, with secrets masked. */
  request: string;
  model: string;
  session: string;
  run: string;
  createdAt: string;
  /** For `ask`: when the agent is told `awaiting_approval`. For `hold`: when the call goes. */
  dueAt: string;
  /** When it is forgotten. */
  expiresAt: string;
  /** The proxy will post the call to the tool's `deliver` URL. */
  queued: boolean;
}

/** A person's decision. */
export interface Answer {
  approve: boolean;
  by: string;
  note?: string;
}

/** `used` has been dispatched. An approval that has expired or was withdrawn is not there at all. */
export type ApprovalState = 'waiting' | 'approved' | 'declined' | 'used';
