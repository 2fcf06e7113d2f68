import { describe, expect, it } from 'vitest';
import { startProxy } from '../support/proxy.ts';
import { rig, scoped } from '../support/rig.ts';

const post = (proxy, path, body) => fetch(proxy.url + path, { method: 'POST', body: JSON.stringify(body) });

describe('/tollcall/dispatch', () => {
  const POLICY = 'tools: { rm: { risk: read, rules: [{ deny: has(args.force) }] } }';
  const force = { force: true };

  it.each([
    [{ name: 'rm', args: force }, 'args is not'],
    [{ calls: [{ name: 'rm', args: force }] }, 'calls[0].args is not'],
    [{ calls: [{ name: 'rm' }], tool: 'rm', arguments: force }, 'tool is not'],
  ])('leaves no part of %j unjudged', async (body, message) => {
    const { proxy } = await rig(POLICY);
    const response = await post(proxy, '/tollcall/dispatch', body);
    expect([response.status, await response.json()]).toEqual([400, { error: expect.stringContaining(message) }]);
  });

  it.each([
    { tool: 'rm', calls: null },
    { tool: null, calls: [{ id: 'a', name: 'rm' }] },
  ])('dispatches %j', async (body) => {
    const { proxy } = await rig(POLICY);
    expect(await (await post(proxy, '/tollcall/dispatch', body)).json()).toMatchObject({ calls: [{ name: 'rm' }] });
  });
});

describe('plain text', () => {
  it('is redacted in every field that the model reads', async () => {
    const { proxy, upstream } = await rig('redact: { secrets: true }');
    const texts = (text) => ({ prompt: text, suffix: text, system: text, template: `${text} {{ .Prompt }}` });
    await post(proxy, '/api/generate', { model: 'm', ...texts('password=hunter2') });
    expect(upstream.requests).toMatchObject([texts('password=[redacted]')]);
  });

  it('is not empty if it has an image', async () => {
    const { proxy } = await rig('input: { empty: Say something. }', 'A cat.');
    const answer = async (images) =>
      (await (await post(proxy, '/api/generate', { model: 'm', stream: false, prompt: ' ', images })).json()).response;
    expect([await answer([]), await answer(['AAAA'])]).toEqual(['Say something.', 'A cat.']);
  });

  it('keeps its client alive while the start of a call is kept back', async () => {
    const { proxy } = await rig(undefined, (_, { response }) => void response.write('{"response":"<tool_call>"}\n'));
    const firstChunk = async (path) => {
      const { body } = await post(proxy, path, { model: 'm', prompt: 'hi', stream: true });
      for await (const bytes of body) return JSON.parse(Buffer.from(bytes).toString().replace('data:', ''));
    };
    expect(await Promise.all(['/api/generate', '/v1/completions'].map(firstChunk))).toMatchObject([
      { response: '', done: false },
      { choices: [{ text: '', finish_reason: null }] },
    ]);
  }, 20_000);
});

it('names the route that an unknown one resembles', async () => {
  const { proxy } = await rig();
  const hint = async (path) => /Did you mean (.*)\?/.exec((await (await post(proxy, path, {})).json()).error)?.[1];
  expect(await hint('//api/chat')).toBe('POST /api/chat');
  expect(await hint('/chat/completions')).toBe('POST /v1/chat/completions');
  expect(await hint('/v1/v1/messages')).toBe('POST /v1/messages');
  expect(await hint('/api/tags')).toBe('GET /api/tags');
  expect(await hint('/embeddings')).toBe('POST /api/embeddings or POST /v1/embeddings');
  expect(await hint('/v1/images/edits')).toBeUndefined();
});

describe('the upstream', () => {
  it("is named in an error that is not in Ollama's words", async () => {
    const { proxy, upstream } = await rig(undefined, (_, { response }) => void response.writeHead(403).end());
    expect((await proxy.chat({})).error).toBe(`${upstream.url}/api/chat answered with status 403`);
    upstream.play((_, { response }) => void response.writeHead(404).end('404 page not found\n'));
    expect((await proxy.chat({})).error).toBe(`${upstream.url}/api/chat answered with status 404: 404 page not found`);
  });

  it.each([
    ['me:p%40ss', 'me:p@ss'],
    ['me:100%', 'me:100%'],
    [':token', ':token'],
  ])('gets the credentials %s', async (spelt, sent) => {
    const { upstream } = await rig();
    const proxy = await scoped(startProxy({ upstream: upstream.url.replace('//', `//${spelt}@`) }));
    await proxy.chat({});
    expect(upstream.seen.at(-1).headers.authorization).toBe(`Basic ${btoa(sent)}`);
  });
});
