import { hash } from 'node:crypto';
import { tenantKey } from '../store/store.ts';
import { randomId } from '../text/id.ts';

const ID = /^[a-z0-9]{16}$/;
const CALL_ID = /^call_([a-z0-9]{16})([a-z2-7]{8})\d{1,3}$/;

/** A session or a run. The name is what people see; the id is what the store's keys hold. */
export interface Named {
  id: string;
  name: string;
}

export function named(name: string = randomId(16)): Named {
  return { id: storeId(name), name };
}

export function storeId(name: string): string {
  return ID.test(name) ? name : hash('sha256', name).slice(0, 16);
}

export function sessionKey(tenant: string, id: string): string {
  return tenantKey(tenant, `session:${id}`);
}

export function newReplyId(): string {
  return randomId(8);
}

/** A call's id says which session and which reply it came from, so recognising it takes no lookup. */
export function callId(session: string, reply: string, index: number): string {
  return `call_${session}${reply}${index}`;
}

export function parseCallId(id: string | undefined): { session: string; reply: string } | undefined {
  const [, session, reply] = (id && CALL_ID.exec(id)) || [];
  return session && reply ? { session, reply } : undefined;
}
