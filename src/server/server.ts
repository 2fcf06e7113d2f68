import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAdaptorServer } from '@hono/node-server';
import { listenerUrl } from '../admin/address.ts';
import { createAdminApp } from '../admin/app.ts';
import { saveToken } from '../admin/token.ts';
import { Approvals } from '../approvals/approvals.ts';
import { Controls, FormatError } from '../controls/controls.ts';
import { Ledger } from '../controls/ledger.ts';
import { ModelCatalog } from '../ollama/models.ts';
import { Upstream } from '../ollama/upstream.ts';
import { createProxyApp } from '../proxy/app.ts';
import { Courier } from '../proxy/clearing/courier.ts';
import { hasTenants } from '../proxy/exchange/access.ts';
import type { Services } from '../proxy/exchange/services.ts';
import { Traffic } from '../proxy/exchange/traffic.ts';
import { isLoopback } from '../proxy/origins.ts';
import { openStore } from '../store/open.ts';
import { StoreError } from '../store/store.ts';
import type { Log } from '../telemetry/log.ts';
import { createMetrics } from '../telemetry/metrics.ts';
import { Traces } from '../telemetry/traces.ts';
import { livePolicy } from './live-policy.ts';
import { VERSION } from './version.ts';

const MAX_CONNECTIONS = 10_000;
const SWEEP_EVERY = 5000;
const SETTLE_WITHIN = 3000;

export interface ServerOptions {
  policy?: string;
  upstream: URL;
  host: string;
  port: number;
  adminHost: string;
  adminPort: number;
  redis?: string;
  dataDir: string;
  adminToken?: string;
  allowAnonymous: boolean;
  /** Whether conversations are kept for `tollcall replay`. */
  record?: boolean;
  allowedHosts: string[];
  origins: string[];
  /** Milliseconds. */
  upstreamTimeout: number;
  drainTimeout: number;
}

export interface RunningServer {
  url: string;
  adminUrl: string;
  services: Services;
  reloadPolicy(): void;
  /** Stops listening, and lets the requests in progress finish. */
  close(): Promise<void>;
}

/** Wires one replica together and starts both of its listeners. */
export async function startServer(options: ServerOptions, log: Log): Promise<RunningServer> {
  const metrics = createMetrics();
  const policy = livePolicy(options.policy, metrics, log);
  const store = await openStore(options).catch((error) => {
    policy.close();
    throw error;
  });
  const upstream = new Upstream(options.upstream, options.upstreamTimeout);
  const controls = new Controls(store);
  const approvals = new Approvals(store);
  let draining = false;
  const services: Services = {
    policy: policy.current,
    store,
    controls,
    approvals,
    upstream,
    catalog: new ModelCatalog(upstream),
    metrics,
    log,
    traffic: await Traffic.open(store, log, options.record),
    traces: await Traces.start(log, VERSION),
    allowAnonymous: options.allowAnonymous || isLoopback(options.host),
    draining: () => draining,
  };
  const proxyApp = createProxyApp(services, {
    ...options,
    // Beyond loopback any name may be the proxy's own, and a page that rebinds one has no key.
    checksHost: () => isLoopback(options.host) || !hasTenants(policy.current(), controls.state),
  });
  const adminApp = createAdminApp({
    ...services,
    ledger: new Ledger(store, controls, policy.current),
    policyError: policy.error,
    token: options.adminToken,
    version: VERSION,
  });
  const serverOptions = { keepAliveTimeout: 120_000, headersTimeout: 30_000, requestTimeout: 600_000 };
  let inProgress = 0;
  const counted: typeof proxyApp.fetch = async (request, env) => {
    inProgress++;
    try {
      return await proxyApp.fetch(request, env);
    } finally {
      inProgress--;
    }
  };
  const proxy = createAdaptorServer({ fetch: counted, serverOptions }) as Server;
  const admin = createAdaptorServer({ fetch: adminApp.fetch }) as Server;
  proxy.maxConnections = MAX_CONNECTIONS;
  const courier = new Courier(services);
  let savingToken: NodeJS.Timeout | undefined;
  const sweeping = setInterval(() => approvals.sweep().catch(() => {}), SWEEP_EVERY).unref();

  async function close(): Promise<void> {
    draining = true;
    clearInterval(savingToken);
    clearInterval(sweeping);
    await Promise.all([drain(proxy, options.drainTimeout), courier.stop()]);
    // Requests whose clients have gone are still settling their tokens.
    for (let waited = 0; inProgress > 0 && waited < SETTLE_WITHIN; waited += 10) await sleep(10);
    await drain(admin, 1000);
    await services.traces?.close();
    policy.close();
    await upstream.close();
    await store.close();
  }

  try {
    const storeIsUp = await controls.refresh().then(
      () => true,
      (error) => {
        if (error instanceof FormatError || !(error instanceof StoreError)) throw error;
        log.warn({ cause: error.message }, 'the store does not answer: no call is dispatched until it does');
        return false;
      },
    );
    if (storeIsUp && !services.allowAnonymous && !hasTenants(policy.current(), controls.state)) {
      throw new Error(`listening on ${options.host} would let anyone in. Give tenants keys, or pass --allow-anonymous`);
    }
    const url = await listen(proxy, options.host, options.port, '--port');
    const adminUrl = await listen(admin, options.adminHost, options.adminPort, '--admin-port');

    // The store may come later than the proxy, or come back empty.
    let saved: string | undefined;
    const keepTokenSaved = () => {
      const token = options.adminToken ? undefined : controls.state.adminToken;
      if (token && token !== saved)
        saveToken(token, { dataDir: options.dataDir, adminPort: (admin.address() as AddressInfo).port });
      saved = token;
    };
    keepTokenSaved();
    savingToken = setInterval(() => controls.refresh().then(keepTokenSaved, () => {}), 1000).unref();
    courier.start();
    return { url, adminUrl, services, reloadPolicy: policy.reload, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function listen(server: Server, host: string, port: number, flag: string): Promise<string> {
  return new Promise((resolve, reject) => {
    server.once('error', ({ code, message }: NodeJS.ErrnoException) => {
      reject(
        new Error(
          code === 'EADDRINUSE'
            ? `port ${port} is in use. Choose another with ${flag}`
            : `cannot listen on ${host}:${port}: ${message}`,
        ),
      );
    });
    server.listen({ host, port, backlog: 4096 }, () => {
      resolve(listenerUrl(host, (server.address() as AddressInfo).port)?.origin ?? host);
    });
  });
}

async function drain(server: Server, timeout: number): Promise<void> {
  const closingIdle = setInterval(() => server.closeIdleConnections(), 50);
  const deadline = setTimeout(() => server.closeAllConnections(), timeout);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(closingIdle);
  clearTimeout(deadline);
}
