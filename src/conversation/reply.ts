import type { Json } from '../json/json.ts';
import type { Call } from './conversation.ts';

declare const sealed: unique symbol;

/** A call that has been charged and recorded. Dialects write no other kind, and only `proxy/clearing/dispatch.ts` makes one. */
export interface DispatchedCall extends Call {
  readonly id: string;
  readonly [sealed]: true;
}

export type Outcome = 'dispatched' | 'answered' | 'refused' | 'budget_exhausted' | 'turn_limit' | 'awaiting_approval';

export interface Refusal {
  /** Empty when the reply as a whole was refused. */
  tool: string;
  reason: string;
  message: string;
}

/** The `tollcall` field of a reply in which the proxy stepped in. */
export interface Report {
  outcome: Outcome;
  refusals: Refusal[];
  /** The kind of each repair. */
  repairs: string[];
  /** Ids of the approvals that the reply leaves waiting or queued. */
  approvals?: string[];
}

/** Ollama's counts, and its durations in nanoseconds, summed over all attempts. */
export interface Usage {
  prompt_eval_count: number;
  eval_count: number;
  total_duration: number;
  load_duration: number;
  prompt_eval_duration: number;
  eval_duration: number;
}

/** A piece of a streamed reply. At least one of the two is not empty. */
export interface Delta {
  content: string;
  thinking: string;
}

export interface Reply {
  /** The whole text. In a stream, all of it has already gone out as deltas. */
  content: string;
  thinking: string;
  calls: DispatchedCall[];
  /** Ollama's `done_reason`: `stop`, `length`, `load` or `unload`. */
  doneReason: string;
  usage: Usage;
  /** In Ollama's shape, for the whole reply. Present only if they spell nothing but its text. */
  logprobs?: Json[];
  /** The tokens with which `/api/generate` goes on from this reply. Present only if it had no call. */
  context?: Json;
  report?: Report;
}
