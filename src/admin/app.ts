import { hash, timingSafeEqual } from 'node:crypto';
import { Hono, type MiddlewareHandler } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import { StoreError } from '../store/store.ts';
import { approvalRoutes } from './approval-routes.ts';
import { budgetRoutes } from './budget-routes.ts';
import { consoleFile } from './console-files.ts';
import { keyRoutes, pauseRoutes } from './control-routes.ts';
import { healthRoutes } from './health-routes.ts';
import { journalRoutes } from './journal-routes.ts';
import { describeApi } from './openapi.ts';
import { type AdminDeps, fail, quote, type Route } from './route.ts';
import { trafficRoutes } from './traffic-routes.ts';

const MAX_BODY = 16 * 1024;

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  'x-frame-options': 'DENY',
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

/**
 * The admin port. No other site can make it act: the only credential is a header that a browser never adds by
 * itself, and no answer permits a cross-origin request.
 */
export function createAdminApp(deps: AdminDeps): Hono {
  const routes: Route[] = [
    ...[budgetRoutes, approvalRoutes, journalRoutes, trafficRoutes, pauseRoutes, keyRoutes, healthRoutes].flatMap(
      (of) => of(deps),
    ),
    {
      method: 'get',
      path: '/openapi.json',
      name: 'getOpenApi',
      summary: 'This description',
      answer: z.looseObject({ openapi: z.string() }),
      serve: async (c) => c.json(describeApi(routes, deps.version)),
    },
    {
      method: 'get',
      path: '/',
      name: 'getConsole',
      summary: 'The console. The page holds no data, and asks for the token',
      open: true,
      answer: 'text/html',
      serve: (c) => consoleFile(c, 'admin/console/index.html'),
    },
  ];

  const app = new Hono();
  const mount = (open: boolean) => {
    for (const route of routes) if (!!route.open === open) app.on(route.method, route.path, route.serve);
  };
  app.use((c, next) => {
    for (const [name, value] of Object.entries(HEADERS)) c.header(name, value);
    return next();
  });
  mount(true);
  app.get('/assets/*', (c) => consoleFile(c, c.req.path.slice('/assets/'.length)));

  app.use(requireToken(deps));
  app.use(bodyLimit({ maxSize: MAX_BODY, onError: () => fail(413, `the body is larger than ${MAX_BODY} bytes`) }));
  mount(false);

  app.notFound((c) =>
    c.json({ error: `the admin port has no route ${c.req.method} ${quote(c.req.path)}; see /openapi.json` }, 404),
  );
  app.onError((error, c) => {
    if (error instanceof HTTPException) return c.json({ error: error.message }, error.status);
    if (error instanceof StoreError) {
      deps.metrics.storeFailures.inc();
      return c.json({ error: `the store does not answer: ${error.message}` }, 503);
    }
    deps.log.error({ err: error }, 'an admin request failed');
    return c.json({ error: "internal error; the proxy's log has the details" }, 500);
  });
  return app;
}

function requireToken({ token, controls }: AdminDeps): MiddlewareHandler {
  async function expected(): Promise<string | undefined> {
    if (token) return token;
    try {
      return (await controls.refresh()).adminToken;
    } catch (error) {
      // The token last read still serves, so that an operator can see that the store is down.
      if (controls.state.adminToken) return controls.state.adminToken;
      throw error;
    }
  }

  return async (c, next) => {
    const given = /^Bearer +(\S.*)$/i.exec(c.req.header('authorization') ?? '')?.[1];
    const wanted = given && (await expected());
    if (given && wanted && timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', wanted, 'buffer'))) {
      return next();
    }
    c.header('www-authenticate', 'Bearer realm="tollcall"');
    fail(401, given ? 'the admin token is wrong' : 'this needs the admin token: send "Authorization: Bearer TOKEN"');
  };
}
