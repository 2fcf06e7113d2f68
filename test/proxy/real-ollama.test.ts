import { Ollama } from 'ollama';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startOllama } from '../support/ollama.ts';
import { needs } from '../support/programs.ts';
import { spawnProxy, startProxy, tool } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { scoped } from '../support/rig.ts';

const tools = [tool('refundOrder', { orderId: 'integer', amount: { type: 'number', maximum: 500 } })];
const POLICY = `
tools:
  refundOrder: { risk: irreversible, rules: [{ allow: args.amount <= 100 }], spends: { usd: args.amount } }
budgets:
  daily-refunds: { unit: usd, per: tenant, limit: 100, window: 1d }`;
const refund = (orderId, amount) => [{ call: 'refundOrder', arguments: { orderId, amount } }];
const MODELS = {
  desk: {
    rules: [
      { toolResult: 'over budget', reply: ['The daily limit is reached.'] },
      { toolResult: 'refused', reply: refund(4512, 60) },
      { toolResults: true, reply: ['Refunded.'] },
      { user: '4512', reply: refund(4512, 6000) },
      { user: '4513', reply: refund(4513, 70) },
    ],
  },
  sloppy: {
    parser: 'qwen3',
    rules: [
      { user: 'could not be read', reply: refund(1, 2) },
      { user: 'broken', reply: [{ call: 'refundOrder', arguments: '{orderId: 1}' }] },
    ],
  },
  swallowed: {
    rules: [
      { user: 'was empty', reply: refund(1, 2) },
      { user: 'broken', reply: [{ call: 'refundOrder', arguments: '{orderId: 1}' }] },
    ],
  },
};

describe.skipIf(!needs('ollama', 'redis-server'))('in front of real Ollama', () => {
  let ollama;
  beforeAll(async () => {
    ollama = await startOllama(MODELS);
  });
  afterAll(() => ollama?.stop());

  it.each([false, true])(
    'corrects a refund, charges it in Redis and stops the one over budget, with stream %s',
    async (stream) => {
      const redis = await scoped(startRedis());
      const proxy = await scoped(spawnProxy({ upstream: ollama.url, policy: POLICY, redis: redis.url }));
      const client = new Ollama({ host: proxy.url });
      const messages = [];
      const ran = [];
      async function agent(content) {
        messages.push({ role: 'user', content });
        for (;;) {
          const response = await client.chat({ model: 'desk', messages, tools, stream });
          const message = { role: 'assistant', content: '', tool_calls: [] };
          for await (const part of stream ? response : [response]) {
            message.content += part.message.content;
            message.tool_calls.push(...(part.message.tool_calls ?? []));
          }
          messages.push(message);
          if (message.tool_calls.length === 0) return message.content;
          for (const { function: called } of message.tool_calls) {
            ran.push(called.arguments);
            messages.push({ role: 'tool', tool_name: called.name, content: 'sent' });
          }
        }
      }

      expect(await agent('Refund order 4512.')).toBe('Refunded.');
      expect(await agent('Refund order 4513.')).toBe('The daily limit is reached.');
      expect(ran).toEqual([{ orderId: 4512, amount: 60 }]);
      for (const [verdict, reason] of [
        ['deny', 'schema'],
        ['allow', 'rule'],
        ['deny', 'budget'],
      ]) {
        expect(
          await proxy.metric('tollcall_tool_calls_total', { tenant: 'default', tool: 'refundOrder', verdict, reason }),
        ).toBe(1);
      }
      const figures = {
        budget_used: 60,
        budget_limit: 100,
        spend_total: 60,
        reasks_total: 2,
        tool_latency_seconds_count: 1,
        model_latency_seconds_count: 5,
        overhead_seconds_count: 3,
      };
      for (const [name, value] of Object.entries(figures))
        expect([name, await proxy.metric(`tollcall_${name}`)]).toEqual([name, value]);
      expect(await proxy.metric('tollcall_tokens_total', { model: 'desk' })).toBeGreaterThan(0);
    },
  );

  it.each([
    ['sloppy', 'malformed'],
    ['swallowed', 'empty'],
  ])('asks again after a %s call', async (model, reason) => {
    const proxy = await scoped(startProxy({ upstream: ollama.url, policy: POLICY }));
    const reply = await proxy.chat({ model, tools, messages: [{ role: 'user', content: 'broken' }] });
    expect(reply).toMatchObject({ reasons: [reason], calls: [{ arguments: { orderId: 1, amount: 2 } }] });
  });

  it('serves the other routes of the official client', async () => {
    const proxy = await scoped(startProxy({ upstream: ollama.url }));
    const client = new Ollama({ host: proxy.url });
    expect((await client.list()).models.map(({ name }) => name)).toContain('desk:latest');
    expect((await client.show({ model: 'desk' })).capabilities).toContain('tools');
    const { modelfile } = await client.show({ model: 'desk', system: 'Be brief.', options: { seed: 3 } });
    expect(modelfile).toMatch(/SYSTEM Be brief\.\n.*PARAMETER seed 3/s);
    expect(await client.generate({ model: 'desk', prompt: 'hi' })).toMatchObject({
      response: 'No rule matched.',
      context: expect.any(Array),
    });
    expect((await client.chat({ model: 'desk', messages: [] })).done_reason).toBe('load');
    expect((await client.ps()).models.map(({ name }) => name)).toContain('desk:latest');
    await expect(client.chat({ model: 'absent', messages: [{ role: 'user', content: 'hi' }] })).rejects.toMatchObject({
      status_code: 404,
    });
  });
});
