import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { plain, RICH } from '../dialects/requests.ts';
import { DIALECTS, objectsOf, recording, type Wire } from '../dialects/wire.ts';
import { type RealOllama, startOllama } from '../support/ollama.ts';
import { needs } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';

const schema = {
  type: 'object',
  properties: { unit: { const: 'C' } },
  required: ['unit'],
  additionalProperties: false,
};

describe.skipIf(!needs('ollama'))('the same request, direct and through the proxy', () => {
  const prompts: string[] = [];
  let ollama: RealOllama;
  let proxy: Awaited<ReturnType<typeof startProxy>>;

  beforeAll(async () => {
    const { scripted, 'scripted-think': thinker } = recording('models');
    const stubborn = { otherwise: ['{"unit":', '"C"}'] };
    ollama = await startOllama({ scripted, 'scripted-think': thinker, stubborn }, (prompt) => prompts.push(prompt));
    proxy = await startProxy({ upstream: ollama.url });
  });
  afterAll(async () => {
    await proxy?.stop();
    await ollama?.stop();
  });

  async function exchange(url: string, request: Wire) {
    prompts.length = 0;
    const response = await fetch(url, { method: 'POST', body: JSON.stringify(request) });
    const body = await response.text();
    expect(response.status, body).toBe(200);
    await vi.waitFor(() => expect(prompts).not.toEqual([]), { interval: 5, timeout: 10_000 });
    return { body, type: response.headers.get('content-type')?.split(';')[0], prompts: [...prompts] };
  }

  describe.each(DIALECTS)('$path', ({ path, folder, gist }) => {
    async function compare(request: Wire, lost = {}) {
      const direct = await exchange(ollama.url + path, request);
      const proxied = await exchange(proxy.url + path, request);
      expect(proxied.prompts).toEqual(direct.prompts);
      expect(proxied.type).toBe(direct.type);
      expect(gist(proxied.body)).toEqual({ ...gist(direct.body), ...lost });
      expect(objectsOf(proxied.body).at(-1).tollcall).toBeUndefined();
      return { ...gist(proxied.body), prompt: proxied.prompts[0] };
    }
    const recorded = (name: string) => JSON.parse(recording(`${folder}/${name}`).request.body);

    describe.each([false, true])('stream: %s', (stream) => {
      it.each(['text', 'tool-call', 'parallel-calls', 'thinking', 'thinking-then-call', 'after-tool-result'])(
        'agrees on %s',
        (name) => compare({ ...recorded(name), stream }),
      );

      it('keeps the text before a call', async () => {
        await compare({ ...recorded('text-then-call'), stream }, { content: 'Let me check.' });
      });

      it('agrees on a history with images, thinking, calls and results', async () => {
        const { prompt, calls } = await compare({ ...RICH[path], model: 'scripted-think', stream });
        expect(prompt).toMatch(/\[img-0\].*<think>Hm\..*Zürich.*\[tool\] rain/);
        expect(calls).toHaveLength(1);
      });

      it('agrees with thinking switched off', async () => {
        const off = { think: false, reasoning: { effort: 'none' }, thinking: { type: 'disabled' } };
        expect(await compare({ ...recorded('thinking'), ...off, stream })).toMatchObject({ thinking: '' });
      });

      // Ollama's own messages dialect has none to compare with.
      if (path === '/v1/messages') return;
      it('agrees on structured output', async () => {
        const formats = {
          format: schema,
          response_format: { type: 'json_schema', json_schema: { schema } },
          text: { format: { type: 'json_schema', schema } },
        };
        const { content } = await compare({ ...plain('stubborn', 'hi'), ...formats, stream });
        expect(content).toBe('{"unit":"C"}');
      });
    });
  });

  it.each([
    ['/api/generate', { model: 'scripted-think', system: 'Be brief.' }],
    ['/v1/completions', { model: 'scripted', max_tokens: 50, stream_options: { include_usage: true } }],
  ])('agrees on plain text from %s', async (path, fields) => {
    const varying = /^(id|created|created_at|.*_duration)$/;
    const objects = (body: string) =>
      objectsOf(body).map((object) => Object.fromEntries(Object.entries(object).filter(([key]) => !varying.test(key))));
    const both = async (stream: boolean) => {
      const request = { ...fields, prompt: 'hi', stream };
      const [direct, proxied] = [await exchange(ollama.url + path, request), await exchange(proxy.url + path, request)];
      expect(proxied).toMatchObject({ prompts: direct.prompts, type: direct.type });
      return { direct: objects(direct.body), proxied: objects(proxied.body) };
    };
    const whole = await both(false);
    expect(whole.proxied).toEqual(whole.direct);
    // Ollama adds counts of zero to each piece of a completion.
    const streamed = await both(true);
    expect(streamed.direct).toMatchObject(streamed.proxied);
    expect(streamed.proxied.at(-1)).toEqual(streamed.direct.at(-1));
  });

  it.each([{ thinking: { type: 'enabled' } }, { thinking: { type: 'adaptive' }, output_config: { effort: 'high' } }])(
    'forgives %j in /v1/messages when the model cannot think',
    async (fields) => {
      const request = { ...plain('scripted', 'hi'), ...fields };
      const direct = await exchange(`${ollama.url}/v1/messages`, request);
      const proxied = await exchange(`${proxy.url}/v1/messages`, request);
      expect(JSON.parse(proxied.body).content).toEqual(JSON.parse(direct.body).content);
    },
  );

  describe.each([false, true])('what Ollama ignores, stream: %s', (stream) => {
    const [, chat, responses, messages] = DIALECTS as Wire[];
    async function send({ path, folder, gist }: Wire, name: string, fields: Wire) {
      const request = { ...JSON.parse(recording(`${folder}/${name}`).request.body), ...fields, stream };
      const { body } = await exchange(proxy.url + path, request);
      return { ...gist(body), reason: objectsOf(body).at(-1).tollcall?.refusals[0].reason };
    }

    it.each([
      [chat, 'tool-call', { tool_choice: 'none' }],
      [responses, 'tool-call', { tool_choice: 'none' }],
      [messages, 'tool-call', { tool_choice: { type: 'none' } }],
      [chat, 'parallel-calls', { parallel_tool_calls: false }],
      [messages, 'parallel-calls', { tool_choice: { type: 'auto', disable_parallel_tool_use: true } }],
    ])('holds back calls that the request rules out (%#)', async (dialect, name, fields) => {
      expect((await send(dialect, name, fields)).calls).toEqual([]);
    });

    it('asks again when a call is required and none comes', async () => {
      const fields = { tool_choice: 'required', messages: [{ role: 'user', content: 'hi' }] };
      expect((await send(chat, 'tool-call', fields)).reason).toBe('tool_choice');
    });

    it('caps the output, and says so', async () => {
      expect(await send(chat, 'text', { max_completion_tokens: 1 })).toMatchObject({
        content: 'Hello',
        ending: 'length',
      });
      expect(await send(responses, 'text', { max_output_tokens: 1 })).toMatchObject({
        content: 'Hello',
        ending: 'incomplete',
      });
    });

    it('constrains the answer in /v1/messages', async () => {
      const { content } = await send(messages, 'text', { output_config: { format: { type: 'json_schema', schema } } });
      expect(JSON.parse(content)).toEqual({ unit: 'C' });
    });
  });
});
