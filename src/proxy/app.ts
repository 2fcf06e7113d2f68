import type { IncomingMessage, ServerResponse } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { Hono } from 'hono';
import { Failure } from '../conversation/failure.ts';
import { OllamaError, ReaderLeft } from '../ollama/upstream.ts';
import { StoreError } from '../store/store.ts';
import { readBody } from './body.ts';
import { keysOf, tenantOf, unauthorized } from './exchange/access.ts';
import { Client } from './exchange/client.ts';
import { Room } from './exchange/room.ts';
import { noteStoreFailure, type Services } from './exchange/services.ts';
import { createOriginCheck, type OriginOptions } from './origins.ts';
import { ROUTES, type Route, UNKNOWN } from './routes.ts';
import type { Visit } from './visit.ts';

const TARGET = /^(?:\/t\/([^/?]*))?([^?]*)/;

/** The agents' port. Replies are written straight to Node's response, which costs far less than web streams. */
export function createProxyApp(
  services: Services,
  origins: OriginOptions,
): Pick<Hono<{ Bindings: HttpBindings }>, 'fetch'> {
  const checkOrigin = createOriginCheck(origins);
  const room = new Room();

  /** Checks who is asking, runs the route, and is the one place where errors become responses. */
  async function serve(route: Route, request: IncomingMessage, response: ServerResponse): Promise<Response> {
    const started = performance.now();
    const client = new Client(response, route.dialect, room);
    if (services.draining()) response.shouldKeepAlive = false;
    const routeLabel = route.path.replace(/\{.*/, '');
    const trace = services.traces?.request(request.method ?? '', routeLabel, request.headers);
    let visit: Visit | undefined;
    let outcome: string;
    try {
      checkOrigin(request);
      if (allowOrigin(request, response)) return RESPONSE_ALREADY_SENT;
      if (request.headers.via?.includes(services.upstream.via)) {
        throw new Failure(
          'upstream_error',
          'The upstream URL points back at tollcall. Give --upstream the URL of Ollama.',
          { status: 508 },
        );
      }
      const [, pathKey, path] = TARGET.exec(request.url ?? '') ?? [];
      const keys = keysOf(request, pathKey);
      const policy = services.policy();
      if (!route.admits || !tenantOf(services, policy, keys)) await refreshControls(services);
      const tenant = tenantOf(services, policy, keys);
      if (!tenant) throw unauthorized(keys);
      const controls = services.controls.state;
      const checkKey = () => {
        if (services.controls.state === controls && services.policy() === policy) return;
        if (tenantOf(services, services.policy(), keys)?.name !== tenant.name) throw unauthorized(keys);
      };
      const body = () => readBody(request, client);
      visit = { services, request, response, path: path || '/', client, policy, tenant, checkKey, body, trace };
      outcome = await route.handler(visit);
    } catch (error) {
      // What the request used is settled before the client hears, so that its next one finds the room.
      await visit?.exchange?.save();
      outcome = error instanceof ReaderLeft ? 'client_left' : fail(services, client, error);
      // One that has only stopped reading is still connected.
      if (error instanceof ReaderLeft) response.destroy();
    }
    const { metrics } = services;
    const tenant = visit?.tenant.name ?? '';
    const exchange = visit?.exchange;
    metrics.requests.inc({ tenant, model: exchange?.modelLabel ?? '', route: routeLabel, outcome });
    trace?.end({
      status: response.statusCode,
      outcome,
      tenant,
      session: exchange?.session.name,
      run: exchange?.run.name,
    });
    if (exchange)
      metrics.overhead.observe({ tenant }, Math.max(0, performance.now() - started - exchange.elsewhere) / 1000);
    return RESPONSE_ALREADY_SENT;
  }

  // The path is taken as it was sent: URL parsing would resolve spellings that Ollama reads differently.
  const app = new Hono<{ Bindings: HttpBindings }>({
    getPath: (_, options) => TARGET.exec(options?.env?.incoming.url ?? '')?.[2] || '/',
  });
  for (const route of ROUTES) app.on(route.method, route.path, ({ env }) => serve(route, env.incoming, env.outgoing));
  app.notFound(({ env }) => serve(UNKNOWN, env.incoming, env.outgoing));
  // Hono answers HEAD with a copy of the response, which the adaptor would write a second time.
  const head = async (answer: Response | Promise<Response>) => (await answer) && RESPONSE_ALREADY_SENT;
  return {
    fetch: (request, env) => (request.method === 'HEAD' ? head(app.fetch(request, env)) : app.fetch(request, env)),
  };
}

/** Adds the CORS headers for an origin that has passed the check. True if that has answered a preflight. */
function allowOrigin({ headers, method }: IncomingMessage, response: ServerResponse): boolean {
  if (headers.origin === undefined) return false;
  response.setHeader('access-control-allow-origin', headers.origin).setHeader('vary', 'Origin');
  if (method !== 'OPTIONS') return false;
  response.writeHead(204, {
    'access-control-allow-methods': 'GET,HEAD,POST,DELETE',
    'access-control-allow-headers': headers['access-control-request-headers'] ?? '',
    'access-control-max-age': '43200',
  });
  response.end();
  return true;
}

/** While the store is away, keys are judged by the controls as last read. */
async function refreshControls(services: Services): Promise<void> {
  await services.controls.refresh().catch((error) => {
    if (!(error instanceof StoreError)) throw error;
    noteStoreFailure(services, error);
  });
}

function fail({ metrics, log }: Services, client: Client, error: unknown): string {
  if (!(error instanceof Failure)) log.error({ err: error }, 'a request failed on a bug in tollcall');
  const failure =
    error instanceof Failure ? error : new Failure('internal', 'tollcall has hit a bug. Its log has the details.');
  if (failure instanceof OllamaError || failure.kind.startsWith('upstream_'))
    metrics.upstreamFailures.inc({ kind: failure.kind });
  client.fail(failure);
  return failure.kind;
}
