import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Conversation } from '../conversation/conversation.ts';
import { Failure } from '../conversation/failure.ts';
import type { JsonObject } from '../json/json.ts';
import type { Policy, Tenant } from '../policy/policy.ts';
import type { RequestTrace } from '../telemetry/traces.ts';
import { admit } from './exchange/admit.ts';
import type { Client } from './exchange/client.ts';
import { Exchange } from './exchange/exchange.ts';
import { Resumption } from './exchange/proposal.ts';
import type { Services } from './exchange/services.ts';

const MAX_NAME = 200;

/** A request that has passed the Host, Origin and key checks. */
export interface Visit {
  services: Services;
  request: IncomingMessage;
  response: ServerResponse;
  /** Without the tenant's prefix and the query. */
  path: string;
  client: Client;
  policy: Policy;
  tenant: Tenant;
  /** Throws unless the key still proves the tenant, going by the policy in force and the controls as last read. */
  checkKey(): void;
  body(): Promise<{ bytes: Buffer; json: JsonObject }>;
  trace?: RequestTrace;
  /** Once there is one. */
  exchange?: Exchange;
}

/** Serves one route, and answers the outcome for the metrics. */
export type Handler = (visit: Visit) => Promise<string>;

/** Admits a request for a model or the gate. If its calls may wait, `sent` is its bytes and what was read from them. */
export async function begin(
  visit: Visit,
  conversation: Conversation,
  sent?: { bytes: Buffer; read: unknown },
): Promise<Exchange> {
  const { services, policy, tenant, client } = visit;
  const exchange = new Exchange(services, { policy, tenant, conversation, client });
  visit.exchange = exchange;
  exchange.trace = visit.trace;
  const session = nameIn(visit.request, 'x-tollcall-session');
  const run = nameIn(visit.request, 'x-tollcall-run');
  exchange.given = { session, run };
  if (sent && mayWait(policy)) {
    const headers = (session ?? run) ? JSON.stringify([session, run]) : '';
    exchange.resumption = new Resumption(tenant.name, sent.bytes, headers, sent.read);
  }
  exchange.checkKey = visit.checkKey;
  await admit(exchange);
  return exchange;
}

function nameIn({ headers }: IncomingMessage, header: string): string | undefined {
  const name = headers[header]?.toString() || undefined;
  if (name && name.length > MAX_NAME)
    throw new Failure('bad_request', `${header} is longer than ${MAX_NAME} characters.`);
  return name;
}

function mayWait({ unlisted, tools }: Policy): boolean {
  return (
    unlisted === 'ask' ||
    tools.some(({ risk, rules, paths }) => risk === 'irreversible' || rules.length + paths.length > 0)
  );
}
