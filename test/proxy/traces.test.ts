import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { freePort } from '../support/programs.ts';
import { spawnProxy, tool } from '../support/proxy.ts';
import { scoped } from '../support/rig.ts';
import { call, startUpstream } from '../support/upstream.ts';

const KEY = 'acme-key-0123456789abcdef';
const POLICY = `
tools: { refund: { risk: irreversible, rules: [{ hold: "true", for: 150ms }] } }
tenants: { acme: { key: ${KEY} } }`;
const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
const PARENT = '00f067aa0ba902b7';
const request = {
  tools: [tool('refund', { order: 'string' })],
  messages: [{ role: 'user', content: 'private words' }],
};

async function traced(script, env = {}) {
  const posts = [];
  const collector = createServer(async (incoming, response) => {
    posts.push({ url: incoming.url, type: incoming.headers['content-type'], body: await buffer(incoming) });
    response.end();
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void collector.close());
  const upstream = await scoped(startUpstream(script));
  // Spans can then arrive only through the flush at shutdown.
  const defaults = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
    OTEL_BSP_SCHEDULE_DELAY: '600000',
  };
  const proxy = await scoped(spawnProxy({ upstream: upstream.url, policy: POLICY, env: { ...defaults, ...env } }));
  return { proxy, posts };
}

function spansIn(posts) {
  const spans = posts.flatMap(({ body }) =>
    JSON.parse(body).resourceSpans.flatMap((r) => r.scopeSpans.flatMap((s) => s.spans)),
  );
  const plain = ({ key, value }) => [key, Object.values(value)[0]];
  return spans.map((span) => ({ ...span, attributes: Object.fromEntries(span.attributes.map(plain)) }));
}

it("puts a request's steps in the caller's trace, with no prompt, argument or key", async () => {
  const script = [call('refund', { wrong: 'private value' }), call('refund', { order: 'private value' })];
  const { proxy, posts } = await traced(script, { OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' });
  await proxy.chat(request, { key: KEY, headers: { traceparent: `00-${TRACE}-${PARENT}-01` } });
  await proxy.stop('SIGTERM');

  const steps = spansIn(posts);
  const root = steps.pop();
  expect(root).toMatchObject({ name: 'POST /api/chat', traceId: TRACE, parentSpanId: PARENT });
  expect(root.attributes).toMatchObject({ 'tollcall.tenant': 'acme', 'tollcall.outcome': 'dispatched' });
  expect(steps.map(({ name }) => name)).toEqual([
    'chat m',
    'decide refund',
    'chat m',
    'decide refund',
    'wait',
    'dispatch refund',
  ]);
  expect(steps.map(({ attributes }) => attributes['tollcall.reason']).filter(Boolean)).toEqual([
    'schema',
    'rule',
    'due',
  ]);
  expect(steps[2].attributes).toMatchObject({
    ...{ 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': 'm', 'tollcall.reask': true },
    ...{ 'gen_ai.usage.input_tokens': 20, 'gen_ai.usage.output_tokens': 5 },
  });
  for (const step of steps) {
    expect(step).toMatchObject({ traceId: TRACE, parentSpanId: root.spanId });
    expect(BigInt(step.endTimeUnixNano)).toBeGreaterThan(BigInt(step.startTimeUnixNano));
  }
  expect(posts.map(({ body }) => body).join()).not.toMatch(new RegExp(`private|${KEY}`));
});

it("marks Ollama's failure, starts afresh after a bad traceparent, and obeys one that is not sampled", async () => {
  const { proxy, posts } = await traced(
    { status: 500, error: 'private detail' },
    { OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' },
  );
  await proxy.chat(request, { key: KEY, headers: { traceparent: 'nonsense' } });
  await proxy.chat(request, { key: KEY, headers: { traceparent: `00-${TRACE}-${PARENT}-00` } });
  await proxy.stop('SIGTERM');
  const failed = { status: { code: 2 }, attributes: { 'error.type': 'upstream_error' } };
  expect(spansIn(posts)).toMatchObject([failed, failed]);
  expect(spansIn(posts)[1].parentSpanId).toBeUndefined();
  expect(posts.map(({ body }) => body).join()).not.toContain('private');
});

it('speaks protobuf by default, under the service name given', async () => {
  const { proxy, posts } = await traced('Hello', { OTEL_SERVICE_NAME: 'front-gate' });
  await proxy.chat(request, { key: KEY });
  await proxy.stop('SIGTERM');
  expect(posts).toMatchObject([{ url: '/v1/traces', type: 'application/x-protobuf' }]);
  expect(posts[0].body.toString()).toMatch(/front-gate.*chat m.*POST \/api\/chat/s);
});

it('serves and stops while the collector is away', async () => {
  const { proxy } = await traced('Hello', { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await freePort()}` });
  expect((await proxy.chat(request, { key: KEY })).content).toBe('Hello');
  await proxy.stop('SIGTERM');
  expect(proxy.process.exitCode).toBe(0);
  expect(proxy.stderr()).toContain('traces could not be sent');
});

it('loads none of the libraries without an endpoint', async () => {
  const loads = async (endpoint) => {
    const { proxy } = await traced('Hello', { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, NODE_DEBUG: 'module' });
    await proxy.chat(request, { key: KEY });
    // prom-client loads the API package itself.
    return /@opentelemetry.(core|sdk|exporter)/.test(proxy.stderr());
  };
  expect([await loads(''), await loads(`http://127.0.0.1:${await freePort()}`)]).toEqual([false, true]);
});
