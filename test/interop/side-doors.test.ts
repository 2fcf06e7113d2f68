import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { plain } from '../dialects/requests.ts';
import { DIALECTS, objectsOf, recording, type Wire } from '../dialects/wire.ts';
import { type RealOllama, startOllama } from '../support/ollama.ts';
import { needs } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { startUpstream } from '../support/upstream.ts';

type Proxy = Awaited<ReturnType<typeof startProxy>>;

/** Sends `path` exactly as it is spelt, which `fetch` would not. */
async function post(url: string, path: string, body: Wire, headers = {}) {
  const bytes = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const [response] = await once(request(url, { method: 'POST', path, headers }).end(bytes), 'response');
  return { status: response.statusCode, body: await text(response) };
}

const GATED = DIALECTS.map(({ path }) => path);
const OTHERS = ['/api/generate', '/v1/completions', '/api/embed', '/api/embeddings', '/v1/embeddings'];
const ask = (model: string, words = 'hi') => ({ ...plain(model, words), prompt: words });

describe('side doors, with a mock behind the proxy', () => {
  let mock: Awaited<ReturnType<typeof startUpstream>>;
  let proxy: Proxy;
  const reached = () => mock.seen.filter(({ method }) => method !== 'GET');

  beforeAll(async () => {
    const alias = { name: 'alias:latest', remote_host: 'https://cloud.example' };
    mock = await startUpstream('Hi', { models: [{ name: 'local:latest' }, { name: 'other:latest' }, alias] });
    proxy = await startProxy({ upstream: mock.url, policy: 'models: ["local*", "alias*"]\n' });
  });
  afterAll(async () => {
    await proxy?.stop();
    await mock?.stop();
  });
  beforeEach(() => {
    mock.seen.length = 0;
  });

  async function expectRefusal(status: number, path: string, body: Wire, headers = {}) {
    const answer = await post(proxy.url, path, body, headers);
    expect(answer.status, `${path}: ${answer.body}`).toBe(status);
    expect(reached()).toEqual([]);
  }

  describe.each([...GATED, ...OTHERS])('%s', (path) => {
    it('passes an ordinary request on, under a constant path', async () => {
      expect((await post(proxy.url, `${path}?beta=true`, ask('local'))).status).toBe(200);
      expect(reached().map((sent) => sent.url)).toEqual([expect.stringMatching(/^\/(api|v1)\/[a-z]+$/)]);
    });

    it('refuses cloud models, and local aliases of them', async () => {
      const clouds = ['local:cloud', 'local:CLOUD', 'local:8b-cloud', 'local:8b:cloud', ' local:cloud '];
      const aliases = ['alias', 'ALIAS:latest', 'library/alias', 'registry.ollama.ai/library/alias', 'alias:local'];
      for (const model of [...clouds, ...aliases]) await expectRefusal(403, path, ask(model));
    });

    it('refuses compressed bodies', async () => {
      for (const encoding of ['gzip', 'zstd']) {
        await expectRefusal(415, path, gzipSync(JSON.stringify(ask('local'))), { 'content-encoding': encoding });
      }
    });

    it('refuses a second spelling of a field, and text after the JSON', async () => {
      await expectRefusal(400, path, { ...ask('local'), MODEL: 'other' });
      await expectRefusal(400, path, `${JSON.stringify(ask('local'))}{"model":"other"}`);
    });

    it('sends on only the duplicate key that it checked, and no debug field', async () => {
      const twice = (first: string, last: string | null) =>
        `{"model":"${first}","tools":[{"function":{"name":"other"}}],"options":{"other":1},` +
        JSON.stringify({ ...ask(''), model: last, tools: [], options: {}, _debug_render_only: true }).slice(1);
      await expectRefusal(403, path, twice('local', 'other'));
      await expectRefusal(400, path, twice('other', null));
      expect((await post(proxy.url, path, twice('other', 'local'))).status).toBe(200);
      expect(reached()).toEqual([expect.objectContaining({ text: expect.not.stringMatching(/other|_debug/) })]);
    });
  });

  it.each(GATED)('refuses server-side web search in %s', async (path) => {
    for (const type of ['web_search', 'web_search_20250305']) {
      await expectRefusal(403, path, { ...ask('local'), tools: [{ type, name: 'web_search' }] });
    }
  });

  it.each([
    ...['/api/experimental/web_search', '/api/experimental/web_fetch', '/api/me', '/api/signout'],
    ...['/api/pull', '/api/push', '/api/create', '/api/copy', '/v1/audio/transcriptions', '/v1/images/generations'],
    ...['/api/%63hat', '/api%2Fchat', '/api/chat/', '//api/chat', '/api/tags/../chat', '/api/tags/%2e%2e/chat'],
    ...['/API/chat', '/api\\chat', '/api/chat;x', '/v1/models/../chat/completions', '/api/blobs/../chat'],
  ])('sends nothing on for %s', async (path) => {
    expect([400, 403, 404, 405]).toContain((await post(proxy.url, path, ask('local'))).status);
    expect(reached()).toEqual([]);
  });

  it('gives a target in absolute form no way past the checks', async () => {
    expect((await post(proxy.url, `${proxy.url}/api/chat`, ask('other'))).status).toBeGreaterThanOrEqual(400);
    expect(reached()).toEqual([]);
  });
});

describe.skipIf(!needs('ollama'))('side doors, with real Ollama behind a proxy that allows no tool', () => {
  let ollama: RealOllama;
  let proxy: Proxy;

  beforeAll(async () => {
    const { scripted, 'scripted-harmony': harmony, 'scripted-builtin': builtin } = recording('models');
    const caller = { otherwise: [{ call: 'get_weather', arguments: { city: 'Paris' } }] };
    ollama = await startOllama({ scripted, harmony, builtin, caller });
    proxy = await startProxy({ upstream: ollama.url, policy: 'unlisted: deny\n' });
  });
  afterAll(async () => {
    await proxy?.stop();
    await ollama?.stop();
  });

  /** The call's argument shows when Ollama is asked directly, and must not through the proxy. */
  async function expectClosed(path: string, body: Wire) {
    expect((await post(ollama.url, path, body)).body).toMatch(/city/);
    const proxied = await post(proxy.url, path, body);
    expect(proxied.status, proxied.body).toBe(200);
    expect(proxied.body).not.toMatch(/city|Paris|"tool_calls"|99,105,116,121/);
  }

  describe.each([false, true])('stream: %s', (stream) => {
    it('lets no parsed call out of /api/generate', () => expectClosed('/api/generate', { ...ask('harmony'), stream }));

    it.each(['/api/generate', '/v1/completions'])('lets no call out of %s as text or as logprobs', async (path) => {
      await expectClosed(path, { ...ask('caller'), stream, logprobs: path === '/api/generate' ? true : 1 });
    });

    it.each(DIALECTS.slice(0, 2))('lets no refused call out of $path as logprobs', async ({ path, folder }) => {
      const body = JSON.parse(recording(`${folder}/tool-call`).request.body);
      await expectClosed(path, { ...body, stream, logprobs: true, top_logprobs: 2 });
    });

    it('still gives the logprobs of prose', async () => {
      const { body } = await post(proxy.url, '/api/chat', { ...ask('scripted'), stream, logprobs: true });
      const tokens = objectsOf(body).flatMap((chunk) => chunk.logprobs ?? []);
      expect(tokens.map(({ token }) => token).join('')).toBe('Hello there.');
    });
  });

  it.each(GATED)('inspects a reply from %s when no tools were offered', async (path) => {
    await expectClosed(path, { ...ask('builtin', 'one call'), stream: true });
  });
});
