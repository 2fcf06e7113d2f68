import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { freePort } from '../support/programs.ts';
import { startProxy, tool, until } from '../support/proxy.ts';
import { conversation, rig, scoped } from '../support/rig.ts';
import { call, chunk, startUpstream } from '../support/upstream.ts';

const tools = [tool('getOrder', { orderId: { type: 'integer', minimum: 1000 } }), tool('deleteCustomer')];
const POLICY = 'tools: { getOrder: { risk: read } }';
const good = call('getOrder', { orderId: 4512 });

describe.each([true, false])('with stream %s', (stream) => {
  it('passes text, thinking, images and options on intact', async () => {
    const { proxy, upstream } = await rig(undefined, { content: 'A cat, I think.', thinking: 'Whiskers.' });
    const messages = [{ role: 'user', content: 'What is it?', images: ['aGk='] }];
    const settings = { options: { seed: 7, num_ctx: 512 }, think: true, keep_alive: '5m', format: 'json' };
    const reply = await proxy.chat({ stream, messages, ...settings });
    expect(reply).toMatchObject({ content: 'A cat, I think.', thinking: 'Whiskers.', report: undefined });
    expect(reply.final).toMatchObject({ done: true, done_reason: 'stop', prompt_eval_count: 20, eval_count: 5 });
    expect(upstream.requests).toEqual([{ model: 'm', stream, messages, ...settings }]);
  });

  it('tells the model the bound that it broke, and gives the agent only the corrected call', async () => {
    const { proxy, upstream } = await rig(POLICY, [
      { content: 'First.', ...call('getOrder', { orderId: 7 }) },
      { content: 'Second.', ...good },
    ]);
    const reply = await proxy.chat({ stream, tools });
    expect(reply.calls).toEqual(good.calls);
    expect(reply.content).toBe(stream ? 'First.\n\nSecond.' : 'Second.');
    expect(reply.report).toMatchObject({ outcome: 'dispatched', refusals: [{ tool: 'getOrder', reason: 'schema' }] });
    expect(reply.final).toMatchObject({ prompt_eval_count: 40, eval_count: 10 });
    expect(upstream.requests[1].truncate).toBe(false);
    expect(upstream.requests[1].messages.at(-1)).toMatchObject({
      role: 'tool',
      content: expect.stringMatching(/^getOrder was refused.*1000/),
    });
  });

  it('holds back a right call whose sibling is refused', async () => {
    const { proxy, upstream } = await rig(POLICY, { calls: [...good.calls, ...call('deleteCustomer').calls] });
    const reply = await proxy.chat({ stream, tools });
    expect(reply).toMatchObject({ status: 200, calls: [], report: { outcome: 'refused' } });
    expect(reply.content).toBe(
      'I could not complete this request. deleteCustomer was not run: it is not an allowed tool.',
    );
    expect(upstream.requests).toHaveLength(3);
    expect(upstream.requests[1].messages.at(-2).content).toMatch(/getOrder was not run.*again/);
  });

  it('dispatches nothing from a reply that was cut off, ended early or could not be parsed', async () => {
    const scripts = {
      length: { ...good, doneReason: 'length' },
      early: (_, { response }) => void response.end(chunk({ tool_calls: [{ function: good.calls[0] }] })),
      unparsed: { status: 500, error: "error parsing tool call: raw='SECRET'" },
    };
    for (const script of Object.values(scripts)) {
      const reply = await (await rig(POLICY, script)).proxy.chat({ stream, tools });
      expect(reply).toMatchObject({ status: 200, calls: [], report: { outcome: 'refused' } });
      expect(reply.text).not.toContain('SECRET');
    }
  });

  it('dispatches nothing when Ollama dies after a call', async () => {
    const { proxy } = await rig(POLICY, (_, { response }) => {
      response.write(chunk({ content: 'So', tool_calls: [{ function: good.calls[0] }] }), () => response.destroy());
    });
    expect(await proxy.chat({ stream, tools })).toMatchObject({
      calls: [],
      error: expect.stringContaining('broke off'),
    });
  });

  it('refuses a call when no tools were offered', async () => {
    const { proxy } = await rig(undefined, good);
    expect(await proxy.chat({ stream })).toMatchObject({ calls: [], reasons: Array(3).fill('not_offered') });
  });

  it('records verdicts and blocks nothing in observe mode', async () => {
    const { proxy } = await rig(`mode: observe\n${POLICY}\nbudgets: { few: { unit: calls, per: tenant, limit: 1 } }`, [
      call('deleteCustomer'),
      good,
    ]);
    expect((await proxy.chat({ stream, tools })).calls).toHaveLength(1);
    expect((await proxy.chat({ stream, tools })).calls).toHaveLength(1);
    expect(await proxy.journal()).toMatchObject([
      { event: 'dispatched', verdict: 'deny', reason: 'unlisted', observed: true },
      { event: 'dispatched', verdict: 'deny', reason: 'budget', observed: true },
    ]);
    expect(await proxy.used('few')).toBe(2);
  });
});

it('streams text before the reply has ended, and stops the model when the client leaves', async () => {
  let stopped;
  const { proxy } = await rig(POLICY, (_, { response }) => {
    response.write(chunk({ content: 'Thinking aloud' }));
    stopped = once(response, 'close');
  });
  const body = JSON.stringify({ model: 'm', tools, messages: [{ role: 'user', content: 'Hi' }] });
  const reader = (await fetch(`${proxy.url}/api/chat`, { method: 'POST', body })).body.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toContain('Thinking aloud');
  await reader.cancel();
  await stopped;
  await until(() => proxy.metric('tollcall_requests_total', { outcome: 'client_left' }));
});

it('gives an unlisted tool, a wrong type, a loop, a stopped server and a timeout an outcome each', async () => {
  const { proxy, upstream } = await rig(`${POLICY}\nlimits: { turns: 3, reasks: 0 }`, call('deleteCustomer'), {
    upstreamTimeout: 1500,
  });
  expect((await proxy.chat({ tools })).reasons).toEqual(['unlisted']);
  upstream.play(call('getOrder', { orderId: 'ABC-12' }));
  expect((await proxy.chat({ tools })).reasons).toEqual(['schema']);

  upstream.play(good);
  const agent = conversation(proxy, tools);
  let reply = await agent.say('Go');
  for (let turn = 0; reply.calls.length > 0; turn++) reply = await agent.results(`result ${turn}`);
  expect(reply.report.outcome).toBe('turn_limit');
  expect(upstream.requests).toHaveLength(2 + 3);
  expect((await agent.say('Go on')).calls).toHaveLength(1);

  upstream.play({ status: 404, error: "model 'm' not found" });
  expect(await proxy.chat({})).toMatchObject({ status: 404, error: "model 'm' not found" });
  upstream.play(() => undefined);
  expect(await proxy.chat({})).toMatchObject({ status: 504, error: expect.stringContaining('sent nothing') });
  await upstream.stop();
  expect(await proxy.chat({})).toMatchObject({ status: 502, error: expect.stringContaining('unreachable') });
  for (const outcome of ['turn_limit', 'unknown_model', 'upstream_timeout', 'upstream_unreachable']) {
    expect(await proxy.metric('tollcall_requests_total', { outcome })).toBe(1);
  }
});

it('works once Ollama is there', async () => {
  const port = await freePort();
  const proxy = await scoped(startProxy({ upstream: `http://127.0.0.1:${port}` }));
  expect((await proxy.chat({})).status).toBe(502);
  await scoped(startUpstream('Here.', { port }));
  expect((await proxy.chat({})).content).toBe('Here.');
});

it('gives up a re-ask that stays silent, with the safe message', async () => {
  let asked = 0;
  const { proxy } = await rig(`${POLICY}\nlimits: { reaskTimeout: 200ms }`, () =>
    asked++ === 0 ? call('deleteCustomer') : undefined,
  );
  expect(await proxy.chat({ tools })).toMatchObject({ status: 200, calls: [], report: { outcome: 'refused' } });
});

it('drops earlier runs, and never the question, from a re-ask that overflows the context', async () => {
  const full = { status: 400, error: 'the input length exceeds the context length' };
  const { proxy, upstream } = await rig(POLICY, [call('deleteCustomer'), full, good]);
  const messages = ['system', 'user', 'assistant', 'user'].map((role, i) => ({ role, content: `message ${i}` }));
  expect((await proxy.chat({ tools, messages })).calls).toEqual(good.calls);
  expect(upstream.requests[2].messages.slice(0, 2)).toEqual([messages[0], messages[3]]);
});

it('hides unlisted tools from the model when told to', async () => {
  const { proxy, upstream } = await rig(`unlisted: hide\n${POLICY}`, call('deleteCustomer'));
  expect((await proxy.chat({ tools })).calls).toEqual([]);
  expect(upstream.requests[0].tools.map((shown) => shown.function.name)).toEqual(['getOrder']);
});

it('keeps the last good policy when the file breaks', async () => {
  const { proxy } = await rig(POLICY, good);
  proxy.setPolicy('tools: { getOrder: { risc: read } }');
  expect((await proxy.chat({ tools })).calls).toEqual(good.calls);
  expect(await proxy.metric('tollcall_policy_reloads_total', { result: 'failed' })).toBe(1);
  proxy.setPolicy('tools: { other: { risk: read } }');
  expect((await proxy.chat({ tools })).calls).toEqual([]);
});

it('journals decisions with secrets masked and no prompt, and labels no invented name', async () => {
  const { proxy } = await rig('unlisted: allow\ntools: {}', [
    call('made_up\n"tool'),
    call('login', { password: 'hunter2' }),
  ]);
  await proxy.chat({
    tools: [tool('login', { password: 'string' })],
    messages: [{ role: 'user', content: 'my private words' }],
  });
  const journal = await proxy.journal();
  expect(journal).toMatchObject([
    { event: 'refused' },
    { event: 'dispatched', tenant: 'default', tool: 'login', verdict: 'allow' },
  ]);
  expect(JSON.stringify(journal)).not.toMatch(/hunter2|private words/);
  expect(
    await proxy.metric('tollcall_tool_calls_total', { tool: 'unknown', verdict: 'deny', reason: 'not_offered' }),
  ).toBe(1);
});

it('refuses a request that prefills half a plan', async () => {
  const { proxy } = await rig(`${POLICY}\nplans: { name: tool, arguments: args }`);
  const status = async (content) =>
    (
      await proxy.chat({
        messages: [
          { role: 'user', content: 'Go' },
          { role: 'assistant', content },
        ],
      })
    ).status;
  for (const half of ['{"tool":"', '```json\n{"args":{},"tool', '{"args":{"a":"}"},"tool":'])
    expect(await status(half)).toBe(400);
  for (const other of ['{', '```json\n{ ', 'Well,', '{"answer":"Hi"}']) expect(await status(other)).toBe(200);
});

it('keeps a stream alive while a call written as text is kept back', async () => {
  let response;
  const { proxy } = await rig(POLICY, (_, upstream) => {
    response = upstream.response;
    response.write(chunk({ content: '<tool_call>{"name": "getOrder", ' }));
  });
  const body = JSON.stringify({ model: 'm', tools, messages: [{ role: 'user', content: 'Hi' }] });
  const answer = await fetch(`${proxy.url}/api/chat`, { method: 'POST', body });
  response.end(chunk({ content: '"arguments": {"orderId": 4512}}</tool_call>' }, { done: true, done_reason: 'stop' }));
  const lines = (await answer.text())
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line).message);
  expect(lines[0]).toEqual({ role: 'assistant', content: '' });
  expect(lines.flatMap((message) => message.tool_calls ?? [])).toMatchObject([{ function: good.calls[0] }]);
});

it('checks a call against the schema of its own request, when an earlier one had the same tool names', async () => {
  const { proxy } = await rig('limits: { reasks: 0 }\nunlisted: allow\ntools: {}', good);
  const arrived = async (orderId) => (await proxy.chat({ tools: [tool('getOrder', { orderId })] })).calls.length;
  const schemas = [
    { type: 'integer' },
    { type: 'integer', maximum: 9 },
    { enum: [4512] },
    { enum: [1] },
    { type: 'integer' },
  ];
  for (const [i, schema] of schemas.entries()) expect(await arrived(schema)).toBe(1 - (i % 2));
});

it.each([true, false])(
  'lets no marked call out as text under a policy when no tools are offered, with stream %s',
  async (stream) => {
    const written = '<tool_call>\n{"name": "deleteCustomer", "arguments": {}}\n</tool_call>';
    const reply = await (await rig(POLICY, written)).proxy.chat({ stream });
    expect([reply.reasons[0], reply.text.includes('tool_call>')]).toEqual(['not_offered', false]);
    expect((await (await rig(undefined, written)).proxy.chat({ stream })).content).toBe(written);
    for (const text of ['{"name": "getOrder", "arguments": {}}', '', 'Use `<tool_call>` tags.']) {
      expect(await (await rig(POLICY, text)).proxy.chat({ stream })).toMatchObject({
        content: text,
        report: undefined,
      });
    }
  },
);
