import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { offeredSchema, registeredSchema } from '../../src/schemas/schema.ts';
import { schemasAt } from '../../src/schemas/walk.ts';

const of = (value, rest = {}) => ({ type: 'object', properties: { value }, ...rest });
const check = (schema, value) => offeredSchema(of(schema)).check({ value });
const fits = (schema, args) => offeredSchema(schema).check(args) === undefined;

describe('a refusal spells out the rule', () => {
  const pet = (kind, rest) => ({ type: 'object', properties: { kind: { const: kind }, ...rest } });
  test.each([
    [{ type: 'integer' }, 'ABC-12', '"value" must be an integer, not "ABC-12".'],
    [{ maximum: 10 }, 11, 'must be at most 10, not 11.'],
    [{ minimum: 0, exclusiveMinimum: true }, 0, 'must be greater than 0, not 0.'],
    [{ minLength: 2 }, '😀', 'must be at least 2 characters long, not 1.'],
    [{ pattern: '^[A-F]\\d$' }, 'Z9', 'must match the pattern ^[A-F]\\d$, not "Z9".'],
    [{ type: 'string', enum: ['a', 'b'] }, 1, 'must be "a" or "b", not 1.'],
    [{ anyOf: [{ type: 'string' }, { type: 'null' }] }, 1, 'must be a string or null, not 1.'],
    [{ anyOf: [{ type: 'integer', minimum: 1 }, { type: 'null' }] }, 0, 'must be at least 1, not 0.'],
    [{ items: { required: ['id'] } }, [{ id: 1 }, {}], '"value[1].id" is required but missing.'],
    [
      { oneOf: [pet('cat', { lives: { maximum: 9 } }), pet('dog', {})] },
      { kind: 'cat', lives: 10 },
      '"value.lives" must be at most 9',
    ],
    [{ anyOf: [{ required: ['id'] }, { required: ['mail'] }] }, {}, '("id" is required but missing) or ("mail" is'],
    [{ dependentRequired: { to: ['from'] } }, { to: 1 }, '"value.from" is required when "to" is given.'],
  ])('%j and %j', (schema, value, words) => {
    expect(check(schema, value)).toContain(words);
  });

  test('and stays short however much is wrong', () => {
    const choices = Array.from({ length: 5000 }, (_, i) => `choice ${i}`);
    const words = check({ items: { enum: choices } }, Array(1000).fill('x'.repeat(10_000)));
    expect(words.length).toBeLessThan(4000);
    expect(words).toMatch(/or \d+ more/);
  });
});

describe('undeclared arguments', () => {
  const a = { properties: { a: {} } };
  test.each([
    ['plain', a, false],
    ['no arguments at all', { properties: {} }, false],
    ['behind a root reference', { $ref: '#/$defs/a', $defs: { a } }, false],
    ['in none of the alternatives', { anyOf: [a, { properties: { c: {} } }] }, false],
    ['declared by a part', { allOf: [a, { properties: { b: {} } }] }, true],
    ['declared by a pattern', { ...a, patternProperties: { '^b': {} } }, true],
    ['allowed', { ...a, additionalProperties: true }, true],
    ['allowed with another type', { ...a, additionalProperties: { type: 'string' } }, false],
    ['no properties', { type: 'object' }, true],
    ['no schema', undefined, true],
  ])('%s', (_, schema, expected) => {
    expect(fits(schema, { b: 1 })).toBe(expected);
  });

  test('are allowed in nested objects', () => {
    expect(check(a, { b: 1 })).toBeUndefined();
  });

  test.each(['Task', 'taſk', 'tas\u212a'])('%s could pass for "task", at any depth', (key) => {
    const open = { properties: { task: { maximum: 5 } }, additionalProperties: true };
    expect(offeredSchema(open).check({ task: 1, [key]: 99 })).toContain('must be spelt "task"');
    expect(check({ items: open }, [{ [key]: 99 }])).toContain('must be spelt "task"');
  });

  test('inherited names are neither declared nor present', () => {
    expect(fits(a, JSON.parse('{"__proto__": 1}'))).toBe(false);
    expect(fits(a, { constructor: 1 })).toBe(false);
    expect(fits({ required: ['toString'] }, {})).toBe(false);
  });
});

describe('an odd keyword neither blocks a right call nor switches off the rest', () => {
  test.each([
    { type: 'whatever' },
    { type: '' },
    { type: 'STRING' },
    { enum: null },
    { enum: [] },
    { required: true },
    { maxLength: '1' },
    { pattern: '(' },
    { pattern: '^\\h+$' },
    { format: 'uri' },
    { anyOf: {} },
    { not: 'x' },
    { $ref: 'https://example.com/remote.json' },
    { $ref: '#/%zz' },
    { $ref: '#/properties/value' },
    { not: { $ref: '#/missing' } },
    { oneOf: [{ format: 'ipv4' }, { format: 'hostname' }] },
    { $schema: 'https://example.com/draft', $id: 7, 'x-widget': 'box' },
  ])('%j', (odd) => {
    expect(check({ ...odd, minLength: 2 }, 'ab')).toBeUndefined();
    expect(check({ ...odd, minLength: 2 }, 'a')).toContain('at least 2');
  });
});

describe('patterns', () => {
  test.each([
    ['^(?P<a>[A-F])\\d\\Z', 'C7', 'C77'],
    ['(?i)^abc$', 'ABC', 'abd'],
    ['^\\d{,2}$', '12', '123'],
    ['^\\p{L}+$', 'Zoë', 'Z0'],
    ['^[\\u4e00-\\u9fff]+$', '漢字', 'ab'],
    ['^(?!admin)[\\w\\-\\@]+$', 'a@b', 'admin'],
    ['(?i)\\A(?=.*\\d)[a-z\\d]+\\Z', 'A1', 'AB'],
    ['^(?P<q>a|b)(?P=q)$', 'aa', 'ab'],
    ['^(.)\\1$', 'xx', 'xy'],
    ['^.{1,5000}$', 'x'.repeat(5000), 'x'.repeat(5001)],
    ['^(a+)+$', 'a'.repeat(5000), `${'a'.repeat(5000)}!`],
  ])('%s', (pattern, good, bad) => {
    expect(check({ pattern }, good)).toBeUndefined();
    expect(check({ pattern }, bad)).toContain('must match the pattern');
  });

  test('one that backtracks without end refuses the call, and still serves the next', () => {
    const schema = { pattern: '^(?=a)(a+)+$' };
    expect(check(schema, `${'a'.repeat(60)}!`)).toContain('could not be checked');
    expect(check(schema, 'aaa')).toBeUndefined();
  });
});

describe('numbers', () => {
  test('multiples are exact in decimals', () => {
    for (const value of [19.99, 0.07, 1e21, -4.35]) expect(check({ multipleOf: 0.01 }, value)).toBeUndefined();
    expect(check({ multipleOf: 0.01 }, 19.995)).toContain('a multiple of 0.01');
  });

  test('an integer that may have been rounded is refused', () => {
    const rounded = JSON.parse('4611686018427388011');
    expect(check({ type: 'integer' }, rounded)).toContain('too many digits');
    expect(check({ type: ['integer', 'string'] }, rounded)).toContain('send it as a string');
    expect(check({ type: 'integer' }, Number.MAX_SAFE_INTEGER)).toBeUndefined();
    expect(check({ type: 'integer' }, 25e18)).toBeUndefined();
    expect(check({ type: 'number' }, rounded)).toBeUndefined();
  });
});

describe('references', () => {
  test('schemas with one $id stay apart', () => {
    const named = (type) => of({ $ref: 'urn:x:tool#/$defs/v' }, { $id: 'urn:x:tool', $defs: { v: { type } } });
    expect([named('string'), named('integer')].map((schema) => fits(schema, { value: 1 }))).toEqual([false, true]);
  });

  test('anchors, escapes and draft-04 ids resolve', () => {
    const integer = { type: 'integer' };
    for (const schema of [
      of({ $ref: '#n' }, { $defs: { x: { $anchor: 'n', ...integer } } }),
      of({ $ref: '#/$defs/a~1b%20c' }, { $defs: { 'a/b c': integer } }),
      of(
        { $ref: '#n' },
        { $schema: 'http://json-schema.org/draft-04/schema#', definitions: { x: { id: '#n', ...integer } } },
      ),
    ]) {
      expect([1, 'x'].map((value) => fits(schema, { value }))).toEqual([true, false]);
    }
  });

  test.each(['allOf', 'anyOf'])('2^60 ways through %s are checked as one', (keyword) => {
    const $defs = { d60: { type: 'integer' } };
    for (let i = 0; i < 60; i++) $defs[`d${i}`] = { [keyword]: [1, 2].map(() => ({ $ref: `#/$defs/d${i + 1}` })) };
    const schema = offeredSchema(of({ $ref: '#/$defs/d0' }, { $defs }));
    expect(schema.check({ value: 1 })).toBeUndefined();
    expect(schema.check({ value: 'x' })).toContain('must be an integer');
    expect(schemasAt(schema, ['value'])).toContain($defs.d60);
  });

  test('a chain too long for the stack refuses the call', () => {
    const $defs = Object.fromEntries(Array.from({ length: 20_000 }, (_, i) => [i, { $ref: `#/$defs/${i + 1}` }]));
    expect(offeredSchema(of({ $ref: '#/$defs/0' }, { $defs })).check({ value: 1 })).toContain('nests too deeply');
  });

  test('schemasAt follows items and alternatives', () => {
    const id = { enum: ['a'] };
    const $defs = { row: { properties: { id } } };
    const schema = offeredSchema(of({ anyOf: [{ type: 'null' }, { items: { $ref: '#/$defs/row' } }] }, { $defs }));
    expect(schemasAt(schema, ['value', 3, 'id'])).toEqual([id]);
    expect(schemasAt(schema, ['value', 3, 'constructor'])).toEqual([]);
  });
});

test('uniqueItems finds the one repeat among 10,000 objects', () => {
  const rows = Array.from({ length: 10_000 }, (_, id) => ({ id, tag: 'x' }));
  expect(check({ uniqueItems: true }, rows)).toBeUndefined();
  expect(check({ uniqueItems: true }, [...rows, { tag: 'x', id: 7 }])).toContain('twice');
});

test('a check is given up after few steps, if each is slow', () => {
  let milliseconds = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => milliseconds);
  vi.spyOn(process, 'cpuUsage').mockImplementation(() => ({ user: milliseconds * 1000, system: 0 }));
  onTestFinished(() => vi.restoreAllMocks());
  const slow = {
    get minimum() {
      milliseconds += 10;
      return 0;
    },
  };
  expect(check({ items: slow }, Array(1000).fill(1))).toContain('could not be checked');
  expect(milliseconds).toBeLessThan(1000);
});

describe('a registered schema', () => {
  test('shows a time with the zone that it lacks', () => {
    const schema = registeredSchema(of({ format: 'date-time' }));
    expect(schema.check({ value: '2025-03-12T10:00:00' })).toContain('as in 2030-01-31T09:00:00Z');
  });

  test.each([
    [of({ maximun: 3 }), 'properties.value: unknown keyword "maximun"; did you mean "maximum"?'],
    [of({ type: 'int' }), '"type" must be string, number'],
    [of({ pattern: '(' }), 'the pattern "(" is not a regular expression'],
    [of({ format: 'e-mail' }), 'unknown format "e-mail"'],
    [of({ required: true }), '"required" must be a list of names'],
    [of({ maximum: '3' }), '"maximum" must be a number'],
    [of({ exclusiveMinimum: true }), 'stand beside "minimum"'],
    [of({ $ref: '#/$defs/gone' }), 'points to nothing'],
    [of('string'), 'properties.value: expected a schema'],
    [{ type: 'array' }, '"type" must be object'],
  ])('%j does not load', (schema, cause) => {
    expect(() => registeredSchema(schema)).toThrow(cause);
  });

  test.each([
    ['email', 'kim@example.com', 'kim'],
    ['date', '2024-02-29', '2023-02-29'],
    ['int32', 5, 2 ** 40],
  ])('holds values to the format %s', (format, good, bad) => {
    const schema = registeredSchema(of({ format }));
    expect(schema.check({ value: good })).toBeUndefined();
    expect(schema.check({ value: bad })).toContain(`must have the format ${format}`);
  });
});
