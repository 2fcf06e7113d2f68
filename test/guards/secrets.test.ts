import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { maskJson, maskSecrets } from '../../src/text/secrets.ts';

// Built from parts, so that no scanner takes this file for a leak.
const body = 'A1b2C3d4'.repeat(5);
const tokens = [
  ...['sk-', 'sk-ant-api03-', 'sk_live_', 'whsec_', 'ghp_', 'github_pat_', 'glpat-', 'xoxb-', 'xapp-', 'AIza', 'ya29.']
    .concat(['hf_', 'npm_', 'gsk_', 'dop_v1_', 'shpat_', 'pypi-AgE'])
    .map((prefix) => prefix + body),
  `AKIA${'Q7'.repeat(8)}`,
  `SG.${body}.${body}`,
  `eyJ${body}.${body}.${body}`,
  `-----BEGIN RSA ${'PRIVATE'} KEY-----\n${body}\n-----END RSA PRIVATE KEY-----`,
];

describe('maskSecrets', () => {
  test.each(tokens.map((token) => [token.slice(0, 12), token]))('masks %s… in prose and in JSON', (_, token) => {
    expect(maskSecrets(`use ${token} now`)).toBe('use [redacted] now');
    expect(JSON.parse(maskSecrets(JSON.stringify({ log: `a\n${token}\nb` })))).toEqual({ log: 'a\n[redacted]\nb' });
  });

  test.each([
    ['postgres://app:s3cr@t@db:5432/x', 'postgres://app:[redacted]@db:5432/x'],
    ['redis://:hunter2@cache', 'redis://:[redacted]@cache'],
    ['DB_PASSWORD=hunter2 ./run', 'DB_PASSWORD=[redacted] ./run'],
    ['DB_PASS=hunter2', 'DB_PASS=[redacted]'],
    ['password=a,b;c&d$e', 'password=[redacted]'],
    ['password=$ecr3t!', 'password=[redacted]'],
    ['Server=db;Pwd=hunter2;User Id=sa', 'Server=db;Pwd=[redacted];User Id=sa'],
    ['password: "two \\" words" next', 'password: "[redacted]" next'],
    ["{'api_key': 'abc'}", "{'api_key': '[redacted]'}"],
    ['{"password": 1234, "id": 7}', '{"password": "[redacted]", "id": 7}'],
    ['{"body":"{\\"token\\":\\"abc\\"}"}', '{"body":"{\\"token\\":\\"[redacted]\\"}"}'],
    ['{"cvv": "123"}', '{"cvv": "[redacted]"}'],
    ['{"api_keys": ["a", "b"], "n": [1]}', '{"api_keys": ["[redacted]", "[redacted]"], "n": [1]}'],
    ['[{"secrets": {"db": "a", "n": [1]}}, "b"]', '[{"secrets": {"db": "[redacted]", "n": ["[redacted]"]}}, "b"]'],
    ['https://x.test/?access_token=abc&page=2', 'https://x.test/?access_token=[redacted]&page=2'],
    ['Authorization: Basic dXNlcjpwdw==', 'Authorization: [redacted]'],
    [`curl -H "X: Bearer ${body}"`, 'curl -H "X: Bearer [redacted]"'],
    ['mysql --password hunter2 db', 'mysql --password [redacted] db'],
    ['my password is hunter2', 'my password is [redacted]'],
  ])('masks %s', (text, masked) => {
    expect(maskSecrets(text)).toBe(masked);
    expect(maskSecrets(masked)).toBe(masked);
  });

  test.each([
    'Order #W5490111 for mia_garcia_4516, see https://shop.test:8443/a@b',
    '{"max_tokens": 100, "next_page_token": "abc", "password": null}',
    'the task-runner-for-the-nightly-build-2024 is risk-free',
    'password: string; token = getToken(); PWD=/home/me; API_KEY=$API_KEY',
    'My password is wrong, and the bearer of this note knows it.',
    '550e8400-e29b-41d4-a716-446655440000 at 6ea57973c7a6097fd7c5915698c54c17c5b1b6c8',
  ])('leaves %s', (text) => expect(maskSecrets(text)).toBe(text));

  test('JSON stays JSON', () => {
    const words = fc.constantFrom('password', 'token', '=', ':', ' ', '"', "'", '\\', '\n', 'abc1', ',', '://', '@');
    const text = fc.array(words, { maxLength: 8 }).map((parts) => parts.join(''));
    const value = fc.dictionary(text, fc.oneof(text, fc.integer(), fc.array(text)));
    fc.assert(
      fc.property(value, (json) => void JSON.parse(maskSecrets(JSON.stringify(json)))),
      { seed: 1, numRuns: 3000 },
    );
  });

  test('masks JSON text as it does the value that the text spells', () => {
    const word = fc.constantFrom('password', 'pin', 'otp', 'secrets', 'page_token', 'id', '', '{"cvv":1}', 'token=a');
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof({ maxDepth: 4 }, word, fc.integer(), fc.constant(null), fc.array(tie('value')), tie('object')),
      object: fc.dictionary(word, tie('value')),
    }));
    const agrees = fc.property(value, fc.nat(1), (inner, indent) => {
      const text = JSON.stringify([inner], null, indent);
      expect(JSON.parse(maskSecrets(text))).toEqual(maskJson(JSON.parse(text)));
    });
    fc.assert(agrees, { seed: 1, numRuns: 1000 });
  });

  test.each([1, 6, 7, 24, 40])('does not grow JSON text that is nested in strings %i deep', (levels) => {
    let text = 'password=hunter2';
    for (let i = 0; i < levels; i++) text = `["${text.replaceAll('\\', '\\u005c').replaceAll('"', '\\u0022')}"]`;
    const masked = maskSecrets(text);
    expect(masked.length).toBeLessThan(2 * text.length);
    expect(JSON.parse(masked)).toEqual([expect.not.stringContaining('hunter2')]);
  });

  test.each(['eyJ', 'sk-A', 'ghp_', 'Bearer 1', 'password is 1'])(
    'gets through one word of 12 MB after %s',
    (start) => {
      expect(maskSecrets(`${start}${'a'.repeat(12e6)} password=x1`).slice(-19)).toBe('password=[redacted]');
    },
  );

  test.each(['sk-', 'eyJ', 'token ', '://a:', 'password is ', 'Bearer '])('gets through a megabyte of %s', (part) => {
    expect(maskSecrets(`${part.repeat(1e6 / part.length)} password=x1`)).not.toContain('x1');
  });
});

test('maskJson masks by key and by shape, and keeps the rest', () => {
  const value = JSON.parse(
    `{"apiKey":"a","auth":{"Authorization":"b"},"credentials":{"user":"c","pin":[1]},"max_tokens":5,"pageToken":"p","orderId":4512,"__proto__":{"note":"${tokens[0]}"}}`,
  );
  expect(JSON.stringify(maskJson(value)).replaceAll('[redacted]', '*')).toBe(
    '{"apiKey":"*","auth":{"Authorization":"*"},"credentials":{"user":"*","pin":["*"]},"max_tokens":5,"pageToken":"p","orderId":4512,"__proto__":{"note":"*"}}',
  );
});
