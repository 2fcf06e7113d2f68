import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decide } from '../../src/gate/decide.ts';
import { Haystack } from '../../src/gate/haystack.ts';
import { situationOf } from '../../src/recordings/situation.ts';
import { assistant, call, decisions, parsePolicy, ran, system, tool, user } from './support.ts';

const policy = parsePolicy(`
tools:
  get: { risk: read, grounded: [id] }
  order: { risk: read, grounded: { id: { prefix: "#W" } } }
  nested: { risk: read, grounded: ["items[].id"] }
  search: { risk: read }
`);
const passes = (id, messages, name = 'get', rest = {}) =>
  decisions(policy, [call(name, { id })], messages, rest)[0].verdict === 'allow';

describe('whole tokens', () => {
  test.each([
    ['order #4512', 4512],
    ['order 4512', '#4512'],
    ['It is TRK-4512.', 'TRK-4512'],
    ['order 4512.Please hurry', 4512],
    ['order 4512.Thanks', 4512],
    ['order No.4512', 4512],
    ["(4512's parcel)", 4512],
    ['**ABC-12**, _ABC-13_', 'ABC-13'],
    ['https://shop.test/orders/4512?x=1', 4512],
    ['请查询订单4512的状态', 4512],
    ['注文ABC-12をキャンセル', 'ABC-12'],
    ['주문 4512번', 4512],
    ['请联系张伟先生', '张伟'],
    ['refund $30.00', 30],
    ['refund 30', '30.00'],
    ['refund 12.50', 12.5],
    ['refund 1,200 now', 1200],
    ['refund $1,200.50.', 1200.5],
    ['orders 101,102', 102],
    ['[1,200]', 200],
    ['widget,12,300,ok', 300],
    ['at 2025-03-12T10:00:00Z', '2025-03-12'],
    ['Write to <Bob@X.com>.', 'bob@x.com'],
    ['I am user_7557@example.com', 'user_7557'],
    ['I am Mary Ann Lee', 'Ann Lee'],
    [String.raw`open C:\new\table.txt`, String.raw`C:\new\table.txt`],
  ])('%s grounds %s', (text, value) => expect(passes(value, [user(text)])).toBe(true));

  test.each([
    ['ABC-12', 12],
    ['ABC-12', -12],
    ['ABC-12', 'ABC'],
    ['ABC-12', 'abc-12'],
    ['ABC-123', 'ABC-12'],
    ['user_12', 12],
    ['4512', 'TRK-4512'],
    ['12.50', 12],
    ['12.50', 50],
    ['pay 1,200', 200],
    ['pay 1,200', 1],
    ['pay $120,500', 500],
    ['on 2025-03-12', 12],
    ['at 10:30', 30],
    ['on 3/12/2025', 12],
    ['bob@x.com.evil.org', 'bob@x.com'],
    ['jim.bob@x.com', 'bob@x.com'],
    ['jim+bob@x.com', 'bob@x.com'],
    ['bob@x.com', 'x.com'],
    ['josé', 'jos'],
    ['anything', ''],
    ['anything', '#'],
  ])('%s does not ground %s', (text, value) => expect(passes(value, [user(text)])).toBe(false));

  test.each([
    [String.raw`{"log":"orders:\n4512\n"}`, 4512, true],
    [String.raw`{"log":"orders:\n4512\n"}`, 'n4512', false],
    [String.raw`{"to":"bob\u0040x.com"}`, 'bob@x.com', true],
    [String.raw`{"to":"jos\u00e9"}`, 'jos', false],
    [String.raw`{"url":"https:\/\/x.test\/a"}`, 'https://x.test/a', true],
    [String.raw`{"path":"C:\\new\\a.txt"}`, String.raw`C:\new\a.txt`, true],
    [String.raw`{'log': 'orders:\n4512'}`, 4512, true],
    [JSON.stringify({ body: JSON.stringify({ log: 'a\n4512' }) }), 4512, true],
  ])('the result %s, for %s: %s', (result, value, expected) => {
    expect(passes(value, ran('search', {}, result))).toBe(expected);
  });
});

describe('sources', () => {
  test('are the system prompt, the user and results, and not the model or a description', () => {
    expect(passes(7, [system('Customer 7')])).toBe(true);
    expect(passes(7, ran('search', {}, { id: 7 }))).toBe(true);
    expect(passes(7, [user('hi'), { ...assistant('Is it 7?'), thinking: '7' }, user('yes')])).toBe(false);
    expect(passes(7, [user('hi')], 'get', { tools: [tool('get', {}, 'An id such as 7')] })).toBe(false);
  });

  test('a result that echoes its argument is none, but the rest of it is', () => {
    const history = ran('search', { query: 'where is trk-4512' }, 'No TRK-4512. Did you mean TRK-4513?');
    expect(passes('TRK-4512', history)).toBe(false);
    expect(passes('TRK-4513', history)).toBe(true);
    expect(passes('TRK-4512', [...history, ...ran('search', {}, ['TRK-4512'])])).toBe(true);
    expect(passes(1200, ran('search', { amount: 1200 }, 'No payment of 1,200.00'))).toBe(false);
  });

  test('an echo stays one when the results of parallel calls come in another order', () => {
    const calls = [1, 2].map((id) => ({ function: call('search', { id }) }));
    const results = [2, 1].map((id) => ({ role: 'tool', content: `${id} not found` }));
    expect(passes(2, [{ ...assistant(''), tool_calls: calls }, ...results])).toBe(false);
  });

  test('memory stands in for trimmed messages', () => {
    const [first] = decisions(policy, [call('get', { id: '#4512' })], [user('#4512')]);
    const trimmed = situationOf(policy, { messages: [user('Again')] });
    const memory = { ...trimmed.memory, isGrounded: (value) => first.grounded.includes(value) };
    const later = decide({ ...trimmed, memory }, [call('get', { id: 4512 }), call('get', { id: 4513 })]);
    expect(later.map(({ verdict }) => verdict)).toEqual(['allow', 'deny']);
  });
});

describe('arguments', () => {
  test('a prefix may be left out, for its own argument only', () => {
    expect(passes('#W9502127', [user('order 9502127')], 'order')).toBe(true);
    expect(passes('#W9502127', [user('order 9502127')])).toBe(false);
    expect(passes('#W', [user('order 9502127')], 'order')).toBe(false);
  });

  test('nested values and arrays are checked one by one, and the refusal names the place', () => {
    const [decision] = decisions(policy, [call('nested', { items: [{ id: 5, n: 9 }, { id: 6 }] })], [user('item 5')]);
    expect(decision).toMatchObject({ verdict: 'deny', reason: 'ungrounded' });
    expect(decision.message).toMatch(/^items\[1\]\.id 6 did not come from.*look it up/);
    expect(passes({ a: [5, { b: 6 }] }, [user('5')])).toBe(false);
    expect(passes({ a: [5, { b: 6 }], c: true }, [user('5 or 6')])).toBe(true);
    expect(passes(null, [user('hi')])).toBe(true);
  });

  test.each([
    [{ enum: ['a1', 'b2'] }, 'b2', true],
    [{ anyOf: [{ const: 'me' }, { type: 'string' }] }, 'me', true],
    [{ anyOf: [{ const: 'me' }, { type: 'string' }] }, 'you', false],
    [{ type: 'integer', default: 3 }, 3, true],
    [{ type: 'array', default: [3] }, [3], true],
    [{ type: 'array', items: { enum: [3, 4] } }, [4], true],
    [{ type: 'integer', examples: [3] }, 3, false],
  ])('under %j, %j is exempt: %s', (id, value, expected) => {
    expect(passes(value, [user('hi')], 'get', { tools: [tool('get', { properties: { id } })] })).toBe(expected);
  });

  test('thousands of values are checked against a megabyte', () => {
    const ids = Array.from({ length: 50_000 }, (_, i) => `ORD-${i}`);
    const history = ran(
      'search',
      {},
      ids.map((id) => ({ id, n: 1 })),
    );
    expect(passes(ids.slice(-5000), history)).toBe(true);
    expect(passes([...ids.slice(-5000), 'ORD-50000'], history)).toBe(false);
  });

  test('endlessly repetitive text ends in a refusal', () => {
    expect(passes('a-'.repeat(20_000).slice(0, -1), [user('a-'.repeat(500_000))])).toBe(false);
  });
});

test('the index finds exactly what a scan finds', () => {
  const unit = fc.constantFrom('a', '1', '20', '200', '-', '.', ',', ' ', '订', '_', ':', '2025-03-12', 'T10:');
  const text = fc.string({ unit, maxLength: 12 });
  fc.assert(
    fc.property(text, fc.nat(12), fc.nat(12), (source, from, length) => {
      const indexed = new Haystack([source]);
      for (let i = 0; i < 250; i++) indexed.has('absent');
      const value = source.slice(from, from + length);
      expect(indexed.has(value)).toBe(new Haystack([source]).has(value));
    }),
    { seed: 1, numRuns: 2000 },
  );
});
