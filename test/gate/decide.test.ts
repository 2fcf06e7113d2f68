import { describe, expect, test } from 'vitest';
import { spendsOf, wantsPreview } from '../../src/gate/decide.ts';
import { situationOf } from '../../src/recordings/situation.ts';
import { call, decisions, parsePolicy, ran, tool, user, verdicts } from './support.ts';

const DESK = `
tools:
  getOrder:
    risk: read
    parameters: { type: object, required: [orderId], properties: { orderId: { type: integer } } }
  refundOrder:
    risk: irreversible
    let:
      lookups: calls("getOrder").filter(c, c.args.orderId == args.orderId)
      earlier: calls("refundOrder").filter(c, c.args.orderId == args.orderId)
      total: args.amount + sum(earlier.map(c, c.args.amount))
    rules:
      - deny: size(lookups) == 0 || total > last(lookups).result.total
        reason: Look the order up first.
      - allow: total <= 50
    spends: { usd: args.amount, refunds: 1 }
  readWebPage: { risk: read, untrusted: true }
  deleteCustomer: { risk: irreversible, rules: [{ deny: "true" }] }
`;
const desk = parsePolicy(DESK);
const lookedUp = [user('Refund order 7'), ...ran('getOrder', { orderId: 7 }, { total: 80 })];
const refund = (amount) => call('refundOrder', { orderId: 7, amount });
const lookup = call('getOrder', { orderId: 7 });
const hi = [user('hi')];

describe('which tools', () => {
  const tools = ['getOrder', 'deleteCustomer', 'other'].map((name) => tool(name));

  test('an unknown or unlisted tool is refused, with the tools that can be used', () => {
    const [unknown, unlisted] = decisions(desk, [call('refundOrder'), call('other')], hi, { tools });
    expect([unknown.reason, unlisted.reason]).toEqual(['not_offered', 'unlisted']);
    for (const { message } of [unknown, unlisted]) expect(message).toContain('you can use are: getOrder. ');
    expect(decisions(desk, [lookup], hi, { tools: [] })[0].message).toContain('No tools are available');
  });

  test.each([
    ['deny', 'deny'],
    ['hide', 'deny'],
    ['ask', 'ask'],
    ['allow', 'allow'],
  ])('unlisted: %s gives %s, offered or not', (unlisted, verdict) => {
    const policy = parsePolicy(`unlisted: ${unlisted}${DESK}`);
    for (const rest of [{}, { tools }]) expect(decisions(policy, [call('other')], hi, rest)[0].verdict).toBe(verdict);
  });

  test("a tenant's tools narrow the policy's, even where unlisted tools are allowed", () => {
    const policy = parsePolicy(
      `unlisted: allow${DESK}tenants: { acme: { key: acme-key-0123456789, tools: ["get*"] } }`,
    );
    const made = decisions(policy, [lookup, call('readWebPage'), call('other')], hi, { tenant: 'acme' });
    expect(made.map(({ verdict }) => verdict)).toEqual(['allow', 'deny', 'deny']);
    expect(made[1].message).not.toContain('refundOrder');
  });

  test('tool choice and single calls are enforced', () => {
    const two = [lookup, call('readWebPage')];
    expect(verdicts(desk, two, hi, { toolChoice: 'none' })).toEqual(['deny tool_choice', 'deny tool_choice']);
    expect(verdicts(desk, two, hi, { toolChoice: { name: 'readWebPage' } })).toEqual([
      'deny tool_choice',
      'allow risk',
    ]);
    expect(verdicts(desk, two, hi, { singleCall: true })).toEqual(['allow risk', 'deny tool_choice']);
  });

  test('the offered and the registered schema must both hold', () => {
    const offered = [tool('getOrder', { properties: { orderId: { maximum: 9 } } })];
    const calls = [7, 10, 7.5].map((orderId) => call('getOrder', { orderId }));
    expect(verdicts(desk, calls, hi, { tools: offered })).toEqual(['allow risk', 'deny schema', 'deny schema']);
  });
});

test('repeats count the history and the reply, against the limit of the tool or the policy', () => {
  const policy = parsePolicy('limits: { repeats: 2 }\ntools: { a: { risk: read }, poll: { risk: read, repeats: 3 } }');
  const once = (name) => ran(name, {}, 'same');
  expect(verdicts(policy, [call('a'), call('a')], [...hi, ...once('a')])).toEqual(['allow risk', 'deny repeat']);
  expect(verdicts(policy, [call('a')], [...hi, ...once('a'), ...once('a')])).toEqual(['deny repeat']);
  expect(verdicts(policy, [call('poll')], [...hi, ...once('poll'), ...once('poll')])).toEqual(['allow risk']);
});

describe('rules', () => {
  test('the refund example', () => {
    expect(decisions(desk, [refund(30)])[0]).toMatchObject({
      verdict: 'deny',
      message: 'Look the order up first.',
      rule: 'tools.refundOrder.rules[0]',
      spends: new Map(),
    });
    expect([30, 60, 81].flatMap((amount) => verdicts(desk, [refund(amount)], lookedUp))).toEqual([
      'allow rule',
      'ask risk',
      'deny rule',
    ]);
    expect(Object.fromEntries(decisions(desk, [refund(0.1)], lookedUp)[0].spends)).toEqual({ usd: 1e5, refunds: 1e6 });
  });

  test('calls of one reply count as they would in several, and a refused one does not count', () => {
    const calls = [refund(500), refund(40), refund(30), refund(20)];
    expect(verdicts(desk, calls, lookedUp)).toEqual(['deny rule', 'allow rule', 'ask risk', 'deny rule']);
  });

  test('a rule that fails refuses, and only the operator learns why', () => {
    const [, decision] = decisions(desk, [lookup, refund(30)]);
    expect(decision).toMatchObject({ verdict: 'deny', reason: 'rule_error', cause: expect.any(String) });
    expect(decision.message).toMatch(/wait for its result.*Look the order up first/);
    expect(decision.message).not.toMatch(/lookups|total/);
  });

  test('the strictest match wins in any order, and of holds the longest', () => {
    const policy = parsePolicy(`
tools:
  a:
    risk: irreversible
    rules:
      - { hold: args.n >= 1, for: 5s }
      - ask: args.n >= 4
      - allow: args.n >= 0
      - { hold: args.n >= 2, for: 1m }
      - deny: args.n >= 5
      - confirm: args.n >= 3`);
    const made = decisions(
      policy,
      [0, 1, 2, 3, 4, 5].map((n) => call('a', { n })),
    );
    expect(made.map((one) => one.holdFor ?? one.verdict)).toEqual(['allow', 5000, 60_000, 'confirm', 'ask', 'deny']);
    expect(made[5].message).toContain('tell the user');
  });

  test.each([-1, '30', null, 1e10])('a spend of %j refuses the call', (amount) => {
    const policy = parsePolicy('tools: { pay: { risk: reversible, spends: { usd: args.amount } } }');
    expect(verdicts(policy, [call('pay', { amount })])).toEqual(['deny spend']);
    expect(spendsOf(situationOf(policy, { messages: hi }), call('pay', { amount })).size).toBe(0);
  });

  test('spendsOf ignores the verdict', () => {
    expect(spendsOf(situationOf(desk, { messages: hi }), refund(500)).get('usd')).toBe(500e6);
  });
});

describe('taint', () => {
  test('comes from the history or from earlier in the reply, and spares reads', () => {
    const tainted = [...lookedUp, ...ran('readWebPage', {}, 'text')];
    expect(verdicts(desk, [refund(30), refund(90), lookup], tainted)).toEqual([
      'ask tainted',
      'deny rule',
      'allow risk',
    ]);
    expect(verdicts(desk, [call('readWebPage'), refund(30)], lookedUp)).toEqual(['allow risk', 'ask tainted']);
  });

  test('only the rule that decides can waive it', () => {
    const policy = parsePolicy(`
tools:
  web: { risk: read, untrusted: true }
  send:
    risk: irreversible
    rules: [{ allow: "true", evenIfTainted: true }, { hold: args.many, for: 5s }]`);
    const calls = [call('web'), call('send', { many: false }), call('send', { many: true })];
    expect(verdicts(policy, calls)).toEqual(['allow risk', 'allow rule', 'ask tainted']);
  });
});

describe('observe', () => {
  test('blocks nothing, records the ruling and still counts the spend', () => {
    const made = decisions(parsePolicy(`mode: observe${DESK}`), [refund(30), call('other'), call('getOrder'), lookup]);
    expect(made.map(({ verdict }) => verdict)).toEqual(['allow', 'allow', 'allow', 'allow']);
    expect(made.map(({ observed }) => observed?.reason)).toEqual(['rule', 'unlisted', 'schema', undefined]);
    expect(made[0].spends.get('usd')).toBe(30e6);
  });

  test('an observed rule neither tightens nor loosens', () => {
    const policy = parsePolicy(`
tools:
  a: { risk: read, rules: [{ deny: args.missing, mode: observe }] }
  b: { risk: irreversible, rules: [{ allow: "true", mode: observe }] }`);
    const [a, b] = decisions(policy, [call('a'), call('b')]);
    expect([a.verdict, a.observed.reason, b.verdict, b.observed]).toEqual(['allow', 'rule_error', 'ask', undefined]);
  });

  test('an enforced rule holds under observe, even for a call that an observed check would stop first', () => {
    const policy = parsePolicy(`
mode: observe
tools: { a: { risk: read, grounded: [n], rules: [{ deny: args.n > 5, mode: enforce }] } }`);
    expect(verdicts(policy, [call('a', { n: 9 }), call('a', { n: 1 })])).toEqual(['deny rule', 'allow risk']);
  });
});

describe('previews', () => {
  const text = `
tools:
  drop:
    risk: reversible
    grounded: [table]
    preview: { url: "http://127.0.0.1:9100/count" }
    rules: [{ ask: effect.rows > 100 }]
    spends: { rows: effect.rows }`;
  const policy = parsePolicy(text);
  const asked = [user('Empty logs')];
  const logs = call('drop', { table: 'logs' });
  const users = call('drop', { table: 'users' });

  test('are wanted only for calls that pass without one', () => {
    const situation = situationOf(policy, { messages: asked });
    expect([logs, users, call('other')].map((one) => wantsPreview(situation, one))).toEqual([true, false, false]);
  });

  test('the effect decides, and without one the call is refused', () => {
    const calls = [logs, users, { ...logs, effect: { rows: 5 } }, { ...logs, effect: { rows: 500 } }];
    expect(verdicts(policy, calls, asked)).toEqual(['deny preview', 'deny ungrounded', 'allow risk', 'ask rule']);
    const [observed] = decisions(parsePolicy(`mode: observe${text}`), [logs], asked);
    expect(observed).toMatchObject({ verdict: 'allow', observed: { reason: 'preview' } });
  });
});
