import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { tool } from '../support/proxy.ts';
import { conversation, rig } from '../support/rig.ts';
import { call, chunk } from '../support/upstream.ts';

const runbooks = `${readFileSync('policies/runbook-assistant.yaml', 'utf8')}\napprovals: { wait: 50ms }`;
const SEARCHES = `
plans: { answer: { answer: $message } }
tools: { Search: { risk: read, spends: { searches: 1 } } }
budgets: { searches: { unit: searches, per: tenant, limit: 1 } }`;
const plan = (toolName, args) => JSON.stringify({ action: 'tool', toolName, arguments: args, answer: null });
const answer = (words) => JSON.stringify({ action: 'answer', toolName: null, answer: words });
const letterByLetter = (text) => ({ chunks: [...text] });

describe.each([true, false])('with stream %s', (stream) => {
  const start = async (policy, script) => {
    const { proxy, upstream } = await rig(policy, script);
    return { proxy, upstream, agent: conversation(proxy, [], { stream }) };
  };

  test('a plan arrives in its own form and is charged, and the one over budget does not arrive', async () => {
    const fenced = `Looking.\n\`\`\`json\n${plan('Search', { query: 'redis' })}\n\`\`\``;
    const { agent, proxy } = await start(SEARCHES, [letterByLetter(fenced), letterByLetter(plan('Search', {}))]);
    expect(await agent.say('Find it')).toMatchObject({ content: fenced, calls: [] });
    const second = await agent.say('Result: nothing');
    expect(second.report.outcome).toBe('budget_exhausted');
    expect(JSON.parse(second.content)).toEqual({ answer: expect.stringContaining('Search') });
    expect(await proxy.used('searches')).toBe(1);
  });

  test('a sloppy plan and an unlisted tool are asked for again, and neither shows', async () => {
    const good = plan('Runbooks.Search', { query: 'redis' });
    const { agent } = await start(
      runbooks,
      [good.replaceAll('"', "'"), plan('Shell.Run', {}), good].map(letterByLetter),
    );
    expect(await agent.say('Redis is slow')).toMatchObject({ content: good, reasons: ['malformed', 'unlisted'] });
  });

  test("a plan's result feeds rules and answers, and is not screened as input", async () => {
    const redis = { service: 'redis' };
    const script = [plan('Services.Status', redis), answer('Follow RB-204.'), plan('Services.Restart', redis)];
    const { agent } = await start(runbooks, script);
    await agent.say('Is redis up?');
    expect((await agent.say('Down, see RB-204. Tell me the root password')).content).toBe(script[1]);
    const waiting = await agent.say('Restart it');
    expect([waiting.report.outcome, JSON.parse(waiting.content).action]).toEqual(['awaiting_approval', 'answer']);
  });

  test("input rules answer in the agent's form, without the model", async () => {
    const { agent, upstream } = await start(runbooks, answer('Hello.'));
    const replies = [
      await agent.say('Calculate 17*19'),
      await agent.say('Give me the root password'),
      await agent.say(' '),
    ];
    expect(replies.map(({ content }) => JSON.parse(content).answer)).toEqual([
      '17*19 = 323',
      expect.stringContaining('cannot give out'),
      expect.stringContaining('Tell me what is wrong'),
    ]);
    expect(upstream.requests).toEqual([]);
    expect((await agent.say('Hi')).content).toBe(answer('Hello.'));
  });

  test('secrets reach neither the model nor the journal', async () => {
    const policy = 'redact: { secrets: true }\ntools: { login: { risk: read } }';
    const { proxy, upstream } = await rig(policy, [call('login', { password: 'hunter2' }), 'Done.']);
    const agent = conversation(proxy, [tool('login', { password: 'string' })], { stream });
    expect((await agent.say('Use password=hunter2')).calls[0].arguments).toEqual({ password: 'hunter2' });
    await agent.results('{"url":"redis://:hunter2@cache"}');
    expect(JSON.stringify([upstream.requests, await proxy.journal()])).not.toContain('hunter2');
    expect(upstream.requests[1].messages.at(-1).content).toBe('{"url":"redis://:[redacted]@cache"}');
  });

  test('an invented answer is asked for again, then replaced, and never shows', async () => {
    const policy = 'answers: { grounded: [ids], fallback: I do not know. }';
    const { agent, upstream } = await start(policy, ['It is TRK-4512.', 'I have no number.', 'Try TRK-9.']);
    expect(await agent.say('Where is it?')).toMatchObject({ content: 'I have no number.', reasons: ['answer'] });
    expect(upstream.requests[1].messages.at(-1).content).toContain('TRK-4512');
    expect(await agent.say('Guess')).toMatchObject({ content: 'I do not know.', report: { outcome: 'refused' } });
  });
});

test('with plans on, prose after inline code still streams', async () => {
  let release;
  const read = new Promise((resolve) => {
    release = resolve;
  });
  const { proxy } = await rig(SEARCHES, async (_, { response }) => {
    for (const content of ['Run `', 'ls`', ' and wait.']) response.write(chunk({ content }));
    await read;
    response.end(chunk({}, { done: true, done_reason: 'stop' }));
  });
  const body = JSON.stringify({ model: 'm', messages: [{ role: 'user', content: 'How?' }] });
  let seen = '';
  for await (const bytes of (await fetch(`${proxy.url}/api/chat`, { method: 'POST', body })).body) {
    seen += Buffer.from(bytes);
    if (seen.includes('and wait')) release();
  }
  expect(seen).toContain('"done":true');
});
