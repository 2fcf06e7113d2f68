import { describe, expect, it } from 'vitest';
import { visible } from '../../src/text/visible.ts';
import { freePort, needs } from '../support/programs.ts';
import { CLI, until } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { scoped } from '../support/rig.ts';
import { scratchFolder } from './app.ts';
import { desk, HOSTILE, run, start } from './desk.ts';

const failure = (text) => ({ code: 1, stderr: expect.stringContaining(text) });
const isInert = (text) => text.split('\n').every((line) => visible(line) === line);

it('finds the token that the proxy made, and says what is wrong when it cannot get in', async () => {
  const { proxy, tollcall } = await desk({ env: { TOLLCALL_ADMIN_TOKEN: undefined } });
  const elsewhere = (...args) => run(['console', ...args], { XDG_STATE_HOME: scratchFolder() });
  const { stdout } = await tollcall('console');
  expect(stdout).toMatch(new RegExp(`^${proxy.adminUrl}/#token=[a-z2-7]{40}\n$`));
  expect((await elsewhere('--admin-url', proxy.adminUrl, '--data-dir', proxy.directory)).stdout).toBe(stdout);
  expect(await elsewhere('--admin-url', proxy.adminUrl)).toMatchObject(failure('no admin token was found'));
  expect(await tollcall('console', '--token', 'wrong')).toMatchObject(failure('refused the admin token'));
  expect(await tollcall('console', '--admin-url', proxy.url)).toMatchObject(failure("is not tollcall's admin port"));
  expect(await tollcall('console', '--admin-port', 'x')).toMatchObject(failure('the admin address must look like'));
  await proxy.stop();
  expect(await elsewhere('--admin-url', proxy.adminUrl)).toMatchObject(failure('tollcall is not running'));
});

it('sets, resets and unsets a budget that the agent then meets', async () => {
  const { agent, tollcall, proxy } = await desk();
  const refund = () => agent('refundOrder', { amount: 30 }, { headers: { 'x-tollcall-session': 'Ticket-7' } });
  await refund();
  expect((await tollcall('budget', 'set', 'daily', '40')).stdout).toContain('allows 40 usd per tenant; 30 used');
  expect((await refund()).reasons).toEqual(['budget']);
  expect((await tollcall('budget')).stdout).toMatch(/default +daily +30 +40 +usd +per tenant +operator/);
  await tollcall('budget', 'reset', 'daily');
  expect((await refund()).calls).toHaveLength(1);
  await tollcall('budget', 'unset', 'daily');
  const [{ session }] = await proxy.journal();
  expect(JSON.parse((await tollcall('budget', 'list', '--json', '--session', session)).stdout)).toMatchObject([
    { tenant: 'default', name: 'daily', used: 30, limit: 1000 },
    { name: 'visit', used: 60 },
  ]);
  expect(await tollcall('budget', 'set', 'daily', '1,000')).toMatchObject(failure('is not a limit'));
  expect(await tollcall('budget', 'set', 'nightly', '5')).toMatchObject(failure('known: daily, visit'));
});

it('pauses and resumes, and fails while a wider pause covers what was resumed', async () => {
  const { agent, tollcall } = await desk();
  await tollcall('pause', '--tool', 'get*');
  expect((await agent('getOrder', { id: '1' })).reasons).toEqual(['paused']);
  expect((await agent('refundOrder', { amount: 1 })).calls).toHaveLength(1);
  expect(await tollcall('resume', '--tool', 'getOrder')).toMatchObject({
    ...failure('a wider pause'),
    stdout: 'Still paused: get* for every tenant.\n',
  });
  expect((await tollcall('resume')).stdout).toBe('Resumed: get* for every tenant.\nNothing is paused.\n');
  expect((await agent('getOrder', { id: '1' })).calls).toHaveLength(1);
});

it('makes a key that works until it is revoked', async () => {
  const { agent, tollcall } = await desk();
  const created = await tollcall('keys', 'create', 'acme');
  const status = async (key) => (await agent('getOrder', { id: '1' }, { key })).status;
  const key = created.stdout.trim();
  expect(created.stderr).toContain('The first key ends anonymous access');
  expect([await status(key), await status()]).toEqual([200, 401]);
  const other = JSON.parse((await tollcall('keys', 'create', '--tenant', 'globex', '--json')).stdout);
  expect(await tollcall('budget', 'set', 'daily', '5')).toMatchObject(failure('name one with --tenant'));
  const [{ id }] = JSON.parse((await tollcall('keys', 'list', '--json')).stdout);
  expect((await tollcall('keys', 'revoke', id)).code).toBe(0);
  expect([await status(key), await status(other.key)]).toEqual([401, 200]);
});

it('lists and decides calls, with their text inert', async () => {
  const { agent, tollcall, proxy } = await desk();
  const args = { path: HOSTILE, before: 'a\nb', after: `a\n${HOSTILE}` };
  const reply = agent('editFile', args);
  const [{ id }] = await proxy.waiting();
  const [plain, json] = await Promise.all([tollcall('approvals'), tollcall('approvals', '--json')]);
  expect(plain.stdout).toMatch(/- b\n +\+ \\u\{1b\}\[2J\\u\{9b\}\\u\{202e\}/);
  expect(JSON.parse(json.stdout)[0].arguments).toEqual(args);
  expect((await tollcall('approvals', 'approve', id, '--note', 'Fine.')).code).toBe(0);
  expect((await reply).calls).toEqual([{ name: 'editFile', arguments: args }]);
  expect(await tollcall('approvals', 'decline', id)).toMatchObject(failure('already dispatched, approved by ops'));
  const log = await tollcall('log');
  expect(log.stdout).toContain('Approved by ops: Fine.');
  expect([plain, json, log].map(({ stdout }) => isInert(stdout))).toEqual([true, true, true]);
});

it('filters the journal, and follows it through a restart of the proxy', async () => {
  const options = { dataDir: scratchFolder(), args: ['--admin-port', `${await freePort()}`] };
  const { agent, tollcall, proxy, env } = await desk(options);
  for (const id of '123') await agent('getOrder', { id });
  await agent('refundOrder', { amount: 1 });
  const { stdout } = await tollcall('log', '--tool', 'getOrder', '-n', '2', '--json');
  expect(JSON.parse(stdout).map((decision) => decision.arguments.id)).toEqual(['2', '3']);
  expect(await tollcall('log', '--verdict', 'denied')).toMatchObject(failure('verdict'));

  const follower = start(process.execPath, [CLI, 'log', '--follow', '--json', '--tool', 'getOrder'], env);
  await follower.prints('{"id":"3"}');
  await proxy.stop();
  await until(() => follower.stderr.includes('Trying again'));
  await (await desk(options)).agent('getOrder', { id: '4' });
  await follower.prints('{"id":"4"}');
  const lines = follower.stdout.trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).arguments.id)).toEqual([...'1234']);
});

describe.skipIf(!needs('redis-server'))('on Redis', () => {
  it('pages the journal, and reports a store that is down', async () => {
    const redis = await scoped(startRedis());
    const { agent, tollcall, proxy, env } = await desk({ redis: redis.url });
    const follower = start(process.execPath, [CLI, 'log', '--follow'], env);
    for (const id of '123') await agent('getOrder', { id });
    await follower.prints('{"id":"3"}');
    const [, second, third] = await proxy.journal();
    expect((await proxy.admin(`/api/decisions?before=${third.id}&limit=1`)).body).toEqual([second]);

    await redis.kill();
    expect(await tollcall('budget')).toMatchObject(failure('the store does not answer'));
    const paths = ['/api/approvals', '/readyz', '/healthz', '/metrics'];
    const answers = await Promise.all(paths.map((path) => proxy.admin(path)));
    expect(answers.map(({ status }) => status)).toEqual([503, 503, 200, 200]);
    expect((await proxy.admin('/api/status')).body.store.up).toBe(false);
  });
});
