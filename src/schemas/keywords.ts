import { isObject, type Json, type JsonObject } from '../json/json.ts';

/** Keywords whose value is a schema or a list of schemas. */
export const HOLD_SCHEMAS = new Set([
  ...['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else'],
  ...['items', 'prefixItems', 'additionalItems', 'unevaluatedItems', 'contains'],
  ...['additionalProperties', 'unevaluatedProperties', 'propertyNames', 'contentSchema'],
]);

/** Keywords whose value maps names to schemas. */
export const MAP_SCHEMAS = new Set([
  'properties',
  'patternProperties',
  'dependentSchemas',
  'dependencies',
  '$defs',
  'definitions',
]);

export type TypeName = 'null' | 'boolean' | 'integer' | 'number' | 'string' | 'array' | 'object';

/** Each type, then what schemas generated from Python or by hand call it. */
const SPELLINGS: [TypeName, ...string[]][] = [
  ['null', 'none'],
  ['boolean', 'bool'],
  ['integer', 'int'],
  ['number', 'float', 'double'],
  ['string', 'str'],
  ['array', 'list', 'tuple'],
  ['object', 'dict'],
];
const TYPES = new Map(SPELLINGS.flatMap((names) => names.map((name) => [name, names[0]] as const)));

export function typeNamed(name: Json): TypeName | undefined {
  if (name === null) return 'null';
  return typeof name === 'string' ? (TYPES.get(name) ?? TYPES.get(name.toLowerCase())) : undefined;
}

/** The types that `schema` names, or undefined if it names none or one that is unknown. */
export function typesOf(schema: JsonObject): TypeName[] | undefined {
  if (schema.type === undefined || schema.type === null) return undefined;
  const types = (Array.isArray(schema.type) ? schema.type : [schema.type]).map(typeNamed);
  return types.length > 0 && types.every((type) => type !== undefined) ? types : undefined;
}

export function hasType(value: Json, type: TypeName): boolean {
  if (type === 'null') return value === null;
  if (type === 'integer') return Number.isInteger(value);
  if (type === 'array') return Array.isArray(value);
  return type === 'object' ? isObject(value) : typeof value === type;
}

const NO_ITEMS: readonly Json[] = [];
const NO_MEMBERS: Readonly<JsonObject> = {};

/** A keyword's value as a list. One of another shape says nothing. */
export function listOf(value: Json | undefined): readonly Json[] {
  return Array.isArray(value) ? value : NO_ITEMS;
}

/** A keyword's value as a map. One of another shape says nothing. */
export function mapOf(value: Json | undefined): Readonly<JsonObject> {
  return isObject(value) ? value : NO_MEMBERS;
}

/** The values that `const` or `enum` lists. */
export function choicesOf(schema: JsonObject): readonly Json[] {
  return schema.const === undefined ? listOf(schema.enum) : [schema.const];
}

/** The schemas of the first items, and of all later ones, in the spelling of any draft. */
export function itemSchemas(schema: JsonObject): { first: readonly Json[]; rest: Json | undefined } {
  return Array.isArray(schema.items)
    ? { first: schema.items, rest: schema.additionalItems }
    : { first: listOf(schema.prefixItems), rest: schema.items };
}

/** The required keys, with those that say `required: true` themselves as draft-03 had it. */
export function requiredKeys(schema: JsonObject): string[] {
  const keys = listOf(schema.required).filter((key) => typeof key === 'string');
  const properties = mapOf(schema.properties);
  for (const key in properties) if (mapOf(properties[key]).required === true) keys.push(key);
  return keys;
}

/** Each schema directly inside `schema`, with the path that leads to it. */
export function* subschemas(schema: JsonObject): Generator<[path: string, subschema: Json]> {
  for (const keyword in schema) {
    const value = schema[keyword] as Json;
    if (MAP_SCHEMAS.has(keyword)) {
      for (const [name, member] of Object.entries(mapOf(value))) {
        if (keyword !== 'dependencies' || !Array.isArray(member)) yield [`${keyword}.${name}`, member];
      }
    } else if (HOLD_SCHEMAS.has(keyword)) {
      if (!Array.isArray(value)) yield [keyword, value];
      else for (const [index, item] of value.entries()) yield [`${keyword}[${index}]`, item];
    }
  }
}
