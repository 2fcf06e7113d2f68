import { existsSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { checkUpstream } from '../../src/doctor/addresses.ts';
import { checkOllama } from '../../src/doctor/ollama.ts';
import { checkStore } from '../../src/doctor/store.ts';
import { parsePolicy } from '../../src/policy/load.ts';
import { startOllama } from '../support/ollama.ts';
import { freePort, needs } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { rig, scoped } from '../support/rig.ts';
import { startUpstream } from '../support/upstream.ts';
import { scratch, tollcall } from './run.ts';

const local = (port) => `http://127.0.0.1:${port}`;
const portOf = (url) => new URL(url).port;
const brief = (findings) => findings.map(({ check, status, detail }) => `${check} ${status}: ${detail}`).join('\n');

async function doctor(upstream, port, ...more) {
  const flags = ['--upstream', upstream, '--port', `${port}`, '--data-dir', scratch('data'), '--json'];
  const { code, json } = await tollcall('doctor', ...flags, ...more);
  for (const { status, fix } of json.checks) expect(Boolean(fix)).toBe(status !== 'ok');
  expect(json.ok).toBe(code === 0);
  return { code, text: brief(json.checks) };
}

describe.skipIf(!needs('ollama', 'redis-server'))('with real Ollama and Redis', () => {
  it('passes a sound set-up, and tells models with tools from those without', async () => {
    const ollama = await scoped(
      startOllama({ able: { otherwise: ['Hi'] }, plain: { otherwise: ['Hi'], tools: false } }),
    );
    const redis = await scoped(startRedis());
    const policy = scratch('policy.yaml', 'models: [able]\ntools: { a: { risk: read } }');
    const sound = await doctor(ollama.url, await freePort(), '--redis', redis.url, '--policy', policy, '--strict');
    expect(sound).toEqual({ code: 0, text: expect.stringContaining('models ok: These support tools: able:latest.') });

    const models = async (text) => brief(await checkOllama(new URL(ollama.url), parsePolicy(text)));
    expect(await models('unlisted: allow')).toMatch(/warning: Ollama refuses .*plain:latest/);
    expect(await models('models: [plain, gone]')).toMatch(/failed: No model supports tools.*lacks: gone/s);
    expect(await models('models: [plain]\nplans: {}')).not.toMatch(/failed|warning/);
    expect(await models('models: [gone]')).toContain('failed: The policy allows none');
    expect(brief(await checkOllama(new URL(`${ollama.url}/v1`), parsePolicy('{}')))).toContain('not act like Ollama');
  });

  it('warns of a Redis that forgets, and fails on one that refuses', async () => {
    const redis = await scoped(
      startRedis(['--appendonly', 'no', '--maxmemory-policy', 'allkeys-lru', '--requirepass', 'right']),
    );
    const check = (password) => checkStore({ redis: redis.url.replace('//', `//:${password}@`), dataDir: '' });
    expect(await check('right')).toMatchObject([
      { status: 'warning', fix: 'Set "appendonly yes".' },
      { status: 'warning', fix: 'Set "maxmemory-policy noeviction".' },
    ]);
    const refused = brief(await check('mistaken'));
    expect(refused).toMatch(/failed.*WRONGPASS/);
    expect(refused).not.toContain('mistaken');
  });
});

it('reports every fault at once, with a failing exit code', async () => {
  const policy = scratch('policy.yaml', 'tools:\n  a: { risk: reed }');
  const squatter = await scoped(startUpstream());
  const { code, text } = await doctor(
    local(await freePort()),
    portOf(squatter.url),
    '--policy',
    policy,
    '--redis',
    `redis://127.0.0.1:${await freePort()}`,
  );
  expect(code).toBe(1);
  expect(text).toMatch(
    /ollama failed: Ollama is unreachable.*store failed.*policy failed: .*policy.yaml:2.*proxy failed: Something other/s,
  );
});

it('fails on warnings only when strict, with the proxy running', async () => {
  const { proxy, upstream } = await rig(undefined);
  expect(await doctor(upstream.url, portOf(proxy.url))).toEqual({
    code: 0,
    text: expect.stringContaining('tollcall is running'),
  });
  expect((await doctor(upstream.url, portOf(proxy.url), '--strict')).code).toBe(1);
});

it.each([
  ['127.0.0.1', '127.0.0.1'],
  ['localhost', '127.0.0.1'],
  ['127.0.0.1', '0.0.0.0'],
])('knows that an upstream at %s is a proxy that will listen on %s', async (name, host) => {
  const port = await freePort();
  expect(await checkUpstream({ upstream: new URL(`http://${name}:${port}`), host, port })).toMatchObject({
    status: 'failed',
  });
});

it('finds a running proxy that calls itself, whatever flags the doctor has', async () => {
  const port = await freePort();
  await scoped(startProxy({ upstream: local(port), port }));
  const upstream = await scoped(startUpstream());
  expect((await doctor(upstream.url, port)).text).toMatch(/proxy failed: .*points back/);
  expect((await doctor(local(port), await freePort())).text).toMatch(/upstream failed: .*points back/);
});

it("judges the embedded store's folder, and creates nothing", async () => {
  const dataDir = scratch('data');
  expect(brief(await checkStore({ dataDir }))).toContain('among temporary files');
  expect(existsSync(dataDir)).toBe(false);
  expect(brief(await checkStore({ dataDir: `${scratch('file', '')}/data` }))).toMatch(/failed: .*is a file/);
});
