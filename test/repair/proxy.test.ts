import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startProxy } from '../support/proxy.ts';
import { rig } from '../support/rig.ts';
import { startUpstream } from '../support/upstream.ts';
import { booking, marked, tools, unmarked } from './spellings.ts';
import { slips } from './support.ts';

const upstream = await startUpstream();
let proxy: Awaited<ReturnType<typeof startProxy>>;
beforeAll(async () => {
  proxy = await startProxy({ upstream: upstream.url });
});
afterAll(async () => {
  await proxy.stop();
  await upstream.stop();
});

describe.each([
  ['unstreamed', false, (content) => [content]],
  ['streamed by words', true, () => undefined],
  ['streamed by characters', true, (content) => [...content]],
])('%s', (_, stream, chunksOf) => {
  const play = async (offered, user, { content, thinking, tool_calls = [], done_reason }) => {
    const calls = tool_calls.map((call) => call.function);
    upstream.requests.length = 0;
    upstream.play([{ content, chunks: chunksOf(content), thinking, calls, doneReason: done_reason }, 'Sorry.']);
    return await proxy.chat({ tools: offered, stream, messages: [{ role: 'user', content: user }] });
  };

  test.each(slips)('$id', async ({ tools, user, reply, expect: expected }) => {
    const { calls, content } = await play(tools, user, reply);
    expect(calls).toEqual(expected.dispatch ?? []);
    expect(upstream.requests).toHaveLength(expected.refuse ? 2 : 1);
    if (expected.dispatch) expect(content).not.toMatch(/[<{[]/);
    else expect(content).toBe(expected.text ? reply.content : 'Sorry.');
  });

  test.each(Object.entries({ ...marked, ...unmarked }))('%s', async (_, content) => {
    const reply = await play(tools, 'Book Oak for 8.', { content });
    expect(reply).toMatchObject({ calls: [booking], content: '' });
    expect(reply.report.repairs).toContain('text_call');
  });
});

test('a repair is counted and journalled', async () => {
  const { proxy } = await rig(undefined, { content: marked.hermes });
  await proxy.chat({ tools });
  expect(await proxy.metric('tollcall_repairs_total', { kind: 'text_call' })).toBe(1);
  await expect.poll(() => proxy.journal()).toMatchObject([{ tool: 'book', repairs: ['text_call'] }]);
});

test('a repaired call is judged like any other', async () => {
  const policy = 'tools: { book: { risk: read, rules: [{ deny: args.seats > 4 }] } }';
  const { proxy } = await rig(policy, [{ content: marked['qwen xml'] }, 'Sorry.']);
  expect(await proxy.chat({ tools })).toMatchObject({ calls: [], reasons: ['rule'] });
});

test('with repair off, a written call stays text and a quoted number is refused', async () => {
  const quoted = { calls: [{ name: 'book', arguments: { room: 'Oak', seats: '8' } }] };
  const { proxy } = await rig('{ repair: false, unlisted: allow }', [{ content: marked.hermes }, quoted, 'Sorry.']);
  expect(await proxy.chat({ tools })).toMatchObject({ calls: [], content: marked.hermes });
  expect(await proxy.chat({ tools })).toMatchObject({ calls: [], reasons: ['schema'] });
});

test('JSON that the client asked for by a schema stays its answer', async () => {
  upstream.play({ content: unmarked.json });
  const format = { type: 'object', required: ['name', 'arguments'] };
  expect(await proxy.chat({ tools, format })).toMatchObject({ calls: [], content: unmarked.json });
});
