import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { describe, expect, it, onTestFinished } from 'vitest';
import { loadPolicy, parsePolicy } from '../../src/policy/load.ts';
import { scratch, tollcall } from '../cli/run.ts';
import { freePort } from '../support/programs.ts';
import { tool } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { conversation, rig, scoped } from '../support/rig.ts';
import { call } from '../support/upstream.ts';
import { notesServer } from './init-mcp-server.mjs';

const risks = ({ tools }) => Object.fromEntries(tools.map(({ name, risk }) => [name, risk]));

describe('from traffic', () => {
  const tools = [
    tool('getOrder', { orderId: 'string' }),
    tool('refundOrder', { orderId: 'string', requestId: 'string', amount: 'number' }),
    tool('deleteCustomer'),
  ];
  const work = () => [
    call('getOrder', { orderId: 'A-17' }),
    call('refundOrder', { orderId: 'A-17', requestId: 'made-up', amount: 40 }),
    'Done.',
  ];

  it.each(['embedded', 'redis'])('drafts a policy that fits what the %s store saw', async (store) => {
    const redis = store === 'redis' ? (await scoped(startRedis())).url : undefined;
    const { proxy, upstream } = await rig('unlisted: allow', work(), { redis });
    const agent = conversation(proxy, tools);
    await agent.say('Refund order A-17, my dear aunt bought it');
    await agent.results('{"total":40}');
    await agent.results('ok');
    await proxy.chat({ tools: tools.slice(1) });
    expect((await proxy.admin('/api/tools')).body).toHaveLength(3);
    expect(JSON.stringify(await proxy.journal())).not.toContain('aunt');
    expect((await proxy.admin('/api/recordings')).body).toEqual([]);

    const { json } = await tollcall('init', '--admin-url', proxy.adminUrl, '--json');
    expect(json).toMatchObject({ calls: 2, verified: 2, warnings: [] });
    expect(json.tools).toMatchObject([
      { name: 'deleteCustomer', risk: 'irreversible', grounded: [], schema: true },
      { name: 'getOrder', risk: 'read', grounded: ['orderId'], schema: true },
      { name: 'refundOrder', risk: 'irreversible', grounded: ['orderId'], schema: true },
    ]);
    expect(json.budgets).toContainEqual(expect.objectContaining({ unit: 'refundOrder_amount', limit: 400 }));

    proxy.setPolicy(json.policy);
    upstream.play([call('getOrder', { orderId: 'B-99' }), ...work()]);
    const again = conversation(proxy, tools);
    expect(await again.say('Refund order A-17')).toMatchObject({ reasons: ['ungrounded'], calls: work()[0].calls });
    const refunding = again.results('{"total":40}');
    await proxy.admin(`/api/approvals/${(await proxy.waiting())[0].id}/approve`, 'POST');
    expect((await refunding).calls).toEqual(work()[1].calls);
    expect((await proxy.journal()).at(-1)).not.toHaveProperty('provenance');
  });

  it('allows for the calls that a run made before the proxy saw it', async () => {
    const { proxy } = await rig('unlisted: allow', call('getOrder', { orderId: 'last' }));
    const earlier = Array.from({ length: 45 }, (_, i) => [
      { role: 'assistant', tool_calls: [{ function: { name: 'getOrder', arguments: { orderId: `${i}` } } }] },
      { role: 'tool', content: 'none' },
    ]);
    const request = (content) => ({ tools, messages: [{ role: 'user', content }, ...earlier.flat()] });
    await proxy.chat(request('Look at all'));
    proxy.setPolicy((await tollcall('init', '--admin-url', proxy.adminUrl)).stdout);
    expect((await proxy.chat(request('Look at all again'))).calls).toHaveLength(1);
  });

  it('keeps a key in a definition out of the store', async () => {
    const { proxy } = await rig(undefined);
    const key = `sk-${'A1'.repeat(12)}`;
    const { function: login } = tool('login', { password: { type: 'string', default: key } });
    await proxy.chat({ tools: [{ function: { ...login, description: `Uses ${key}` } }] });
    const [kept] = (await proxy.admin('/api/tools')).body;
    expect(JSON.stringify(kept)).not.toContain(key);
    expect(kept.parameters.properties.password.type).toBe('string');
  });

  it('says what to do with no traffic, or no proxy', async () => {
    const { proxy } = await rig(undefined);
    expect(await tollcall('init', '--admin-url', proxy.adminUrl)).toMatchObject({
      ...{ code: 1, stdout: '', stderr: expect.stringContaining('has seen no tools yet') },
    });
    const { code, json } = await tollcall('init', '--admin-port', `${await freePort()}`, '--json');
    expect([code, json.error]).toEqual([1, expect.stringMatching(/not running.*--tools FILE/s)]);
  });
});

describe('from a file', () => {
  const { parameters } = tool('', { id: 'string' }).function;

  it('reads every shape, and replaces a file only when forced', async () => {
    const tools = [
      { type: 'function', function: { name: 'ollama', parameters } },
      { type: 'function', name: 'responses', parameters },
      { name: 'anthropic', input_schema: parameters },
      { name: 'mcp', inputSchema: parameters },
    ];
    const file = scratch('tools.json', `\ufeff${JSON.stringify({ tools })}`);
    const out = scratch('policy.yaml', 'mine');
    expect(await tollcall('init', '--tools', file, '--out', out)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--force'),
    });
    expect(readFileSync(out, 'utf8')).toBe('mine');
    expect(await tollcall('init', '--tools', file, '--out', out, '--force')).toMatchObject({ code: 0, stdout: '' });
    expect(loadPolicy(out).tools.map((entry) => entry.parameters.source)).toEqual(Array(4).fill(parameters));
  });

  it.each([
    ['[{"name": ', 'this is not JSON'],
    ['{"name": "a"}', 'expected an array of tools'],
    ['[{"name": "a"}, {"type": "function"}]', 'tools[1] has no name'],
    ['[]', 'there are no tools in tools.json'],
  ])('names the fault in %s', async (text, message) => {
    const result = await tollcall('init', '--tools', scratch('tools.json', text));
    expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describe('from an MCP server', () => {
  const expected = { weather: 'read', delete_note: 'irreversible', add_note: 'reversible' };
  const script = fileURLToPath(new URL('init-mcp-server.mjs', import.meta.url));

  it.each([
    ['words', ['--', process.execPath, script, '--stdio']],
    ['one string', [`"${process.execPath}" '${script}' --stdio`]],
  ])('pages through a server that is started by %s', async (_, command) => {
    const { json } = await tollcall('init', '--json', '--mcp', ...command);
    expect(risks(json)).toEqual(expected);
    expect(parsePolicy(json.policy).tool('weather').parameters.check({})).toContain('id');
  });

  it.each([true, false])('pages over HTTP, with a key and a session (JSON answers: %s)', async (enableJsonResponse) => {
    const closed = [];
    const transport = new StreamableHTTPServerTransport({
      ...{ enableJsonResponse, sessionIdGenerator: () => 'one', onsessionclosed: (id) => void closed.push(id) },
    });
    await notesServer().connect(transport);
    const server = createServer((request, response) =>
      request.headers.authorization === 'Bearer k'
        ? transport.handleRequest(request, response)
        : response.writeHead(401).end(),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const init = (...more) =>
      tollcall('init', '--json', '--mcp', `http://127.0.0.1:${server.address().port}/mcp`, ...more);
    expect((await init()).json.error).toContain('--header');
    expect(risks((await init('--header', 'Authorization: Bearer k')).json)).toEqual(expected);
    expect(closed).toEqual(['one']);
  });

  it.each([
    [['--', 'tollcall-no-such-program'], 'no such program'],
    [
      ['--', process.execPath, '-e', 'console.error("set NOTES_KEY"); process.exit(3)'],
      'status 3 before it answered. set NOTES_KEY',
    ],
    [
      ['--', process.execPath, '-e', 'console.error("token:", process.env.TOLLCALL_ADMIN_TOKEN, !!process.env.PATH)'],
      'token: undefined true',
    ],
    [['--timeout', '300ms', '--', process.execPath, '-e', 'setTimeout(() => {}, 50000)'], 'within 300ms'],
  ])('reports a server that does not work: %j', async (words, message) => {
    expect(await tollcall('init', '--mcp', ...words)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
  });
});
