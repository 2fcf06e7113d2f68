import { setImmediate as turn } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROUTES } from '../../src/proxy/routes.ts';
import { RICH } from '../dialects/requests.ts';
import { needs } from '../support/programs.ts';
import { startProxy, TOKEN } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { startUpstream } from '../support/upstream.ts';
import { send } from './http.ts';
import { garble, mutate, spell } from './mutate.ts';
import { report } from './probe.ts';
import { SEED, seeded } from './random.ts';

const CASES = Number(process.env.TOLLCALL_FUZZ_CASES ?? 400);
const AT_ONCE = 8;

const POLICY = `
routes: [pull, push, create, copy, delete, blobs, account, web]
unlisted: allow
redact: { secrets: true }
input: { arithmetic: true }
approvals: { wait: 1ms }
tools:
  get_weather:
    risk: reversible
    untrusted: true
    grounded: [city]
    rules:
      - deny: calls("get_weather").exists(c, c.result == "stop")
      - ask: args.city == "Oslo"
    spends: { lookups: 1 }
    release: text.startsWith("Error")
budgets:
  lookups: { unit: lookups, per: session, limit: 1000 }
  tokens: { unit: tokens, per: tenant, limit: 8000000000, window: 1s }
`;
const GUARDS = 'plans: {}\nanswers: { grounded: [ids, figures, links], systemPrompt: true }\n';

const weather = { name: 'get_weather', arguments: { city: 'this' } };
const BODIES = {
  ...RICH,
  '/tollcall/dispatch': { calls: [weather], messages: RICH['/api/chat'].messages },
  '/api/generate': {
    prompt: 'Hi',
    suffix: '.',
    system: 'Be brief.',
    context: [1],
    images: [],
    options: { num_predict: 9 },
  },
  '/v1/completions': { prompt: 'Hi', max_tokens: 9, stop: ['.'], logprobs: 2, stream_options: { include_usage: true } },
  '/api/embed': { input: ['a', 'b'], truncate: true, dimensions: 3 },
  '/api/embeddings': { prompt: 'a' },
  '/v1/embeddings': { input: 'a', encoding_format: 'float' },
  '/api/show': { verbose: true },
};
const HEADERS = [
  'x-tollcall-session',
  'x-tollcall-run',
  'authorization',
  'x-api-key',
  'origin',
  'host',
  'via',
  'content-encoding',
];
const WORDS = [
  '',
  'a',
  '__proto__',
  '%',
  '%00',
  '%ff',
  '..',
  '{x}',
  'ÿé',
  'http://[',
  'm:cloud',
  'sha256:ab',
  'x'.repeat(3000),
];
const TEXTS = [
  'Grüße, 世界 😀. ',
  `<tool_call>${JSON.stringify(weather)}</tool_call>`,
  JSON.stringify(weather),
  JSON.stringify({ toolName: weather.name, arguments: weather.arguments }),
  '[get_weather(city="this")]',
  '```json\n',
];

/** The chunks of an answer, to a chat or a completion. */
function answer(random) {
  const text = random.pick(TEXTS);
  const logprobs = [{ token: 'G', logprob: -1, bytes: [71], top_logprobs: [{ token: 'G', logprob: -1 }] }];
  return [
    { message: { role: 'assistant', content: text, thinking: 'Hm.' }, response: text, logprobs, done: false },
    { message: { tool_calls: random.chance(0.5) ? [{ id: 'a', function: weather }] : [] }, error: null },
    { done: true, done_reason: 'stop', prompt_eval_count: 9, eval_count: 3, eval_duration: 5, context: [1, 2] },
  ];
}

/** Writes bytes in pieces that split lines and characters, and sometimes breaks off. */
async function dribble(random, response, bytes) {
  const status = random.chance(0.9) ? 200 : random.pick([204, 301, 400, 404, 429, 500, 503]);
  response.writeHead(status);
  for (let at = 0; at < bytes.length; await turn()) {
    const size = 1 + random.below(random.pick([4, 100, bytes.length]));
    response.write(bytes.subarray(at, at + size));
    at += size;
  }
  if (random.chance(0.05)) response.destroy();
  else response.end();
}

describe.skipIf(!needs('redis-server'))(`fuzzing (seed ${SEED})`, { timeout: 60_000 + 100 * CASES }, () => {
  let redis;
  let upstream;
  let proxies;
  beforeAll(async () => {
    redis = await startRedis();
    upstream = await startUpstream();
    proxies = await Promise.all([
      startProxy({ upstream: upstream.url }),
      startProxy({ upstream: upstream.url, policy: POLICY + GUARDS }),
      startProxy({ upstream: upstream.url, policy: POLICY, redis: redis.url }),
    ]);
  });
  afterAll(async () => {
    await Promise.allSettled(proxies.map((proxy) => proxy.stop()));
    await Promise.all([upstream.stop(), redis.stop()]);
  });

  /** Each case has a seed of its own, so that it is the same whatever runs beside it. */
  async function fuzz(name, makeRequest) {
    const statuses = {};
    const failed = [];
    let next = 0;
    const worker = async () => {
      for (let index = next++; index < CASES; index = next++) {
        const random = seeded(SEED * 1_000_003 + index);
        const route = random.chance(0.7) ? ROUTES[random.below(7)] : ROUTES[index % ROUTES.length];
        const path = route.path.replace(/:\w+\{.*/, () => encodeURI(random.pick(WORDS)).replaceAll('%25', '%'));
        const valid = { model: 'm', stream: random.chance(0.5), logprobs: true, ...BODIES[route.path] };
        if (route.path === '/tollcall/dispatch') valid.stream = valid.logprobs = undefined;
        const { body, method = route.method, headers, prefix = '' } = makeRequest(random, valid, index);
        const url = random.pick(proxies).url + prefix + path;
        const { status, text } = await send(url, method === 'POST' ? body : undefined, { method, headers });
        statuses[status] = (statuses[status] ?? 0) + 1;
        if (text.includes('has hit a bug') || status === 500) failed.push({ index, path, text });
        upstream.requests.length = upstream.seen.length = 0;
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, worker));
    report(`fuzzing ${name}`, statuses);
    const logs = proxies.flatMap((proxy) => proxy.logs.splice(0));
    expect([...new Set(logs.flatMap(({ parts }) => parts[0]?.err?.stack ?? parts[0]?.cause ?? []))]).toEqual([]);
    expect(failed).toEqual([]);
    expect(statuses[200]).toBeGreaterThan(CASES / 10);
  }

  test('requests on every route cause no crash, hang or 500', async () => {
    upstream.play(({ messages }) => ((messages?.length ?? 1) % 2 ? { calls: [weather] } : 'Rain.'));
    await fuzz('requests', (random, valid) => ({
      body: garble(random, spell(mutate(random, valid))),
      method: random.chance(0.05) ? random.pick(['GET', 'HEAD', 'PUT', 'OPTIONS', 'DELETE']) : undefined,
      headers: random.chance(0.15) ? { [random.pick(HEADERS)]: random.pick(WORDS) } : {},
      prefix: random.chance(0.05) ? `/t/${encodeURI(random.pick(WORDS))}` : '',
    }));
  });

  test('requests on every route of the admin port cause no 500', async () => {
    const { paths } = (await proxies[0].admin('/openapi.json')).body;
    const routes = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => [method, path]),
    );
    const fields = {
      limit: 5,
      tenant: 'default',
      tool: 'x',
      note: 'Why',
      by: 'me',
      session: 's',
      before: '1',
      after: '1',
    };
    const random = seeded(SEED);
    const word = () => encodeURI(random.pick([...WORDS, 'default', 'lookups', '9'.repeat(30)])).replaceAll('%25', '%');
    const failed = [];
    for (let index = 0; index < CASES / 2; index++) {
      const [method, path] = routes[index % routes.length];
      const field = random.pick(Object.keys(fields));
      const query = random.chance(0.5) ? `?${field}=${word()}` : '';
      const url = random.pick(proxies).adminUrl + path.replace(/\{\w+\}/g, word) + query;
      const body = /post|put/.test(method) ? spell(mutate(random, { [field]: fields[field] })) : undefined;
      const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
      // With a key, the other tests would be locked out.
      if (method === 'post' && path.endsWith('/keys')) continue;
      const { status, text } = await send(url, body, { method, headers });
      if (status >= 500) failed.push({ method, url: url.slice(0, 200), body: body?.slice(0, 200), text });
    }
    for (const proxy of proxies) await proxy.services.controls.resume({});
    expect(failed).toEqual([]);
  });

  test("Ollama's answers cause no crash, hang or 500", async () => {
    upstream.play(async ({ model }, { response }) => {
      const random = seeded(SEED * 2_000_003 + Number(model.slice(1)));
      const lines = answer(random).map((line) => (random.chance(0.4) ? mutate(random, line) : line));
      await dribble(random, response, garble(random, lines.map(spell).join(random.pick(['\n', '\n', '\r\n', '\n\n']))));
    });
    await fuzz('answers', (random, valid, index) => {
      upstream.models = [{ name: 'm:latest' }, mutate(random, { name: 'other', model: 'other', remote_host: '' })];
      return { body: { ...valid, model: `m${index}` } };
    });
  });
});
