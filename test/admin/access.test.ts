import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { findToken, saveToken, stateDirectory } from '../../src/admin/token.ts';
import { AdminClient } from '../../src/cli/admin-client.ts';
import { startProxy } from '../support/proxy.ts';
import { scoped } from '../support/rig.ts';
import { startUpstream } from '../support/upstream.ts';
import { adminApp, scratchFolder, TOKEN } from './app.ts';

afterEach(() => vi.unstubAllEnvs());

describe('the admin token', () => {
  it('guards every route but health, metrics and the console itself', async () => {
    const { app, send } = await adminApp();
    const open = [];
    for (const { method, path } of app.routes.filter(({ method }) => method !== 'ALL')) {
      if ((await send(`${method} ${path}`, undefined, {})).status !== 401) open.push(path);
    }
    expect(open.sort()).toEqual(['/', '/assets/*', '/healthz', '/metrics', '/readyz']);
  });

  it('counts only as a Bearer', async () => {
    const { send } = await adminApp();
    const carriers = [
      { authorization: 'Bearer ' },
      { authorization: `Bearer ${TOKEN}x` },
      { authorization: `Basic ${btoa(`admin:${TOKEN}`)}` },
      { cookie: `token=${TOKEN}` },
      { 'x-api-key': TOKEN },
    ];
    for (const headers of carriers) {
      expect((await send(`POST /api/pauses?token=${TOKEN}`, undefined, headers)).status).toBe(401);
    }
    expect((await send('GET /api/pauses', undefined, { authorization: `bearer ${TOKEN}` })).body).toEqual([]);
  });

  it.each([undefined, ''])("is the store's when the variable is %j, and only then", async (token) => {
    const status = async ({ send, controls }) => {
      const authorization = `Bearer ${(await controls.refresh()).adminToken}`;
      return (await send('GET /api/keys', undefined, { authorization })).status;
    };
    expect(await status(await adminApp({ token }))).toBe(200);
    expect(await status(await adminApp())).toBe(401);
  });

  it('is saved for its owner only, even over a readable file', () => {
    vi.stubEnv('XDG_STATE_HOME', scratchFolder());
    const dataDir = scratchFolder();
    writeFileSync(join(dataDir, 'admin-token'), 'old', { mode: 0o644 });
    saveToken('new', { dataDir, adminPort: 7 });
    expect([{ dataDir }, { adminPort: 7 }, { adminPort: 8 }].map(findToken)).toEqual(['new', 'new', undefined]);
    for (const file of [join(dataDir, 'admin-token'), join(stateDirectory(), 'admin-token-7')]) {
      expect(statSync(file).mode & 0o777).toBe(0o600);
    }
  });

  it('is still saved in one place when the other cannot be written, and picked only for this machine', () => {
    vi.stubEnv('XDG_STATE_HOME', scratchFolder());
    const dataDir = join(scratchFolder(), 'a-file');
    writeFileSync(dataDir, '');
    saveToken('saved', { dataDir, adminPort: 7 });
    // Making a client sends nothing.
    const tokenFor = (adminHost) => new AdminClient({ adminHost, adminPort: '7' }).token;
    expect(['localhost', '0.0.0.0', 'elsewhere.invalid'].map(tokenFor)).toEqual(['saved', 'saved', undefined]);
  });
});

describe('a browser', () => {
  it.each(['GET /', 'GET /metrics', 'GET /api/keys', 'OPTIONS /api/pauses', 'GET /nothing'])(
    'may neither frame nor share the answer to %s',
    async (request) => {
      const { headers } = await (await adminApp()).send(request, undefined, { origin: 'https://site.invalid' });
      expect(headers.get('content-security-policy')).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
      expect([...headers.keys()].filter((name) => /^(access-control|set-cookie)/.test(name))).toEqual([]);
    },
  );

  it("gets the console's files and no others", async () => {
    const { send } = await adminApp();
    const paths = ['admin/console/main.js', 'admin/app.js', 'admin/console/..%2f..%2f..%2fpackage.json'];
    const answers = await Promise.all(paths.map((path) => send(`GET /assets/${path}`)));
    expect(answers.map(({ status }) => status)).toEqual([200, 404, 404]);
  });
});

it("keeps Ollama's password out of the status", async () => {
  const { url } = await scoped(startUpstream());
  const proxy = await scoped(startProxy({ upstream: url.replace('//', '//user:secret@') }));
  expect((await proxy.admin('/api/status')).body.upstream.url).toBe(url);
});

it('refuses a large or deeply nested body', async () => {
  const { send } = await adminApp();
  expect((await send('POST /api/pauses', { tool: 'x'.repeat(20_000) })).status).toBe(413);
  expect((await send('POST /api/pauses', '['.repeat(5000) + ']'.repeat(5000))).status).toBe(400);
});
