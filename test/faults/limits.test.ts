import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { needs } from '../support/programs.ts';
import { spawnProxy, tool, until } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { call, chunk, startUpstream } from '../support/upstream.ts';
import { ask, open, pour, send } from './http.ts';
import { bugsOf, memoryOf, PROBE, report } from './probe.ts';

const HEAP = Number(process.env.TOLLCALL_HEAP ?? 256);
const MB = 1024 * 1024;
const POLICY = `
unlisted: allow
approvals: { wait: 1ms }
redact: { secrets: true }
tools:
  mail: { risk: read, grounded: [to] }
  risky: { risk: irreversible }
  note:
    risk: reversible
    rules:
      - deny: calls("note").exists(c, c.result == "stop")
`;

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const long = (length) => 'x'.repeat(length);
const nested = (depth) => JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`);
const braces = (count) => `[${'{},'.repeat(count)}0]`;
const called = (more) => ({ role: 'assistant', tool_calls: [{ function: { name: 'a' }, ...more }] });
const tools = [tool('note', { text: {} })];

describe.skipIf(process.platform !== 'linux' || !needs('redis-server'))(`with a heap of ${HEAP} MB`, () => {
  let upstream;
  let proxy;
  let redis;
  const chat = (body, options) => send(`${proxy.url}/api/chat`, body, options);
  beforeAll(async () => {
    upstream = await startUpstream();
    redis = await startRedis(['--appendonly', 'no']);
    proxy = await spawnProxy({
      upstream: upstream.url,
      redis: redis.url,
      policy: POLICY,
      node: [...PROBE, `--max-old-space-size=${HEAP}`],
    });
  });
  afterEach(async () => {
    upstream.play('Fine.');
    expect(proxy.stderr()).not.toContain('out of memory');
    expect(bugsOf(proxy)).toEqual([]);
    await until(async () => (await chat(ask('Still there?'))).status === 200);
    await until(async () => (await proxy.admin('/readyz')).status === 200);
    upstream.requests.length = upstream.seen.length = 0;
  });
  afterAll(async () => {
    const memory = await memoryOf(proxy).finally(() => Promise.all([proxy.stop(), upstream.stop(), redis.stop()]));
    report('after every limit', memory);
  });

  test.for([
    ['JSON values', 499_990, 500_001, 413, (n) => ask('Hi', { options: { stop: times(n, () => 0) } })],
    ['levels of nesting', 63, 64, 400, (n) => ask('Hi', { format: nested(n) })],
    ['messages', 20_000, 20_001, 400, (n) => ({ model: 'm', messages: times(n, () => ({ role: 'user' })) })],
    ['tools', 1024, 1025, 400, (n) => ask('Hi', { tools: times(n, (i) => tool(`t${i}`, { a: 'string' })) })],
    [
      'calls in a message',
      1024,
      1025,
      400,
      (n) => ({ model: 'm', messages: [{ role: 'assistant', tool_calls: times(n, () => ({})) }] }),
    ],
    ["a tool's name", 256, 257, 400, (n) => ask('Hi', { tools: [tool(long(n))] })],
    ["a call's id", 1024, 1025, 400, (n) => ({ model: 'm', messages: [called({ id: long(n) })] })],
    ["a model's name", 1024, 1025, 400, (n) => ask('Hi', { model: long(n) })],
  ])('the limit on %s holds', async ([, within, past, status, body]) => {
    expect((await chat(body(within))).status).toBe(200);
    expect((await chat(body(past))).status).toBe(status);
  });

  test('the limits on headers hold', async () => {
    const status = async (name, length) => (await chat(ask('Hi'), { headers: { [name]: long(length) } })).status;
    expect([await status('x-tollcall-session', 200), await status('x-tollcall-run', 201)]).toEqual([200, 400]);
    expect([await status('x-other', 16_000), await status('x-other', 17_000)]).toEqual([200, 431]);
  });

  test('the largest body that the heap allows is served, and a larger one is not read', async () => {
    const most = Math.min(64 * MB - 1000, Math.floor(((HEAP - 33) * MB * 0.85) / 12));
    // One character beyond Latin-1 doubles the size of the whole text.
    const body = ask(`世 ${long(most)} Ada@example.com`, { tools: [tool('mail', { to: 'string' })] });
    upstream.play(call('mail', { to: 'ada@example.com' }));
    expect((await chat(body)).text).toContain('"tool_calls"');
    upstream.play('Fine.');
    expect((await chat(ask(long(Math.min(2 * most, 64 * MB - 1000))))).status).toBe(200);
    const declared = await chat('', { headers: { 'content-length': `${64 * MB + 1}` } });
    expect([declared.status, declared.text]).toEqual([413, '{"error":"The request body is larger than 64 MB."}']);
    expect((await chat(ask(long(64 * MB)), { headers: { 'transfer-encoding': 'chunked' } })).status).toBe(413);
  });

  test('brackets inside a text are not parsed past the limit on values', async () => {
    const history = (count, text) => ({
      model: 'm',
      messages: times(count, () => ({ role: 'assistant', tool_calls: [{ function: { name: 'a', arguments: text } }] })),
    });
    const completions = (body) => send(`${proxy.url}/v1/chat/completions`, body);
    expect((await completions(history(1, `{"a":${braces(300_000)}}`))).status).toBe(400);
    expect((await completions(history(HEAP / 12, `{"a":${braces(200_000)}}`))).status).toBe(413);
  });

  const noted = (content) => ({
    model: 'm',
    tools,
    messages: [called({ function: { name: 'note' } }), { role: 'tool', tool_name: 'note', content }],
  });
  test.for([
    ['large bodies', 12, () => ask(`世${long((HEAP * MB) / 80)}`)],
    ['bodies just too small to be weighed closely', 200, () => ask(`世${long((HEAP * MB) / 1100)}`)],
    ['such bodies with a result of brackets for a rule', 200, () => noted(braces(Math.floor((HEAP * MB) / 3300)))],
    ['bodies of brackets', 24, () => ask('Hi', { options: { stop: times(240_000, () => ({})) } })],
  ])('of many %s at once, some are told to try again, and a small request is served', async ([, count, make]) => {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    upstream.play(({ model }) => (model === 'small' ? 'Fine.' : released));
    const body = Buffer.from(JSON.stringify(make()));
    const answers = [];
    const all = Promise.all(times((count * HEAP) / 256, async () => answers.push(await chat(body))));
    await until(() => answers.length + upstream.requests.length === (count * HEAP) / 256, 50_000);
    expect((await chat(ask('Hi', { model: 'small' }))).status).toBe(200);
    release(call('note', { text: 'Fine.' }));
    await all;
    expect(new Set(answers.map(({ status, headers }) => `${status} ${headers['retry-after']}`))).toEqual(
      new Set(['200 undefined', '503 1']),
    );
  });

  test.for([
    ['calls', (n) => ({ calls: times(n, (text) => ({ name: 'note', arguments: { text } })) }), 128, 'cut_off'],
    [
      'levels in a call written as text',
      (n) => `<tool_call>${JSON.stringify({ name: 'note', arguments: { text: nested(n - 1) } })}</tool_call>`,
      48,
      'malformed',
    ],
    ['levels in arguments', (n) => call('note', { text: nested(n - 1) }), 48, 'malformed'],
  ])("the limit on a reply's %s holds", async ([, reply, limit, reason]) => {
    upstream.play(reply(limit));
    expect((await proxy.chat({ tools })).calls).not.toEqual([]);
    upstream.play(reply(limit + 1));
    expect(await proxy.chat({ tools })).toMatchObject({ calls: [], reasons: [reason, reason, reason] });
  });

  const endless =
    (line) =>
    (_, { response }) =>
      pour(response, line, Number.POSITIVE_INFINITY);
  test.for([
    ['text', chunk({ content: 'word '.repeat(180) }), /"done_reason":"length"/],
    ['line', long(MB), /too large/],
    ['log probabilities', chunk({}, { logprobs: times(50, () => ({ token: 'a' })) }), /too large/],
    [
      'run of large calls',
      chunk({ tool_calls: [{ function: { name: 'note', arguments: { text: long(8 * MB) } } }] }),
      /too large/,
    ],
    ['run of brackets', `{"other":${braces(1_100_000)}}\n`, /too large/],
  ])('a model is stopped in an endless %s', async ([, line, end]) => {
    upstream.play(endless(line));
    const { text } = await chat(ask('Go on.', { logprobs: true }));
    expect(text.slice(-500)).toMatch(end);
  });

  test('many endless replies at once all end', async () => {
    upstream.play(endless(chunk({ content: `世${long(20_000)}` })));
    const answers = await Promise.all(times(4, () => chat(ask('Go on.', { stream: false }))));
    expect(new Set(answers.map(({ status }) => status))).toEqual(new Set([200, 503]));
  });

  test('readers that read nothing do not fill the heap', async () => {
    upstream.play(long(5 * MB));
    const responses = [];
    while (responses.at(-1)?.statusCode !== 503)
      responses.push(await open(`${proxy.url}/api/chat`, ask('Hi', { stream: false })));
    for (const response of responses) response.destroy();
    expect(responses.length).toBeLessThan(HEAP / 20);
  });

  test('a session stops growing, and is not read by more requests at once than fit', async () => {
    const headers = { 'x-tollcall-session': 'full' };
    const note = (text) => send(`${proxy.url}/tollcall/dispatch`, { tool: 'note', arguments: { text } }, { headers });
    const reasons = [];
    for (let i = 0; i < 4; i++) reasons.push(JSON.parse((await note(long(3_000_000))).text).reason);
    expect(reasons.indexOf('session_full')).toBe(3);
    const answers = await Promise.all(times(8, () => note('short')));
    expect(answers.filter(({ status }) => status !== 200 && status !== 503)).toEqual([]);
  });

  test('no more than 1,000 calls of a tenant wait, and a large one counts as several', async () => {
    const wait = async (from, count) => {
      const calls = times(count, (i) => ({ tool: 'risky', arguments: { n: from + i } }));
      return JSON.parse((await send(`${proxy.url}/tollcall/dispatch`, { calls })).text);
    };
    const large = (places) =>
      send(`${proxy.url}/tollcall/dispatch`, { tool: 'risky', arguments: { text: long(places * 16_000 - 20) } });
    expect((await large(1001)).text).toContain('too_many_approvals');
    expect((await large(500)).text).toContain('awaiting_approval');
    for (let from = 0; from < 500; from += 125) expect((await wait(from, 125)).outcome).toBe('awaiting_approval');
    expect((await wait(1000, 1)).reason).toBe('too_many_approvals');
    expect(await proxy.metric('tollcall_approvals_waiting')).toBe(501);
  });
});
