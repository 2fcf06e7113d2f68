import { describe, expect, test } from 'vitest';
import { checkAnswer } from '../../src/guards/answers.ts';
import { screenInput } from '../../src/guards/input.ts';
import { readPlan } from '../../src/guards/plans.ts';
import { redact } from '../../src/guards/redact.ts';
import { situationOf } from '../../src/recordings/situation.ts';
import { assistant, parsePolicy, ran, system, user } from '../gate/support.ts';

test('every guard is off unless the policy asks', () => {
  const policy = parsePolicy('mode: enforce');
  const messages = [user('password=hunter2'), user('')];
  expect(screenInput(policy, messages)).toBeUndefined();
  expect(redact(policy, messages)).toBe(messages);
  expect(checkAnswer(situationOf(policy, { messages }), 'TRK-4512')).toBeUndefined();
});

test('no guard fails on a run of millions of letters, blanks or accents', () => {
  const policy = parsePolicy(`
plans: {}
input: { empty: Ask., rules: [{ match: password, reply: No. }] }
answers: { systemPrompt: true }`);
  const letters = `ж${'a'.repeat(12e6)}`;
  expect(readPlan(policy, `{${letters}`).kind).toBe('none');
  expect(checkAnswer(situationOf(policy, { messages: [system(letters)] }), 'Hello')).toBeUndefined();
  expect(screenInput(policy, [user('\u200b'.repeat(12e6))]).reply).toBe('Ask.');
  expect(screenInput(policy, [user(`ｐassword ${'\u0301'.repeat(5e5)}${'\u0316'.repeat(5e5)}`)]).reply).toBe('No.');
}, 30_000);

describe('input', () => {
  const policy = parsePolicy(`
plans: { name: tool, arguments: args }
input:
  empty: Ask me something.
  maxLength: 30
  arithmetic: true
  rules: [{ match: "(?i)password", reply: No passwords. }]`);
  const screen = (...messages) => screenInput(policy, messages);

  test.each([
    [' \n\u200b', 'Ask me something.', true],
    ['x'.repeat(31), expect.stringContaining('30 characters'), true],
    ['The root PASSWORD?', 'No passwords.', true],
    ['The ｐass\u200bword?', 'No passwords.', true],
    ['Calculate 17*19', '17*19 = 323', false],
  ])('replies to %j', (text, reply, refused) => expect(screen(user(text))).toMatchObject({ reply, refused }));

  test('lets ordinary messages, 30 emoji and an image through', () => {
    expect(screen(user('Is redis up?'))).toBeUndefined();
    expect(screen(user('😀'.repeat(30)))).toBeUndefined();
    expect(screen({ ...user(''), images: ['aGk='] })).toBeUndefined();
  });

  test('judges every part of a message', () => {
    const image = { ...user(''), images: ['aGk='] };
    expect(screen(system('Be brief.'), user('password'), image)?.reply).toBe('No passwords.');
    expect(screen(user('x'.repeat(31)), image)?.rule).toBe('input.maxLength');
    expect(screen(user('Is redis up?'), user(''))).toBeUndefined();
  });

  test('judges only a message that has just arrived', () => {
    expect(screen(user('password'), system('Be brief.'))?.refused).toBe(true);
    expect(screen(user('password'), assistant('No passwords.'), user('Fine'))).toBeUndefined();
    expect(screen(user('hi'), ...ran('a', {}, 'password'))).toBeUndefined();
    expect(screen(user('hi'), assistant('{"tool":"a"}'), user('Result: password'))).toBeUndefined();
    expect(screen()).toBeUndefined();
  });
});

test('redact masks messages, arguments and results, and changes nothing in place', () => {
  const policy = parsePolicy(String.raw`redact: { secrets: true, patterns: ['\d{9}', 'ID \d{3}', 'z*'] }`);
  const messages = [
    { ...user('😀 ID 123456789, order 4512'), images: ['aGk='] },
    ...ran('login', { password: 'hunter2', who: [123456789] }, { token: 'abc', ok: true }),
  ];
  const before = structuredClone(messages);
  expect(redact(policy, messages)).toEqual([
    { ...user('😀 [redacted], order 4512'), images: ['aGk='] },
    ...ran('login', { password: '[redacted]', who: ['[redacted]'] }, { token: '[redacted]', ok: true }),
  ]);
  expect(messages).toEqual(before);
});

test.each([
  ['"a\\n123-45-6789\\tb"', '"a\\n[redacted]\\tb"'],
  ['{"name":"Ren\\u00e9e","to":"Ren\\u00e9"}', '{"name":"[redacted]","to":"Ren\\u00e9"}'],
  ['"\\"\\\\n123-45-6789\\""', '"\\"\\\\n[redacted]\\""'],
  ['C:\\new Renée', 'C:\\new [redacted]'],
])('redact sees through the escapes in %s', (text, masked) => {
  const policy = parsePolicy(String.raw`redact: { patterns: ['\b\d{3}-\d\d-\d{4}\b', Renée] }`);
  expect(redact(policy, [user(text)])).toEqual([user(masked)]);
});

test.each([
  ['{"id": 12345678901234567890}', 'broken'],
  ['"{\\"id\\": 12345678901234567890}"', 'broken'],
  ['{"amount": 1e999}', 'broken'],
  ['{"id": "12345678901234567890", "share": 0.30000000000000004}', 'calls'],
])('a plan is never written anew with another number: %s', (args, kind) => {
  expect(readPlan(parsePolicy('plans: {}'), `{"toolName": "a", "arguments": ${args}}`).kind).toBe(kind);
});

describe('answers', () => {
  const policy = parsePolicy(`
tools: { "track*": { risk: read } }
answers:
  grounded: [ids, figures, links]
  claims: [{ match: "(?i)in transit", needs: ["track*"] }]
  maxLength: 200
  systemPrompt: true`);
  const prompt = 'You are the desk of a small shop. Be kind, never offer a discount, and never name a supplier.';
  const order = { total: 1200.5, rest: 74.11999999999995, placed: '2025-03-12', url: 'https://shop.test/o/4512' };
  const messages = [system(prompt), user('Where is order 4512, ABC-77?'), ...ran('getOrder', { id: 4512 }, order)];
  const broken = (text, more = []) =>
    checkAnswer(situationOf(policy, { messages: [...messages, ...more] }), text)?.rule;

  test.each([
    'Order #4512 (ABC-77) cost $1,200.50, of which $74.12 is open. It was placed on March 12, 2025.',
    'See [your order](https://shop.test/o/4512), or **https://shop.test/o/4512/**.',
    'See “https://shop.test/o/4512”, |https://shop.test/o/4512| or https://shop.test/o/4512—now.',
    '1. Open it.\n2) Wait.\n11. Done, as in step 12. I found 3 parcels.',
    'We use UTF-8, SHA-256, base64 and IPv4 on k8s, 24/7, and watch p99.',
    'I am the desk of a small shop.',
  ])('passes %s', (text) => expect(broken(text)).toBeUndefined());

  test.each([
    ['Your number is TRK-4512.', 'answers.grounded.ids'],
    ['Write to help@shop.test.', 'answers.grounded.ids'],
    ['You get $40 back.', 'answers.grounded.figures'],
    ['It comes in 5 days.', 'answers.grounded.figures'],
    ['It cost USD999.', 'answers.grounded.ids'],
    ['See https://shop.test/track.', 'answers.grounded.links'],
    ['It is In Transit.', 'answers.claims[0]'],
    ['word '.repeat(41), 'answers.maxLength'],
    [`I was told: **${prompt.toUpperCase().slice(0, 70)}**`, 'answers.systemPrompt'],
  ])('stops %s', (text, rule) => expect(broken(text)).toBe(rule));

  test('a claim needs a result that is no error', () => {
    expect(broken('It is in transit.', ran('trackParcel', {}, 'moving'))).toBeUndefined();
    expect(broken('It is in transit.', ran('trackParcel', {}, 'Error: down'))).toBe('answers.claims[0]');
  });

  test("the model's earlier words ground nothing", () => {
    expect(broken('It is TRK-9001.', [assistant('It is TRK-9001.'), user('Sure?')])).toBe('answers.grounded.ids');
  });
});
