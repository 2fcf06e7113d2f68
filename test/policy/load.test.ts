import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { defaultPolicy, loadPolicy, PolicyError, parsePolicy } from '../../src/policy/load.ts';

const env = { ACME_KEY: 'k1' };
const example = readFileSync('test/policy/example.yaml', 'utf8');

function problemsOf(load) {
  try {
    load();
  } catch (error) {
    if (error instanceof PolicyError) return error.problems;
    throw error;
  }
  return [];
}

describe('bad policies', () => {
  it.each(readdirSync('test/fixtures/bad-policies'))('%s has one problem, named in its first line', (name) => {
    const file = `test/fixtures/bad-policies/${name}`;
    const [, line, message] = /^# line (\d+): (.*)/.exec(readFileSync(file, 'utf8')) ?? [];
    expect(problemsOf(() => loadPolicy(file, {}))).toMatchObject([
      { file, line: Number(line), message: expect.stringContaining(String(message)) },
    ]);
  });

  it.each(['', '# nothing', '[1]', 'x'.repeat(3e6), `vars: ${'['.repeat(20000)}`])('refuses text %#', (text) => {
    expect(problemsOf(() => parsePolicy(text))).not.toEqual([]);
  });

  it.each([
    'mode: $V',
    'tenants: { a: { key: "$V/" } }',
    'tenants: { a: { key:hunter2 } }',
    'tenants: { a: { key: *hunter2 } }',
    'tenants: { a: { keys: hunter2 } }',
    'let: { a: $V + 1 }',
    'let: { a: \'calls("$V")\' }',
    'redact: { patterns: ["($V"] }',
    'budgets: { b: { unit: $V, per: run, limit: 1 } }',
    'tools: { a: { risk: read, parameters: $V } }',
    'tools: { a: { risk: read, parameters: { type: $V } } }',
  ])('prints no secret for %s', (text) => {
    const problems = problemsOf(() => parsePolicy(text.replace('$V', `\${V}`), { env: { V: 'hunter2' } }));
    expect(problems).not.toEqual([]);
    expect(JSON.stringify(problems)).not.toContain('hunter2');
  });

  const except = (entry) => `tools: { a: { risk: read, paths: { p: { roots: /home/me, except: ['${entry}'] } } } }`;
  const deny = (rule) => `tools: { a: { risk: read, rules: [{ deny: '${rule}' }] } }`;

  it.each([
    ...['*.{pem,key}', 'id_?sa', '.env, .git', '!.env'].map((entry) => [except(entry), 'only * is special']),
    ...['~/.ssh', '$HOME/.ssh', '../other'].map((entry) => [except(entry), 'Write the full path']),
    [deny(String.raw`args.sql.matches("\bDROP\b")`), 'backspace'],
    [String.raw`redact: { patterns: ["\bsecret\b"] }`, 'backspace'],
    [deny('args.sql.matches("/drop/i")'), '(?i)'],
    [deny('now.getHours("Europe/Pariss") > 17'), 'time zone'],
    [deny('args.force == True'), 'Did you mean `true`?'],
    [deny('args.sql.lower() == "a"'), 'Did you mean `lowerAscii`?'],
  ])('explains %s', (text, words) => expect(() => parsePolicy(text)).toThrow(words));

  it.each([
    ...['delete_.*', 'a|b', 'a,b', '^delete'].map((key) => [`tools: { "${key}": { risk: read } }`, 1]),
    ['tools: { "github.*": { risk: read } }', 0],
    [except('/.env'), 1],
    ...['/home/me/.env', '/**/.env', '~$*.docx', 'app/[id]', '..a'].map((entry) => [except(entry), 0]),
  ])('for %s, warns of %i names that fit nothing', (text, count) => {
    expect(parsePolicy(text).warnings).toHaveLength(count);
  });

  const stages = { enum: ['staging', 'production'] };

  it.each([
    ['args.to == "prod"', stages, true],
    ['"prod" != args.to', { const: 'production' }, true],
    ['args.to in ["staging", "prod"]', { $ref: '#/$defs/stages' }, true],
    ['args.to == "prod"', { $dynamicRef: '#/$defs/stages' }, true],
    ['args.to == "prod"', { anyOf: [stages, { type: 'null' }] }, true],
    ['"prod" in args.to', { type: 'array', items: stages }, true],
    ['args.to.exists(one, one == "prod")', { type: 'array', items: stages }, true],
    ['args.to == "production" || args.to == null', stages, false],
    ['args.to.substring(0, 4) == "prod"', stages, false],
    ['args.?to.orValue("prod") == "prod"', stages, false],
    ['args.to == "prod"', { anyOf: [stages, { type: 'string' }] }, false],
    ['args.to == "prod"', { oneOf: [stages, { const: 'prod' }] }, false],
    ['args.to == "prod"', { type: 'string' }, false],
  ])('for %s on %j, warns that the enum lacks the word: %s', (rule, to, warns) => {
    const parameters = { type: 'object', required: ['to'], properties: { to }, $defs: { stages } };
    const text = JSON.stringify({ tools: { deploy: { risk: 'read', parameters, rules: [{ deny: rule }] } } });
    expect(parsePolicy(text).warnings).toEqual(warns ? [expect.stringContaining('enum has no `prod`')] : []);
  });

  it('names a pasted code fence', () => {
    expect(() => parsePolicy('```yaml\nmode: observe\n```')).toThrow('code fence');
  });

  it('throws nothing but PolicyError on a damaged file', () => {
    const edit = fc.tuple(fc.nat(example.length), fc.nat(12), fc.constantFrom(...'{}[]():,*&!"\'\n\t .-1$', ''));
    const damage = (edits) =>
      edits.reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), example);
    const property = fc.property(fc.array(edit, { maxLength: 2 }), (edits) =>
      problemsOf(() => parsePolicy(damage(edits), { env })).every(({ line }) => line > 0),
    );
    fc.assert(property, { seed: 1, numRuns: 150 });
  }, 30_000);
});

describe('good policies', () => {
  it.each([example, `\ufeff${example.replaceAll('\n', '\r\n')}`])('reads the example, spelling %#', (text) => {
    const policy = parsePolicy(text, { env });
    expect(policy.budgets[0]).toMatchObject({ limit: 1e9, window: { period: 'day', timezone: 'UTC' } });
    expect(policy.tenant('acme').keys).toEqual(['k1']);
    expect(policy.tool('refundOrder')?.rules[0]?.id).toBe('tools.refundOrder.rules[0]');
    expect(['getOrder', 'sendEmail'].map(policy.remembers)).toEqual([true, false]);
    const call = { name: 'refundOrder', arguments: {} };
    const releases = (result) => policy.tool('refundOrder')?.releases?.(call, result, policy.tenant('acme'));
    expect(['Error. Not sent', 'Done'].map(releases)).toEqual([true, false]);
  });

  it.each([
    'has(args.n) && args.n > 1',
    'args.n > 1 && has(args.n)',
    '!has(args.n) || args.n > 1',
    'has(args.n) == false || args.n > 1',
    '(has(args.n) ? args.n : 0) > 1',
    'given && big',
    '"n" in args && args["n"] > 1',
    'args.?n.orValue(0) > 1',
  ])('accepts the guard in %s', (rule) => {
    const tool = `{ risk: read, parameters: { properties: { n: { type: number } } }, rules: [{ ask: '${rule}' }] }`;
    expect(
      problemsOf(() => parsePolicy(`let: { given: has(args.n), big: args.n > 1 }\ntools: { a: ${tool} }`)),
    ).toEqual([]);
  });

  it('compares an argument with any of its alternatives', () => {
    const parameters = '{ required: [n], properties: { n: { anyOf: [{ type: integer }, { const: all }] } } }';
    const text = `tools: { a: { risk: read, parameters: ${parameters}, rules: [{ ask: args.n == "all" }] } }`;
    expect(problemsOf(() => parsePolicy(text))).toEqual([]);
  });

  it('substitutes in values, so that a variable cannot add keys', () => {
    const text = `limits: { turns: \${N} }\nvars: { a: \${A}, b: \${B:-x}, c: $\${C} }\ntenants: { t: { key: \${N} } }`;
    const policy = parsePolicy(text, { env: { N: '7', A: 'a }\nmode: observe' } });
    expect(policy).toMatchObject({ mode: 'enforce', limits: { turns: 7 } });
    expect(policy.tenant('t')).toMatchObject({ keys: ['7'], vars: { a: 'a }\nmode: observe', b: 'x', c: `\${C}` } });
  });

  it('prefers an exact name to a glob, and merges anchors', () => {
    const policy = parsePolicy('tools:\n  get*: &r { risk: read }\n  getKey: { <<: *r, untrusted: true }');
    expect(['getA', 'getKey', 'constructor'].map((name) => policy.tool(name)?.untrusted)).toEqual([
      false,
      true,
      undefined,
    ]);
  });

  it('allows unlisted tools with no file, and warns of a file that lists none', () => {
    expect(defaultPolicy()).toMatchObject({ unlisted: 'allow', limits: { turns: 100 }, warnings: [] });
    expect(parsePolicy('mode: enforce')).toMatchObject({
      unlisted: 'deny',
      warnings: [expect.stringContaining('refused')],
    });
  });
});
