import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import { freePort } from '../support/programs.ts';
import { spawnProxy, startProxy } from '../support/proxy.ts';
import { rig, scoped } from '../support/rig.ts';

const KEY = 'acme-key-0123456789';
const TENANTS = `
models: ["qwen3:*", m]
tools: {}
tenants:
  acme: { key: ${KEY}, models: [m] }`;

function send(proxy, path, { method = 'GET', headers = {}, body } = {}) {
  return new Promise((resolve, reject) => {
    const respond = async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, text: await text(response) });
    request(proxy.url, { path, method, headers }, respond).on('error', reject).end(body);
  });
}

it('knows a tenant by its key in any carrier, and lets the key go no further', async () => {
  const { proxy, upstream } = await rig(TENANTS);
  const carriers = [
    { key: KEY, headers: { authorization: 'Bearer dummy' } },
    { headers: { authorization: `Bearer ${KEY}` } },
    { headers: { 'x-api-key': KEY } },
  ];
  for (const carrier of carriers) expect((await proxy.chat({}, carrier)).status).toBe(200);
  for (const carrier of [{}, { key: 'acme' }, { key: `${KEY}x` }])
    expect((await proxy.chat({}, carrier)).status).toBe(401);
  expect((await send(proxy, `/t/${KEY}/`, { method: 'HEAD' })).status).toBe(200);
  expect((await send(proxy, `/t/${KEY}/nowhere`)).status).toBe(404);
  expect(await proxy.metric('tollcall_requests_total', { tenant: 'acme', outcome: 'answered' })).toBe(3);
  const metrics = await (await fetch(`${proxy.adminUrl}/metrics`)).text();
  expect(JSON.stringify([upstream.seen, proxy.logs, metrics])).not.toContain(KEY);
});

it('limits every route to the models of the tenant, however they are spelt', async () => {
  const { proxy, upstream } = await rig(TENANTS);
  upstream.models = ['m:latest', 'qwen3:4b', 'other:latest'].map((name) => ({ name }));
  const status = async (model) => (await proxy.chat({ model }, { key: KEY })).status;
  for (const model of ['M:LATEST', ' m ', 'library/m', 'https://registry.ollama.ai/library/m:latest', 'm:local'])
    expect(await status(model)).toBe(200);
  for (const model of ['qwen3:4b', 'other', 'evil/m', 'evil.test/library/m', 'm:cloud', 'm:v2'])
    expect(await status(model)).toBe(403);
  expect(JSON.parse((await send(proxy, `/t/${KEY}/api/tags`)).text).models).toEqual([{ name: 'm:latest' }]);
  for (const path of [
    '/api/show',
    '/api/generate',
    '/api/embed',
    '/api/embeddings',
    '/v1/embeddings',
    '/v1/completions',
  ]) {
    expect((await send(proxy, `/t/${KEY}${path}`, { method: 'POST', body: '{"model":"other"}' })).status).toBe(403);
  }
  expect((await send(proxy, `/t/${KEY}/v1/models/other`)).status).toBe(403);
});

it('refuses management routes, and names the setting that allows them', async () => {
  const { proxy, upstream } = await rig('tools: {}');
  const pull = () => send(proxy, '/api/pull', { method: 'POST', body: '{"model":"m"}' });
  expect(await pull()).toMatchObject({ status: 403, text: expect.stringContaining('routes: [pull]') });
  expect(upstream.seen).toEqual([]);
  proxy.setPolicy('tools: {}\nroutes: [pull]');
  expect(await pull()).toMatchObject({ status: 200, text: '{"status":"success"}' });
  expect((await send(proxy, '/api/delete', { method: 'DELETE' })).status).toBe(403);
});

it('redoes the Host and Origin checks', async () => {
  const { proxy } = await rig(undefined, undefined, { origins: ['https://*.example.com'] });
  const status = async (headers) => (await send(proxy, '/api/version', { headers })).status;
  for (const host of ['localhost:1', 'app.localhost', '192.168.1.5', '[::1]:11435'])
    expect(await status({ host })).toBe(200);
  for (const host of ['evil.test', 'localhost.evil.test', '8.8.8.8']) expect(await status({ host })).toBe(403);
  for (const origin of ['http://localhost:3000', 'app://x', 'https://ui.example.com'])
    expect(await status({ origin })).toBe(200);
  for (const origin of ['https://evil.test', 'null', 'http://localhost.evil.test', 'chrome-extension://x'])
    expect(await status({ origin })).toBe(403);
  const preflight = await send(proxy, '/api/chat', { method: 'OPTIONS', headers: { origin: 'http://localhost:3000' } });
  expect(preflight).toMatchObject({ status: 204, headers: { 'access-control-allow-origin': 'http://localhost:3000' } });
});

it('refuses malformed, oversized and deep requests in the shape of Ollama, and passes a 20 MB image', async () => {
  const { proxy, upstream } = await rig();
  const deep = (levels) => `{"model":"m","options":{"a":${'['.repeat(levels)}${']'.repeat(levels)}}}`;
  const cases = [
    ['', 400],
    ['{"model":', 400],
    ['[]', 400],
    ['{"model":"m"} x', 400],
    ['{"model":5}', 400],
    [deep(100), 400],
    [deep(1e5), 400],
    [deep(2e6), 413],
    [`{"a":[${'0,'.repeat(1e6)}0]}`, 413],
    [`{"a":[${'0,'.repeat(500_000)}0]}`, 413],
    [`{"a":[${'{},'.repeat(250_000)}0]}`, 413],
    [`{"a":[${'0,'.repeat(500_000)}0],"a":0}`, 413],
    [deep(6e5), 413],
    [' '.repeat(65 * 2 ** 20), 413],
  ];
  for (const [body, status] of cases) {
    const response = await fetch(`${proxy.url}/api/chat`, { method: 'POST', body });
    expect([response.status, await response.json()]).toEqual([status, { error: expect.any(String) }]);
  }
  expect(upstream.requests).toEqual([]);
  const image = Buffer.alloc(20 * 2 ** 20, 7).toString('base64');
  expect((await proxy.chat({ messages: [{ role: 'user', content: 'Look', images: [image] }] })).status).toBe(200);
  expect(upstream.requests[0].messages[0].images[0] === image).toBe(true);
  expect((await proxy.chat({ options: { stop: Array(499_900).fill(0) } })).status).toBe(200);
});

it('does not listen beyond loopback without keys or --allow-anonymous', async () => {
  const started = spawnProxy({
    upstream: 'http://127.0.0.1:1',
    args: ['--host', '0.0.0.0'],
    env: { TOLLCALL_ALLOW_ANONYMOUS: 'false' },
  });
  await expect(started).rejects.toThrow('--allow-anonymous');
});

it('says so when its upstream is itself', async () => {
  const port = await freePort();
  const proxy = await scoped(startProxy({ upstream: `http://127.0.0.1:${port}`, port }));
  expect((await proxy.chat({})).error).toContain('points back at tollcall');
});
