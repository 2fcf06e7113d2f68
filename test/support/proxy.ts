import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { startServer } from '../../src/server/server.ts';

export const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
export const TOKEN = 'test-admin-token';

/** A proxy inside the test's process. `policy` is YAML text; `options` are those of `startServer`. */
export async function startProxy({ upstream, policy, ...options }) {
  const home = makeHome(policy);
  const logs = [];
  const log = Object.fromEntries(
    ['debug', 'info', 'warn', 'error'].map((level) => [level, (...parts) => logs.push({ level, parts })]),
  );
  const server = await startServer(
    {
      upstream: new URL(upstream),
      policy: home.policyFile,
      ...{
        host: '127.0.0.1',
        port: 0,
        adminHost: '127.0.0.1',
        adminPort: 0,
        adminToken: TOKEN,
        dataDir: home.directory,
      },
      ...{ allowAnonymous: false, allowedHosts: [], origins: [], upstreamTimeout: 30_000, drainTimeout: 200 },
      ...options,
    },
    log,
  );
  return {
    ...handles(server, home),
    logs,
    services: server.services,
    /** In force when this returns. */
    setPolicy(text) {
      home.write(text);
      server.reloadPolicy();
    },
    async stop() {
      await server.close();
      home.remove();
      const bug = logs.find(({ parts }) => parts[0]?.err);
      if (bug) throw bug.parts[0].err;
    },
  };
}

/** `tollcall serve` as a process, from the build. */
export async function spawnProxy({ upstream, policy, redis, dataDir, args = [], env = {}, node = [] }) {
  const home = makeHome(policy);
  const flags = [
    '--json',
    '--upstream',
    upstream,
    '--port',
    '0',
    '--admin-port',
    '0',
    '--data-dir',
    dataDir ?? home.directory,
  ];
  if (policy !== undefined) flags.push('--policy', home.policyFile);
  if (redis) flags.push('--redis', redis);
  const child = spawn(process.execPath, [...node, CLI, 'serve', ...flags, ...args], {
    env: { ...process.env, TOLLCALL_ADMIN_TOKEN: TOKEN, XDG_STATE_HOME: home.directory, ...env },
  });
  let stderr = '';
  child.stderr.on('data', (data) => (stderr += data));
  const exited = once(child, 'exit');
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), exited]);
  const addresses = typeof line === 'string' ? JSON.parse(line) : {};
  if (!addresses.url) throw new Error(`tollcall serve failed: ${addresses.error ?? stderr}`);
  return {
    ...handles(addresses, home),
    process: child,
    exited,
    stderr: () => stderr,
    /** Picked up within a second. */
    setPolicy: home.write,
    async stop(signal = 'SIGKILL') {
      child.kill(signal);
      await exited;
      home.remove();
    },
  };
}

function makeHome(policy) {
  const directory = mkdtempSync(join(tmpdir(), 'tollcall-test-'));
  const policyFile = policy === undefined ? undefined : join(directory, 'policy.yaml');
  const write = (text) => {
    writeFileSync(`${policyFile}.new`, text);
    renameSync(`${policyFile}.new`, policyFile);
  };
  if (policyFile) write(policy);
  return { directory, policyFile, write, remove: () => rmSync(directory, { recursive: true, force: true }) };
}

function handles({ url, adminUrl }, { directory, policyFile }) {
  const admin = async (path, method = 'GET', body = undefined) => {
    const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
    const response = await fetch(adminUrl + path, { method, headers, body: body && JSON.stringify(body) });
    return { status: response.status, body: await response.json().catch(() => undefined) };
  };
  return {
    url,
    adminUrl,
    directory,
    policyFile,
    admin,
    chat: (body, options) => chat(url, body, options),
    used: async (budget, tenant = 'default') =>
      (await admin(`/api/tenants/${tenant}/budgets`)).body.find(({ name }) => name === budget).used,
    journal: async (query = '') => (await admin(`/api/decisions?limit=1000&${query}`)).body.reverse(),
    /** Resolves once at least `count` calls wait. */
    waiting: (count = 1) =>
      until(async () =>
        (await admin('/api/approvals')).body.length >= count ? (await admin('/api/approvals')).body : undefined,
      ),
    /** The sum of the samples of a metric that have these labels. */
    async metric(name, labels = {}) {
      const lines = (await (await fetch(`${adminUrl}/metrics`)).text()).split('\n');
      const fits = (line) =>
        /^\w+/.exec(line)?.[0] === name &&
        Object.entries(labels).every(([key, value]) => line.includes(`${key}="${value}"`));
      return lines.filter(fits).reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
    },
  };
}

/** Posts to `/api/chat`, unstreamed unless the body says otherwise, and folds the answer into one reply. */
export async function chat(url, body, { headers, signal, key } = {}) {
  const messages = body.messages ?? [{ role: 'user', content: 'Hello' }];
  const response = await fetch(`${url}${key ? `/t/${key}` : ''}/api/chat`, {
    method: 'POST',
    headers,
    signal,
    body: JSON.stringify({ model: 'm', stream: false, ...body, messages }),
  });
  const text = await response.text();
  const lines = text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const join = (field) => lines.map((line) => line.message?.[field] ?? '').join('');
  const toolCalls = lines.flatMap((line) => line.message?.tool_calls ?? []);
  const final = lines.at(-1);
  return {
    status: response.status,
    headers: response.headers,
    text,
    lines,
    final,
    content: join('content'),
    thinking: join('thinking'),
    calls: toolCalls.map(({ function: { name, arguments: args } }) => ({ name, arguments: args })),
    /** For the next request's history. */
    message: { role: 'assistant', content: join('content'), ...(toolCalls.length > 0 && { tool_calls: toolCalls }) },
    report: final.tollcall,
    reasons: final.tollcall?.refusals.map(({ reason }) => reason) ?? [],
    error: final.error,
  };
}

/** A tool to offer. A property is a type's name or a schema; all are required. */
export function tool(name, properties = {}) {
  const schemas = Object.entries(properties).map(([key, type]) => [key, typeof type === 'string' ? { type } : type]);
  return {
    type: 'function',
    function: {
      name,
      parameters: { type: 'object', properties: Object.fromEntries(schemas), required: Object.keys(properties) },
    },
  };
}

/** Polls until `probe` answers something truthy. */
export async function until(probe, timeout = 20_000) {
  for (const end = Date.now() + timeout; Date.now() < end; await new Promise((wake) => setTimeout(wake, 25))) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`still not so after ${timeout} ms: ${probe}`);
}
