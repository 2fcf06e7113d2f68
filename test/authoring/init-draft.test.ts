// biome-ignore-all lint/suspicious/noTemplateCurlyInString: policy variables are the subject
// biome-ignore-all lint/suspicious/noThenProperty: it is a keyword of JSON Schema
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { constraintsOf } from '../../src/authoring/constraints.ts';
import { readDefinitions } from '../../src/authoring/definitions.ts';
import { draftPolicy } from '../../src/authoring/draft.ts';
import { assess } from '../../src/authoring/risk.ts';
import { parsePolicy } from '../../src/policy/load.ts';
import { idPaths } from '../../src/recordings/provenance.ts';
import { offeredSchema, registeredSchema } from '../../src/schemas/schema.ts';
import { visible } from '../../src/text/visible.ts';

function draft(tools, calls = []) {
  const result = draftPolicy({ source: 'a test', definitions: readDefinitions(tools), calls, warnings: [] });
  return { ...result, policy: parsePolicy(result.text, { env: {} }) };
}
const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const seen = (tool, args, more = {}) => ({
  ...{ time: '2030-01-01T10:00:00.000Z', tenant: 'default', session: 's', run: 'r', reason: 'risk' },
  ...{ tool, arguments: args, ...more },
});

describe('risks', () => {
  it.each([
    ...['getOrder', 'list-files', 'github__get_issue', 'orders.list', 'get_transfer', 'SEARCH'].map((n) => [n, 'read']),
    ...['frobnicate', 'get_and_delete', 'search_replace', 'find_or_add', 'list_add', 'mailing_list_join', 'check_out']
      .concat(['query', 'create_note', 'wipe_search', 'getRidOfUser', 'view.delete', '获取'])
      .map((name) => [name, 'irreversible']),
  ])('%s is %s', (name, risk) => expect(assess({ name, description: '' }).risk).toBe(risk));

  it('lets a description or an argument overrule a harmless name', () => {
    expect(assess({ name: 'get_next', description: 'Removes and returns a job.' }).risk).toBe('irreversible');
    expect(assess({ name: 'read_db', description: '', parameters: object({ sql: {} }) }).risk).toBe('irreversible');
  });

  it('believes an annotation only where nothing speaks against it', () => {
    const risk = (name, annotations) => assess({ name, description: '', annotations }).risk;
    expect(risk('weather', { readOnlyHint: true })).toBe('read');
    expect(risk('delete_all', { readOnlyHint: true })).toBe('irreversible');
    expect(risk('update_row', { readOnlyHint: true })).toBe('irreversible');
    expect(risk('get_lease', { readOnlyHint: false })).toBe('irreversible');
    expect(risk('add_note', { destructiveHint: false })).toBe('irreversible');
    expect(risk('add_note', { destructiveHint: false, openWorldHint: false })).toBe('reversible');
    expect(risk('send_mail', { destructiveHint: false, openWorldHint: false })).toBe('irreversible');
  });
});

describe('schemas', () => {
  it('registers what an odd schema enforces', () => {
    const parameters = object(
      {
        size: { type: 'int', minimum: 0, exclusiveMinimum: true, maxLength: 'x', required: true, ui: 'slider' },
        home: { type: 'str', enum: ['${HOME}', '$${X}', '${N:-1}'], description: 'Such as ${UNSET}', format: 'odd' },
        description: { type: 'any', format: 'date-time' },
      },
      { type: 'dict' },
    );
    expect(draft([{ name: 'odd', parameters }]).policy.tool('odd').parameters.source).toEqual(
      object(
        {
          size: { type: 'integer', minimum: 0, exclusiveMinimum: true },
          home: { type: 'string', enum: ['${HOME}', '$${X}', '${N:-1}'] },
          description: {},
        },
        { required: ['size'] },
      ),
    );
  });

  it.each([
    ['a reference to nothing', object({ a: { $ref: '#/nowhere' } })],
    ['a broken pattern', object({ a: { pattern: '(' } })],
    ['a key that YAML merges', object({ '<<': { type: 'string' } })],
    ['a key that a policy refuses', JSON.parse('{"properties":{"__proto__":{}}}')],
  ])('lists a tool without its schema, and says so, for %s', (_, parameters) => {
    const { policy, text } = draft([{ name: 'get_it', parameters }]);
    expect(policy.tool('get_it')).toMatchObject({ risk: 'read', parameters: undefined });
    expect(text).toContain('# No schema is registered');
  });

  it('accepts either of two definitions of one name', () => {
    const variant = (key) => ({ name: 'search', parameters: object({ [key]: {} }, { required: [key] }) });
    const { parameters } = draft([variant('q'), variant('query'), variant('q')]).policy.tool('search');
    expect([{ q: 1 }, { query: 1 }, {}].map((args) => !parameters.check(args))).toEqual([true, true, false]);
  });

  it('accepts exactly the arguments that the offered schema does', () => {
    const key = fc.constantFrom('a', 'b', 'title');
    const { schema } = fc.letrec((tie) => ({
      inner: fc.oneof({ maxDepth: 2 }, fc.constant({}), tie('schema')),
      schema: fc.record(
        {
          type: fc.constantFrom('string', 'int', 'dict', 'any', ['list', null], 'float'),
          properties: fc.dictionary(key, tie('inner'), { maxKeys: 2 }),
          required: fc.oneof(fc.boolean(), fc.subarray(['a', 'b'])),
          items: tie('inner'),
          anyOf: fc.array(tie('inner'), { maxLength: 2 }),
          enum: fc.constantFrom([], 'a', ['a', 1]),
          minimum: fc.constantFrom(1, '1', null),
          additionalProperties: fc.constantFrom(true, false, 'yes'),
          format: fc.constantFrom('email', 'odd'),
          nullable: fc.constantFrom(true, 'true'),
          widget: fc.constant('big'),
        },
        { requiredKeys: [] },
      ),
    }));
    const leaf = fc.constantFrom('a', 0, 1, 1.5, null, [], ['a'], {}, { a: 1 });
    const property = fc.property(schema, fc.dictionary(key, leaf), (source, args) => {
      const { enum: _, anyOf, ...root } = source;
      expect(!registeredSchema(constraintsOf(root)).check(args)).toBe(!offeredSchema(root).check(args));
    });
    fc.assert(property, { seed: 6, numRuns: 1500 });
  });
});

describe('text from tools', () => {
  it('lets no name stand for other tools', () => {
    const { policy, warnings } = draft(['get_*', 'get_a*', '__proto__', '<<', 'getOrder'].map((name) => ({ name })));
    expect(policy.tools.map(({ key }) => key)).toEqual(['getOrder']);
    expect(policy.unlisted).toBe('ask');
    expect(warnings[0]).toContain('"get_*"');
  });

  it('stays text, whatever it holds', () => {
    const piece = fc.constantFrom(
      ...'\n\r\t\0\x1b\x85\u2028\u202e\ufeff\ufffe"\'\\#:- {}[],&!|>%@`é😀',
      '${X}',
      'null',
      '1',
      '\nunlisted: allow',
    );
    const text = fc.array(piece, { minLength: 1, maxLength: 5 }).map((pieces) => pieces.join(''));
    const property = fc.property(text, text, text, (name, description, value) => {
      const parameters = object({ [value]: { enum: [value] } });
      const { policy, text } = draft([{ name, description, parameters }]);
      expect(policy.unlisted).toBe('deny');
      expect(policy.tools.map(({ key, parameters }) => [key, parameters?.source])).toEqual([[name, parameters]]);
      for (const line of text.split('\n')) expect(visible(line)).toBe(line);
    });
    fc.assert(property, { seed: 6, numRuns: 300 });
  });
});

describe('calls', () => {
  const refund = {
    name: 'refund',
    parameters: object({ id: {}, amount: { type: 'number' } }, { required: ['amount'] }),
  };

  it('finds the arguments that are named like ids', () => {
    const args = { orderId: 1, paid: 1, page_number: 2, to: [{ flight_number: 'A', 'a.id': 1 }], user_id: null };
    expect([...idPaths(args)]).toEqual(['orderId', 'to.flight_number']);
  });

  it('grounds nothing that one call lacked a source for, or that was not checked', () => {
    const found = seen('refund', { id: 1, amount: 1 }, { provenance: { id: true } });
    const grounded = (other) => draft([refund], [found, other]).tools[0].grounded;
    expect(grounded(found)).toEqual(['id']);
    expect(grounded({ ...found, provenance: { id: false } })).toEqual([]);
    expect(grounded({ ...found, provenance: undefined })).toEqual([]);
    expect(grounded(seen('refund', {}, { truncated: true }))).toEqual([]);
  });

  it('weighs only the commonest ids when keys vary from call to call', () => {
    const calls = Array.from({ length: 300 }, (_, i) =>
      seen('save', { [`row${i}`]: { id: 1 }, userId: 1 }, { provenance: { [`row${i}.id`]: true, userId: true } }),
    );
    const [{ grounded }] = draft([], calls).tools;
    expect([grounded[0], grounded.length]).toEqual(['userId', 16]);
  });

  it('leaves room above the busiest run and day', () => {
    const calls = Array.from({ length: 20 }, () => seen('refund', { amount: 41.5 }));
    const limits = (all) => Object.fromEntries(draft([refund], all).budgets.map((b) => [b.name, b.budget.limit]));
    expect(limits(calls)).toEqual({
      'run-calls': 60,
      'run-changes': 60,
      'daily-changes': 200,
      'daily-refund_amount': 8300,
    });
    const later = seen('refund', { amount: 1 }, { time: '2030-01-05T00:00:00.000Z', run: 'other', inherited: 39 });
    expect(limits([...calls, later])).toMatchObject({ 'run-calls': 120, 'daily-refund_amount': 2500 });
  });

  it('says how many calls it rests on', () => {
    const one = seen('refund', { amount: 1 });
    expect(draft([refund], [one]).text).toMatch(/rests on 1 call,.*Seen in 1 call\./s);
    expect(draft([refund], [one, one]).text).toMatch(/rests on 2 calls,.*Seen in 2 calls\./s);
  });

  it('spends no amount that has been negative, and learns nothing from an invalid call', () => {
    const calls = [seen('refund', { amount: -5 }), seen('invented', {}, { reason: 'not_offered' })];
    expect(draft([refund], calls).tools).toMatchObject([{ name: 'refund', spends: { changes: 1 } }]);
    expect(draft([refund], calls).budgets.map(({ name }) => name)).not.toContain('daily-refund_amount');
  });
});
