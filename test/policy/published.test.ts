import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { checkCommand } from '../../src/cli/check.ts';
import { parsePolicy } from '../../src/policy/load.ts';
import { policyJsonSchema } from '../../src/policy/shape.ts';

const read = (file) => readFileSync(file, 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(ending))
    .map((name) => `${folder}/${name}`);

/** A different stand-in for each variable that has no default. */
function envFor(text) {
  const value = (name) =>
    /URL|HOOK/.test(name)
      ? 'http://127.0.0.1:9/'
      : /DIR|ROOT|HOME|PATH/.test(name)
        ? '/srv/project'
        : `value-of-${name}`;
  return Object.fromEntries([...text.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, value(name)]));
}

describe('the JSON Schema', () => {
  const schema = JSON.parse(read('policies/policy.schema.json'));
  const validate = new Ajv({ strict: false }).compile(schema);

  it('is what `tollcall schema` prints', () => expect(schema).toEqual(policyJsonSchema()));

  it('refuses an unknown key', () => expect(validate({ budgts: {} })).toBe(false));

  it.each(filesIn('policies', '.yaml'))('accepts %s, which loads', (file) => {
    expect(parsePolicy(read(file), { file, env: envFor(read(file)) }).warnings).toEqual([]);
    validate(parse(read(file), { merge: true }));
    expect(validate.errors).toBeNull();
  });
});

const blocks = [...filesIn('.', 'README.md'), ...filesIn('docs', '.md')].flatMap((file) =>
  [...read(file).matchAll(/^ *```yaml\n(.*?)^ *```/gms)].map(([, text], at) => [file, at + 1, text]),
);

it.each(blocks)('%s: policy %i loads', (file, _, text) => {
  expect(() => parsePolicy(String(text), { file: String(file), env: envFor(text) })).not.toThrow();
});

it('tollcall check sums up a good policy and fails on a bad one', async () => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  vi.stubEnv('ACME_KEY', 'k1');
  vi.stubEnv('TOLLCALL_POLICY', 'test/policy/example.yaml');
  onTestFinished(() => {
    log.mockRestore();
    vi.unstubAllEnvs();
    process.exitCode = undefined;
  });
  const check = (...words) => checkCommand().parseAsync(words, { from: 'user' });
  await check();
  expect(log.mock.lastCall?.[0]).toContain('is valid: 6 tools, 4 rules, 5 budgets, 1 tenant.');
  const bad = 'test/fixtures/bad-policies/unknown-key.yaml';
  await expect(check(bad)).rejects.toThrow(`${bad}:2:1: budgts: unknown key.`);
  await check('--policy', bad, '--json');
  expect(JSON.parse(log.mock.lastCall?.[0])).toMatchObject({ ok: false, problems: [{ line: 2 }] });
  expect(process.exitCode).toBe(1);
});
