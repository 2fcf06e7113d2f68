import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { createScope, ExpressionError } from '../../src/policy/expression.ts';
import { parsePolicy } from '../../src/policy/load.ts';

function rule(source) {
  const policy = parsePolicy(JSON.stringify({ tools: { t: { risk: 'read', rules: [{ allow: source }] } } }));
  const now = new Date('2030-07-01T22:30:00Z');
  const calls = () => [
    { name: 't', arguments: { n: 1 }, text: '{"total":5}' },
    { name: 't', arguments: { n: 2 } },
  ];
  const facts = { tool: 't', tenant: 'acme', vars: {}, model: 'm', now, tainted: false, calls };
  return (args = {}) => policy.tool('t')?.rules[0]?.condition.evaluate(createScope({ ...facts, args }));
}

describe('expressions', () => {
  const args = JSON.parse('{"n":2,"p":19.99,"l":[1,2.5,"a"],"z":null,"constructor":1,"__proto__":{"x":1}}');

  it.each([
    'args.n == 2.0 && args.n in [1, 2] && args.l[args.n - 1] == 2.5 && size(args.l) * 0.5 == 1.5',
    '7 / 2 == 3.5 && 7 % args.n == 1 && 0.3 % 0.1 == 0 && 1 / 3 * 3 == 1 && sum([]) == 0',
    '0.1 + 0.2 <= 0.3 && args.p * 100 == 1999 && 1000.1 - 1000 == 0.1 && 0.0000001 + 0 > 0',
    'args.constructor == 1 && args["__proto__"].x == 1 && !has(args.x) && !has(args.toString)',
    '!has(args.z) && "z" in args && !has(args.a.b)',
    'calls("t")[0].result.total == 5 && last(calls("t")).result == null && !has(last(calls("t")).text)',
    'now.getHours() == 22 && now.getHours("Asia/Kolkata") == 4 && now - timestamp("2030-07-01") < duration("1d")',
    'timestamp("2030-07-02T00:30:00+0200") == now',
    'args.missing > 1 || args.l.exists(x, x > 2)',
    '[1, 2, 3].map(x, x > 1, x * 2) == [4, 6] && [1, 1].exists_one(x, x == 1) == false',
    `!"${'a'.repeat(50)}!".matches("^(a+)+$") && type(args.n) == int && {"a": 1}.all(k, k == "a")`,
  ])('%s', (source) => expect(rule(source)(args)).toBe(true));

  it.each([
    ['args.missing > 1', '`args.missing` is missing'],
    ['args.l[2] > 1', 'a string and a number'],
    ['args.n / 0 > 1', 'divided by zero'],
    ['args.n', 'must give true or false'],
    ['sum(args.l) > 1', 'holds a string'],
  ])('fails on %s', (source, message) => {
    expect(() => rule(source)(args)).toThrow(ExpressionError);
    expect(() => rule(source)(args)).toThrow(message);
  });

  it('gives up on nested loops over a long list', () => {
    expect(() => rule('args.l.all(a, args.l.all(b, a == b))')({ l: Array(1e5).fill(1) })).toThrow('steps');
  });

  it('gives up on a long command of nested substitutions, and reads a long plain one', () => {
    const reads = rule('size(commands(args.c)) > 0');
    expect(() => reads({ c: `ls ${'$(a '.repeat(200)}${'b '.repeat(40_000)}` })).toThrow('steps');
    expect(reads({ c: `ls $(pwd) ${'b '.repeat(40_000)}` })).toBe(true);
  });

  it('sums exactly to six decimals', () => {
    const sums = rule('sum(args.parts) == args.total');
    const property = fc.property(fc.array(fc.integer({ min: -1e13, max: 1e13 }), { maxLength: 40 }), (parts) =>
      sums({ parts: parts.map((part) => part / 1e6), total: parts.reduce((a, b) => a + b, 0) / 1e6 }),
    );
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});

describe.each([
  'commands(args.c).all(c, c in ["git status", "ls"] || c.startsWith("ls "))',
  'commands(args.c).all(c, c.startsWith("git status") || c.startsWith("ls"))',
  'commands(args.c).all(c, c.name == "ls" || (c.name == "git" && c.args == ["status"]))',
])('%s', (source) => {
  const allows = rule(source);

  it.each(['git status', ' git  "status" # a; b', 'git status && ls | ls *.ts', "ls 'a; $(b)'", '(ls)'])(
    'allows %j',
    (c) => {
      expect(allows({ c })).toBe(true);
    },
  );

  it.each([
    ...['git status; rm -rf x', 'git status\nrm x', 'ls $(ls)', 'ls "`rm x`"', 'ls <(rm x)', 'ls > x', '(ls) > x'],
    ...['PATH=. ls', 'ls() { ls; }', 'ls &', 'ls $X', 'ls {a,b}', "ls $'a'", "'git status'", 'ls <<E\n$(rm x)\nE'],
    ...['while ls; do ls; done', 'ls a#; rm x', 'ls \\\\; rm x', 'ls "$\\\n(rm x)"', 'ls [$(rm x)]'],
  ])('does not allow %j', (c) => expect(allows({ c })).toBe(false));

  it.each(['', ' # a', 'ls "', 'ls )', 'ls &&', 'ls\0'])('fails on %j', (c) => {
    expect(() => allows({ c })).toThrow(ExpressionError);
  });
});
