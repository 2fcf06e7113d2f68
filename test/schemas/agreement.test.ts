import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { forOllama, withNotes } from '../../src/schemas/notes.ts';
import { offeredSchema } from '../../src/schemas/schema.ts';

const key = fc.constantFrom('a', 'b', 'c');
const small = fc.integer({ min: 0, max: 3 });
const few = (item, minLength = 0) => fc.array(item, { minLength, maxLength: 3 });
const scalar = fc.constantFrom(null, true, 0, 1, 2, 2.5, '', 'a', 'ab', '😀');
const values = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    scalar,
    few(tie('value')),
    fc.dictionary(key, tie('value'), { noNullPrototype: true }),
  ),
})).value;

/** Objects of up to three keywords. */
const mixOf = (keywords) =>
  few(fc.oneof(...Object.entries(keywords).map(([name, value]) => fc.tuple(fc.constant(name), value)))).map(
    Object.fromEntries,
  );
const each = (names, value) => Object.fromEntries(names.split(' ').map((name) => [name, value]));
const simple = {
  type: fc.subarray(['null', 'boolean', 'integer', 'number', 'string', 'array', 'object'], { minLength: 1 }),
  enum: fc.uniqueArray(scalar, { minLength: 1 }),
  const: values,
  pattern: fc.constantFrom('^a', 'b$', '^.$'),
  multipleOf: fc.constantFrom(0.5, 2),
  uniqueItems: fc.boolean(),
  required: fc.uniqueArray(key),
  dependentRequired: fc.dictionary(key, fc.uniqueArray(key)),
  ...each('minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength', small),
  ...each('minItems maxItems minProperties maxProperties', small),
};
const schemas = fc.letrec((tie) => ({
  schema: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(fc.boolean(), mixOf(simple), mixOf(simple)),
    mixOf({
      ...each('not if then else items additionalProperties propertyNames', tie('schema')),
      ...each('allOf anyOf oneOf prefixItems', few(tie('schema'), 1)),
      ...each('properties patternProperties dependentSchemas', fc.dictionary(key, tie('schema'))),
    }),
  ),
})).schema;

test('checks agree with Ajv on random schemas and values', () => {
  const ajv = new Ajv2020({ strict: false, validateSchema: false, allErrors: true });
  const agree = (schema, samples) => {
    const root = { properties: { value: { $ref: '#/$defs/it' } }, $defs: { it: schema } };
    const reference = ajv.compile(root);
    for (const value of samples) expect(offeredSchema(root).check({ value }) === undefined).toBe(reference({ value }));
  };
  fc.assert(fc.property(schemas, fc.array(values, { minLength: 20, maxLength: 20 }), agree), { seed: 1, numRuns: 500 });
});

test.each([
  [{ allOf: [{ properties: { a: {} } }], unevaluatedProperties: false }, { a: 1 }, { a: 1, b: 1 }],
  [{ anyOf: [{ properties: { a: { const: 1 } } }, true], unevaluatedProperties: false }, { a: 1 }, { a: 2 }],
  [{ allOf: [{ prefixItems: [true] }], unevaluatedItems: false }, [1], [1, 2]],
  [{ items: [{ type: 'string' }], additionalItems: false }, ['a'], ['a', 'b']],
  [{ contains: { const: 1 }, maxContains: 1 }, [1, 2], [1, 1]],
  [{ contains: { const: 1 } }, [2, 1], []],
  [{ dependencies: { a: ['b'] } }, { a: 1, b: 1 }, { a: 1 }],
])('%j tells %j from %j', (schema, good, bad) => {
  const { check } = offeredSchema({ properties: { value: schema } });
  expect([check({ value: good }), check({ value: bad })]).toEqual([undefined, expect.any(String)]);
});

test('no JSON in place of any keyword makes an offered schema throw', () => {
  const names = `${Object.keys(simple).join(' ')} $ref $id $schema $defs properties patternProperties items prefixItems
    allOf anyOf oneOf not if then contains unevaluatedItems unevaluatedProperties dependencies format description __proto__`;
  const junk = fc.letrec((tie) => ({
    schema: mixOf(each(names.replace(/\s+/g, ' '), tie('any'))),
    any: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(values, fc.constantFrom('#', '#/properties/a', 'object', '(', -1)),
      tie('schema'),
      few(tie('schema')),
      fc.dictionary(key, tie('any')),
    ),
  })).schema;
  const survives = (parameters, args) => {
    const before = JSON.stringify(parameters);
    offeredSchema(parameters).check(args);
    forOllama(withNotes({ type: 'function', function: { name: 't', parameters } }));
    expect(JSON.stringify(parameters)).toBe(before);
  };
  fc.assert(fc.property(junk, fc.dictionary(key, values), survives), { seed: 1, numRuns: 3000 });
});
