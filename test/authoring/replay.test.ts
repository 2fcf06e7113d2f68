import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { Replay } from '../../src/authoring/replay.ts';
import { parsePolicy } from '../../src/policy/load.ts';
import { MAX_RECORDING } from '../../src/recordings/recorder.ts';
import { unpack } from '../../src/recordings/recording.ts';
import { LOG_SIZES } from '../../src/store/store.ts';
import { scratch, tollcall } from '../cli/run.ts';
import { spawnProxy, tool } from '../support/proxy.ts';
import { conversation, rig, scoped } from '../support/rig.ts';
import { call, startUpstream } from '../support/upstream.ts';

const TOOLS = [tool('refund', { amount: 'number' }), tool('page'), tool('order', { id: 'string' })];
const policy = (tools) => `limits: { reasks: 0 }\napprovals: { wait: 0 }\ntools: { ${tools} }`;
const recording = (tools, script) => rig(policy(tools), script, { record: true });
const packed = async (proxy) => (await proxy.admin('/api/recordings')).body.map((entry) => entry.packed).reverse();

async function replay(proxy, tools) {
  const result = new Replay(parsePolicy(policy(tools)));
  for (const text of await packed(proxy)) result.add(unpack(text));
  const changes = result.changes.map(
    ({ tool, before, after }) => `${tool} ${before.verdict} ${after.verdict} ${after.reason}`,
  );
  return { replayed: result.replayed, skipped: result.skipped, changes };
}

it('shows the verdicts that would change, and says what it does not replay', async () => {
  const upstream = await scoped(startUpstream([20, 80, 900].map((amount) => call('refund', { amount }))));
  const rules = (most) => policy(`refund: { risk: reversible, rules: [{ deny: "args.amount > ${most}" }] }`);
  const proxy = await scoped(spawnProxy({ upstream: upstream.url, policy: rules(100), env: { TOLLCALL_RECORD: '1' } }));
  for (let i = 0; i < 3; i++) await proxy.chat({ tools: TOOLS });
  const run = (file, ...more) => tollcall('replay', '--admin-url', proxy.adminUrl, '--policy', file, ...more);

  const stricter = scratch('new.yaml', rules(50));
  const { code, stdout, stderr } = await run(stricter);
  expect([code, stderr]).toEqual([0, '']);
  expect(stdout).toMatch(/^refund: allow \(risk\) -> deny \(tools.refund.rules\[0\]\), 1 call\n.*\{"amount":80\}/);
  expect(stdout).toContain('1 of 3 recorded verdicts would change.\nBudgets');
  expect(await run(scratch('new.yaml', rules(1000)), '--json', '--exit-code')).toMatchObject({
    code: 2,
    json: { changes: [{ arguments: { amount: 900 }, before: { verdict: 'deny' }, after: { verdict: 'allow' } }] },
  });
  expect(await run(proxy.policyFile, '--json', '--exit-code')).toMatchObject({
    code: 0,
    json: { replayed: 3, changed: 0 },
  });
  expect(await run(scratch('bad.yaml', 'tols: {}'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('bad.yaml:1'),
  });
  expect(readFileSync(proxy.policyFile, 'utf8')).toBe(rules(100));
});

it('records nothing unless asked, and says how to ask', async () => {
  const upstream = await scoped(startUpstream(call('page')));
  const options = { upstream: upstream.url, policy: 'unlisted: allow', env: { TOLLCALL_RECORD: 'false' } };
  const proxy = await scoped(spawnProxy(options));
  expect((await proxy.chat({ tools: TOOLS })).calls).toHaveLength(1);
  const result = await tollcall('replay', '--admin-url', proxy.adminUrl, '--policy', proxy.policyFile);
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('serve --record') });
});

it('uses the taint, calls and grounded values that the client has trimmed away', async () => {
  const tools = (most) =>
    `page: { risk: read, untrusted: true }, order: { risk: read, grounded: [id] },
     refund: { risk: irreversible, rules: [{ deny: 'size(calls("order")) < ${most}' }, { allow: "true" }] }`;
  const order = call('order', { id: 'A-17' });
  const { proxy } = await recording(tools(2), [
    call('page'),
    order,
    call('order', { id: '#A-17' }),
    call('refund', { amount: 1 }),
  ]);
  const agent = conversation(proxy, TOOLS, { shape: (messages) => messages.slice(-2) });
  await agent.say('Go');
  await agent.results('It is A-17');
  await agent.results('found');
  expect((await agent.results('found')).report.outcome).toBe('awaiting_approval');
  expect(await replay(proxy, tools(2))).toEqual({ replayed: 4, skipped: {}, changes: [] });
  expect((await replay(proxy, tools(3))).changes).toEqual(['refund ask deny rule']);
});

it('works out visible taint anew, and keeps the time', async () => {
  const tools = (untrusted, rule = 'true') =>
    `page: { risk: read, untrusted: ${untrusted} }, refund: { risk: irreversible, rules: [{ allow: '${rule}' }] }`;
  const { proxy } = await recording(tools(true), [call('page'), call('refund', { amount: 1 })]);
  const agent = conversation(proxy, TOOLS);
  await agent.say('Go');
  await agent.results('text');
  const then = `now == timestamp("${unpack((await packed(proxy))[1]).time}")`;
  expect((await replay(proxy, tools(false, then))).changes).toEqual(['refund ask allow rule']);
});

it('uses the recorded effect, and leaves out a call that has none', async () => {
  const counter = await scoped(startUpstream());
  const preview = `preview: "${counter.url}/count"`;
  const { proxy } = await recording(`refund: { risk: read, ${preview} }, page: { risk: read }`, [
    call('refund', { amount: 1 }),
    call('page'),
  ]);
  await proxy.chat({ tools: TOOLS });
  await proxy.chat({ tools: TOOLS });
  const tools = `refund: { risk: read, ${preview}, rules: [{ ask: 'effect.status == "success"' }] }, page: { risk: read, ${preview} }`;
  expect(await replay(proxy, tools)).toEqual({
    replayed: 1,
    skipped: { no_effect: 1 },
    changes: ['refund allow ask rule'],
  });
  expect(counter.seen).toHaveLength(1);
});

it('keeps no image and no secret, and still judges the call the same', async () => {
  const [password, pin, key, image] = ['Hunter2x', 73915, `sk-${'A1'.repeat(12)}`, 'aW1hZ2VpbWFnZQ=='];
  const tools = [tool('login', { password: { type: 'string', pattern: '^[A-Z][a-z]+\\d[a-z]$' }, pin: 'integer' })];
  const entry = 'login: { risk: read, grounded: [password, pin] }';
  const { proxy } = await recording(entry, call('login', { password, pin }));
  const messages = [{ role: 'user', content: `Use ${password} and ${pin}. Also ${key}`, images: [image] }];
  expect((await proxy.chat({ tools, messages })).calls).toEqual(call('login', { password, pin }).calls);
  const kept = JSON.stringify(unpack((await packed(proxy))[0]));
  for (const secret of [password, `${pin}`, key, image]) expect(kept).not.toContain(secret);
  expect(await replay(proxy, entry)).toEqual({ replayed: 1, skipped: {}, changes: [] });
});

it.each([
  ['in another argument', { password: 'Hunter2x', repeated: 'Hunter2x', run: ['mysql -pHunter2x'] }, 'Go', 'Hunter2x'],
  ['as another number', { pin: 7391528, again: 7391528 }, 'Go', '7391528'],
  ['in JSON text', { password: 'one"Hunter2x' }, '{"note":"one\\"Hunter2x"}', 'Hunter2x'],
  ['that starts with another', { oldPassword: 'Hunt', password: 'Hunter2xyz' }, 'Make it Hunter2xyz', 'er2xyz'],
  ['of several words', { password: 'correct horse battery' }, 'password: correct horse battery', 'battery'],
  ['among many', { passwords: Array.from({ length: 50 }, (_, i) => `Hunter${i}x`) }, 'Hunter49x', 'Hunter49x'],
  ['among too many', { passwords: Array.from({ length: 500 }, (_, i) => `Hunter${i}x`) }, 'Hunter499x', 'Hunter499x'],
])('keeps no secret %s', async (_, args, content, secret) => {
  const { proxy } = await recording('login: { risk: read }', call('login', args));
  const tools = [{ type: 'function', function: { name: 'login', parameters: { type: 'object' } } }];
  expect((await proxy.chat({ tools, messages: [{ role: 'user', content }] })).calls).toHaveLength(1);
  expect(JSON.stringify(unpack((await packed(proxy))[0]))).not.toContain(secret);
});

it('leaves out a call whose verdict rests on the text of a secret', async () => {
  const entry = `login: { risk: read, rules: [{ deny: 'args.password == "changeme"' }] }`;
  const { proxy } = await recording(entry, call('login', { password: 'changeme' }));
  await proxy.chat({ tools: [tool('login', { password: 'string' })] });
  expect(await replay(proxy, entry)).toEqual({ replayed: 0, skipped: { masked: 1 }, changes: [] });
});

it('is bounded in bytes, and abridges before it gives up', async () => {
  const noise = (bytes) => randomBytes(bytes).toString('hex');
  const entry = 'order: { risk: read, grounded: [id] }';
  const { proxy } = await recording(entry, [call('order', { id: 'A-17' }), call('order', { id: noise(100_000) })]);
  await proxy.chat({ tools: TOOLS, messages: [{ role: 'user', content: `A-17 ${noise(100_000)}` }] });
  await proxy.chat({ tools: TOOLS });
  for (const text of await packed(proxy)) expect(text.length).toBeLessThanOrEqual(MAX_RECORDING);
  expect(MAX_RECORDING * LOG_SIZES.recordings).toBeLessThan(100e6);
  expect(await replay(proxy, entry)).toEqual({ replayed: 1, skipped: { too_large: 1 }, changes: [] });
});

it('records a reply once, however often a wait has it decided again', async () => {
  const { proxy } = await rig('tools: { refund: { risk: irreversible } }', call('refund', { amount: 1 }), {
    record: true,
  });
  const reply = proxy.chat({ tools: TOOLS });
  await proxy.admin(`/api/approvals/${(await proxy.waiting())[0].id}/approve`, 'POST');
  expect((await reply).calls).toHaveLength(1);
  expect(await packed(proxy)).toHaveLength(1);
});
