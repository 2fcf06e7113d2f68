import type { Call } from './conversation.ts';
import type { DispatchedCall } from './reply.ts';

/** Marks a call as dispatched. A lint rule keeps every module but `proxy/clearing/dispatch.ts` from importing this. */
export function seal(id: string, call: Call): DispatchedCall {
  return { id, name: call.name, arguments: call.arguments } as DispatchedCall;
}
