import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { choicesOf, listOf, mapOf, requiredKeys, typesOf } from '../schemas/keywords.ts';
import { referenceOf } from '../schemas/references.ts';
import { schemasAt } from '../schemas/walk.ts';
import { ANY, either, type Type } from './cel/term.ts';
import { type Kind, kindOf } from './cel/values.ts';

const KINDS: Record<string, Kind> = {
  boolean: 'bool',
  integer: 'number',
  number: 'number',
  string: 'string',
  array: 'list',
  object: 'map',
};

/** What a registered schema says of the value at `path`. Where alternatives differ, it errs towards knowing less. */
export function schemaType(schema: { source: JsonObject } | undefined, path: (string | number)[] = []): Type {
  const schemas = schema ? schemasAt(schema, path) : [];
  const kinds = new Set(schemas.flatMap(kindsOf));
  const kind = kinds.size === 1 ? [...kinds][0] : undefined;
  if (kind === 'list') {
    const tuple = schemas.some((one) => one.prefixItems || Array.isArray(one.items));
    return { kind, item: () => (tuple ? ANY : schemaType(schema, [...path, 0])) };
  }
  if (!schemas.some((one) => isObject(one.properties))) return { kind, choices: choicesIn(schemas) };
  const required = schemas.flatMap(requiredKeys);
  const names = [...new Set([...schemas.flatMap((one) => Object.keys(mapOf(one.properties))), ...required])];
  const open = schemas.some((one) => one.additionalProperties || one.unevaluatedProperties || one.patternProperties);
  return {
    kind,
    names: open ? undefined : names,
    field: (name) =>
      names.includes(name)
        ? { type: schemaType(schema, [...path, name]), optional: !required.includes(name) }
        : undefined,
  };
}

/** The kinds other than null that `schema` names, by its type or else by its choices. */
function kindsOf(schema: JsonObject): Kind[] {
  const kinds = typesOf(schema)?.flatMap((type) => KINDS[type] ?? []);
  return kinds ?? choicesOf(schema).flatMap((choice) => (choice === null ? [] : kindOf(choice)));
}

/** The values that `schemas` list, unless one of them may allow others than null. */
function choicesIn(schemas: JsonObject[]): Json[] | undefined {
  const isClosed = (one: JsonObject) =>
    choicesOf(one).length > 0 ||
    one.type === 'null' ||
    referenceOf(one) !== undefined ||
    ['allOf', 'anyOf', 'oneOf'].some((key) => key in one);
  const choices = schemas.flatMap(choicesOf);
  return choices.length > 0 && schemas.every(isClosed) ? choices : undefined;
}

/** Whether a schema caps some number or list among the arguments, and leaves no list uncapped. */
export function isBounded(schema: { source: JsonObject }): boolean {
  const caps = ['maximum', 'exclusiveMaximum', 'maxItems'];
  const names = schemasAt(schema, []).flatMap((one) => Object.keys(mapOf(one.properties)));
  const capped = (name: string) =>
    schemasAt(schema, [name]).some((one) => caps.some((cap) => cap in one) || listOf(one.enum).length > 0);
  return names.some(capped) && names.every((name) => capped(name) || schemaType(schema, [name]).kind !== 'list');
}

/** The type of `vars`, from each place that sets some. One that is set nowhere must be read through `has()`. */
export function varsType(definitions: readonly JsonObject[]): Type {
  return {
    kind: 'map',
    field(name) {
      const values = definitions.filter((vars) => Object.hasOwn(vars, name)).map((vars) => vars[name] as Json);
      const types = values.map((value) => (value === null ? ANY : { kind: kindOf(value) }));
      return { type: either(types), optional: values.length === 0 };
    },
  };
}
