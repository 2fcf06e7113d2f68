import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { repairArguments } from '../../src/repair/arguments.ts';
import { offeredName } from '../../src/repair/names.ts';
import { offeredSchema, registeredSchema } from '../../src/schemas/schema.ts';

const [string, integer, number, boolean] = ['string', 'integer', 'number', 'boolean'].map((type) => ({ type }));
const schemaOf = (properties, required = []) => offeredSchema({ type: 'object', properties, required });
const repair = (schema, args) => repairArguments({ name: 'act', arguments: args }, [schema]);
const untouched = (args) => ({ call: { name: 'act', arguments: args }, repairs: [] });

describe('a value', () => {
  test.each([
    [integer, ' -12 ', -12, 'string_value'],
    [integer, '12.0', 12, 'string_value'],
    [number, '19.90', 19.9, 'string_value'],
    [boolean, 'False', false, 'string_value'],
    [{ type: ['integer', 'null'] }, 'null', null, 'string_value'],
    [{ type: 'array', items: string }, "['a', 'b']", ['a', 'b'], 'string_value'],
    [{ type: 'array', items: integer }, '["1", 2]', [1, 2], 'string_value'],
    [
      { anyOf: [{ type: 'null' }, { type: 'object', properties: { n: integer } }] },
      { n: '1' },
      { n: 1 },
      'string_value',
    ],
    [{ additionalProperties: number }, { a: '1.5' }, { a: 1.5 }, 'string_value'],
    [{ enum: ['celsius', 'kelvin'] }, 'Celsius', 'celsius', 'enum_value'],
    [{ enum: ['True', 'False'] }, true, 'True', 'enum_value'],
    [{ enum: ['1', '2'] }, 2, '2', 'enum_value'],
    [string, { type: 'string', value: 'Oslo' }, 'Oslo', 'wrapped'],
  ])('for %j, %j becomes %j', (value, sent, meant, kind) => {
    const expected = { call: { name: 'act', arguments: { value: meant } }, repairs: [kind] };
    expect(repair(schemaOf({ value }, ['value']), { value: sent })).toEqual(expected);
  });

  test.each([
    ...['007', '1,000', '12 kg', '0x10', '12.5', '', '9007199254740993', true, null].map((sent) => [integer, sent]),
    ...['1e999', '1e-999', 'NaN', '0.1234567890123456789', '$5'].map((sent) => [number, sent]),
    ...['yes', '1', 0].map((sent) => [boolean, sent]),
    ...['a, b', '["a", "b', '["a"] and more'].map((sent) => [{ type: 'array' }, sent]),
    [string, 1.1],
    [{ type: 'integer', maximum: 5 }, '6'],
    [{ type: 'object' }, '{"a": 1, "a": 2}'],
    [{ enum: ['mW'] }, 'MW'],
    [{ enum: ['Main', 'main'] }, 'MAIN'],
    [number, { type: 'number', value: 5, unit: 'kg' }],
  ])('for %j, %j is left for the gate to refuse', (value, sent) => {
    expect(repair(schemaOf({ value }, ['value']), { value: sent })).toEqual(untouched({ value: sent }));
  });

  test('follows the registered schema where the offered one is silent', () => {
    const schemas = [schemaOf({ n: {} }), registeredSchema({ properties: { n: integer } })];
    expect(repairArguments({ name: 'act', arguments: { n: '3' } }, schemas).call.arguments).toEqual({ n: 3 });
  });
});

describe('a blank', () => {
  const properties = { table: string, where: { ...string, minLength: 1 }, id: integer, limit: integer, force: boolean };

  test('is left out when something else names the target', () => {
    const args = { table: 'users', limit: '', force: null };
    for (const required of [['table'], []]) {
      expect(repair(schemaOf(properties, required), args).call.arguments).toEqual({ table: 'users' });
    }
  });

  test.each([
    [{ id: null }, []],
    [{ id: '', force: true }, []],
    [{ id: null, limit: 5 }, []],
    [{ table: 'users', where: '' }, ['table']],
    [{ table: null, limit: 5 }, ['table']],
  ])('in %j is kept, since the call would widen', (args, required) => {
    expect(repair(schemaOf(properties, required), args)).toEqual(untouched(args));
  });
});

describe('arguments', () => {
  const schema = schemaOf({ max_rows: integer }, ['max_rows']);

  test.each([
    { arguments: { max_rows: 3 } },
    { parameters: '{"max_rows": "3"}' },
    { act: { max_rows: 3 } },
    { type: 'function', function: { name: 'functions.act', arguments: { max_rows: 3 } } },
    { type: 'object', required: ['max_rows'], properties: { max_rows: 3 } },
    { Max_Rows: 3 },
    { maxRows: 3 },
  ])('%j have one reading', (args) => {
    expect(repair(schema, args).call.arguments).toEqual({ max_rows: 3 });
  });

  test.each([
    { name: 'other', arguments: { max_rows: 3 } },
    { arguments: { max_rows: 3 }, dry_run: true },
    { arguments: { max_rows: 3 }, max_rows: 4 },
    { max_rows: 3, Max_Rows: 4 },
    { maxRows: 3, MAX_ROWS: 4 },
    { max_rows: '3', dry_run: null },
    { max_row: 3 },
    JSON.parse('{"__proto__": {"max_rows": 3}}'),
  ])('%j do not', (args) => {
    expect(repair(schema, args)).toEqual(untouched(args));
  });

  test('come back valid or as they were, and valid ones always as they were', () => {
    const mixed = schemaOf({ a: integer, b: { type: 'array', items: boolean }, c: string }, ['a']);
    const value = fc.oneof(fc.constantFrom(1, '1', '', null, '[true]', ['true'], { a: '2' }), fc.jsonValue());
    const holds = (args) => {
      const before = JSON.stringify(args);
      const { call, repairs } = repair(mixed, args);
      expect(JSON.stringify(args)).toBe(before);
      if (repairs.length === 0) expect(call.arguments).toBe(args);
      else expect([mixed.check(args), mixed.check(call.arguments)]).toEqual([expect.any(String), undefined]);
    };
    const keys = fc.constantFrom('a', 'b', 'c', 'A', 'args');
    fc.assert(fc.property(fc.dictionary(keys, value), holds), { seed: 1, numRuns: 2000 });
  });
});

test.each([
  ['functions.get_tide:0', 'get_tide'],
  ['default_api:get_tide', 'get_tide'],
  [' get_tide<|channel|>json', 'get_tide'],
  ['getTide', 'get_tide'],
  ['math_gcd', 'math.gcd'],
  ['tools.list', 'tools.list'],
  ['gcd', undefined],
  ['get_tides', undefined],
  ['admin.get_tide', undefined],
  ['re_sign', undefined],
  ['LIST', undefined],
])('the name %j means %j', (name, meant) => {
  expect(offeredName(name, ['get_tide', 'math.gcd', 'tools.list', 'list', 'List', 'resign'])).toBe(meant);
});
