import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { forOllama, withNotes } from '../../src/schemas/notes.ts';
import { registeredSchema } from '../../src/schemas/schema.ts';
import { type RealOllama, startOllama } from '../support/ollama.ts';
import { needs } from '../support/programs.ts';

const toolOf = (parameters) => ({ type: 'function', function: { name: 't', parameters } });
const of = (value, rest = {}) => ({ type: 'object', properties: { value }, ...rest });
const noted = (offered, registered) => withNotes(toolOf(offered), registered && registeredSchema(registered)).function;

describe('notes', () => {
  test.each([
    [{ description: 'Seats', minimum: 1, maximum: 8 }, 'Seats (Must be at least 1, at most 8.)'],
    [{ pattern: '^[A-F]$' }, 'Must be a match for ^[A-F]$.'],
    [{ const: 'on' }, 'Must be exactly "on".'],
    [{ format: 'date' }, 'Must be in date format.'],
    [{ oneOf: [{ const: 1 }, { const: 2 }] }, 'Must be of the form {"oneOf":[{"const":1},{"const":2}]}.'],
  ])('%j', (value, description) => {
    expect(noted(of(value)).parameters.properties.value.description).toBe(description);
  });

  test('reach nested properties and alternatives', () => {
    const { parameters } = noted(of(of({ anyOf: [{ maximum: 3 }, { type: 'null' }] })));
    expect(parameters.properties.value.properties.value.anyOf[0].description).toBe('Must be at most 3.');
  });

  test('spell out the target of a reference, also a recursive one or the root', () => {
    const $defs = { node: { properties: { kg: { type: 'number' }, next: { $ref: '#/$defs/node' } } } };
    const shape = '{"properties":{"kg":{"type":"number"},"next":{"$ref":"#/$defs/node"}}}';
    expect(noted(of({ $ref: '#/$defs/node' }, { $defs })).parameters.properties.value.description).toContain(shape);
    expect(noted({ $ref: '#/$defs/node', $defs }).description).toContain(shape);
  });

  test('add what only the registered schema demands, once', () => {
    const registered = of({ type: 'integer', minimum: 1, enum: [1, 2] }, { required: ['value'] });
    const { description, parameters } = noted(of({ type: 'number', minimum: 1 }), registered);
    expect(description).toBe('Required: value.');
    expect(parameters.properties.value.description).toBe('Must be at least 1, of type integer, one of [1,2].');
  });

  test('leave a tool alone when Ollama shows all of it', () => {
    const schema = of({ type: 'array', items: { maximum: 3 }, default: [] }, { additionalProperties: false });
    const tool = toolOf(schema);
    expect(withNotes(tool, registeredSchema(schema))).toBe(tool);
    expect(forOllama(tool)).toBe(tool);
  });

  test('stay small when references fan out', () => {
    const $defs = {};
    for (let i = 0; i < 30; i++) $defs[i] = { allOf: Array.from({ length: 30 }, () => ({ $ref: `#/$defs/${i + 1}` })) };
    const { parameters } = noted(of({ $ref: '#/$defs/0' }, { $defs }));
    expect(parameters.properties.value.description.length).toBeLessThanOrEqual(1000);
  });
});

describe.skipIf(!needs('ollama'))('on real Ollama', () => {
  let ollama: RealOllama;
  beforeAll(async () => {
    ollama = await startOllama({ plain: { rules: [], otherwise: ['Hello.'] } });
  });
  afterAll(() => ollama?.stop());
  const status = async (tool) => {
    const body = JSON.stringify({
      model: 'plain',
      messages: [{ role: 'user', content: 'Hi' }],
      tools: [tool],
      stream: false,
    });
    return (await fetch(`${ollama.url}/api/chat`, { method: 'POST', body })).status;
  };

  test.each([
    { type: ['object', 'null'] },
    { type: 'object', required: true },
    { type: 'object', properties: [] },
    of(true),
    of(false),
    of('string'),
    of({ type: 'string', required: true }),
    of({ type: 5 }),
    of({ enum: 'a' }),
    of({ description: ['a'] }),
    of({ anyOf: [true, { enum: {} }] }),
    of(of(true)),
  ])('%j is rejected as it is, and taken once rewritten', async (parameters) => {
    expect(await status(toolOf(parameters))).toBe(400);
    expect(await status(forOllama(toolOf(parameters)))).toBe(200);
  });
});

test('many references to one long schema do not outgrow a string', () => {
  const $defs = { long: { description: 'x'.repeat(1_000_000) } };
  const oneOf = Array.from({ length: 900 }, () => ({ $ref: '#/$defs/long' }));
  const { parameters } = withNotes({
    function: { name: 't', parameters: { $defs, properties: { a: { oneOf } } } },
  }).function;
  expect(parameters.properties.a.description).toHaveLength(1000);
});
