import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { testCommand } from '../../src/cli/test.ts';

const folder = mkdtempSync(join(tmpdir(), 'tollcall-scenarios-'));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

async function run(...args) {
  const stdout = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await testCommand().parseAsync(args, { from: 'user' });
    return { output: stdout.mock.calls.join(''), code: process.exitCode ?? 0 };
  } finally {
    stdout.mockRestore();
    process.exitCode = undefined;
  }
}

const policy = write(
  'policy.yaml',
  `tools:
  pay:
    risk: irreversible
    rules: [{ allow: args.usd <= vars.limit && now.getHours() < 12 }]
    spends: { usd: args.usd }
vars: { limit: 5 }
tenants: { big: { key: big-key-0123456789, vars: { limit: 50 } } }`,
);
const scenario = (expected, more = '') => `policy: policy.yaml
scenarios:
  - name: pays
    now: 2025-03-12T10:00:00Z
    calls: [{ call: pay, args: { usd: 20 }, expect: ${expected} }]
    ${more}`;

test('every shipped policy has scenarios, and passes them', async () => {
  expect(readdirSync('policies/scenarios')).toEqual(readdirSync('policies').filter((name) => name.endsWith('.yaml')));
  const { output, code } = await run('policies/scenarios', '--json');
  expect(JSON.parse(output).scenarios.filter(({ passed }) => !passed)).toEqual([]);
  expect(code).toBe(0);
});

test('a tenant and a time reach the rules', async () => {
  expect(await run(write('a.yaml', scenario('allow', 'tenant: big')))).toEqual({
    output: 'ok    pays\n\n1 passed, 0 failed\n',
    code: 0,
  });
});

test.each([
  'allow',
  '{ verdict: ask, reason: rule }',
  '{ verdict: ask, rule: x }',
  '{ verdict: ask, message: absent }',
  '{ verdict: ask, spends: { usd: 2 } }',
])('expecting %s fails, and shows the line and what happened', async (expected) => {
  const { output, code } = await run(write('a.yaml', scenario(expected)));
  expect(output).toMatch(/FAIL {2}pays \(.*a\.yaml:3\)[\s\S]*got +ask, reason: "risk"[\s\S]*0 passed, 1 failed/);
  expect(code).toBe(1);
});

test("--policy replaces the file's, and an observed verdict counts", async () => {
  const other = write('other.yaml', 'mode: observe\ntools: { other: { risk: read } }');
  expect((await run(write('a.yaml', scenario('deny')), '--policy', other)).code).toBe(0);
});

test.each([
  [scenario('ask', 'histroy: []'), /a\.yaml:6: .*histroy/],
  [scenario('alow'), /a\.yaml:5: .*"allow"/],
  [scenario('ask', 'expect: ask'), /a\.yaml:3: .*expect goes on each call/],
  [scenario('ask', 'history: [{ user: a, call: b }]'), /a\.yaml:6: .*exactly one of/],
  [scenario('ask', 'name: twice'), /a\.yaml:6: .*unique/],
  [scenario('ask', 'tenant: bug'), /a\.yaml:3: .*no tenant "bug"/],
  [scenario('ask').replace('policy: policy.yaml', ''), /no policy to test/],
  ['scenarios: []', /a\.yaml:1: scenarios/],
  ['', /a\.yaml:1: /],
])('a faulty file is an error with its line (%#)', (text, error) =>
  expect(run(write('a.yaml', text))).rejects.toThrow(error),
);

test('a missing file, or a policy in place of scenarios, is an error', async () => {
  await expect(run(join(folder, 'absent.yaml'))).rejects.toThrow('no such file');
  await expect(run(policy)).rejects.toThrow('scenarios: is missing');
});
