import { canonical, isObject, type Json, type JsonObject } from '../json/json.ts';
import { HOLD_SCHEMAS, listOf, MAP_SCHEMAS, requiredKeys, typesOf } from '../schemas/keywords.ts';
import { registeredSchema } from '../schemas/schema.ts';
import type { Definition } from './definitions.ts';

const MAX_VARIANTS = 4;

/** These constrain nothing in an offered schema. `format` would in a registered one, and so refuse calls that pass today. */
const REMARKS = new Set([
  ...['description', 'title', 'default', 'example', 'examples', '$comment', 'deprecated', 'readOnly', 'writeOnly'],
  ...['format', 'discriminator', 'contentEncoding', 'contentMediaType', 'contentSchema'],
]);
const ADDRESSES = new Set(['$schema', '$id', 'id']);
/** Dropping one of these can make the rest stricter, so a bad one costs the tool its schema. */
const ESSENTIAL = new Set(['$ref', '$dynamicRef', '$recursiveRef', 'pattern']);

/** A schema that the policy can register, and that accepts whatever one of the definitions does; or why there is none. */
export function schemaFor(definitions: readonly Definition[]): JsonObject | string {
  if (definitions.length === 0) return 'no definition of it was seen';
  if (definitions.some(({ tooLarge }) => tooLarge)) return 'its schema is too large to keep';
  const cleaned = definitions.map(({ parameters = {} }) => constraintsOf(parameters));
  const variants = [...new Map(cleaned.map((schema) => [canonical(schema), schema])).values()];
  const joinable = (schema: JsonObject) => isObject(schema.properties) && !refers(schema);
  if (variants.length > 1 && (variants.length > MAX_VARIANTS || !variants.every(joinable))) {
    return `it has ${variants.length} different schemas`;
  }
  const schema = variants.length > 1 ? { anyOf: variants } : (variants[0] as JsonObject);
  if (Object.keys(schema).length === 0) return 'its own constrains nothing';
  try {
    return registeredSchema(schema).source;
  } catch (error) {
    return `its own cannot be checked in full (${(error as Error).message})`;
  }
}

/** What the gate enforces of an offered schema, in the strict spelling of a registered one. */
export function constraintsOf(root: JsonObject): JsonObject {
  const keepsAddresses = refers(root);
  const inner = (schema: Json): Json => (isObject(schema) ? clean(schema) : schema !== false);

  function clean(schema: JsonObject): JsonObject {
    const keywords = Object.keys(schema).sort((a, b) => Number(b === 'type') - Number(a === 'type'));
    const kept = keywords.flatMap((keyword): [string, Json][] => {
      const value = spell(keyword, schema);
      return value === undefined ? [] : [[keyword, value]];
    });
    const required = [...new Set(requiredKeys(schema))];
    return Object.fromEntries(required.length > 0 ? [...kept, ['required', required]] : kept);
  }

  function spell(keyword: string, schema: JsonObject): Json | undefined {
    const value = schema[keyword] as Json;
    if (REMARKS.has(keyword) || keyword === 'required' || keyword.startsWith('x-')) return undefined;
    if (ADDRESSES.has(keyword) && !keepsAddresses) return undefined;
    if (ESSENTIAL.has(keyword)) return typeof value === 'string' ? value : undefined;
    if (keyword === 'type') {
      // Arguments are an object, whatever the root says.
      const types = schema === root ? ['object'] : typesOf(schema);
      return types?.length === 1 ? types[0] : types;
    }
    if (MAP_SCHEMAS.has(keyword)) {
      const member = (one: Json) => (keyword === 'dependencies' && Array.isArray(one) ? one : inner(one));
      return isObject(value)
        ? Object.fromEntries(Object.entries(value).map(([k, one]) => [k, member(one)]))
        : undefined;
    }
    if (HOLD_SCHEMAS.has(keyword)) {
      const takesList = /Of$|^prefixItems$/.test(keyword) || (keyword === 'items' && Array.isArray(value));
      if (takesList) return listOf(value).length > 0 ? listOf(value).map(inner) : undefined;
      return isObject(value) || typeof value === 'boolean' ? inner(value) : undefined;
    }
    const bound = /^exclusive(Minimum|Maximum)$/.exec(keyword)?.[1]?.toLowerCase();
    const beside = bound && typeof schema[bound] === 'number' ? { [bound]: 0 } : {};
    return isStrict({ ...beside, [keyword]: value }) ? value : undefined;
  }

  return clean(root);
}

function refers(schema: JsonObject): boolean {
  return /"\$(ref|dynamicRef|recursiveRef)":/.test(JSON.stringify(schema));
}

function isStrict(schema: JsonObject): boolean {
  try {
    registeredSchema(schema);
    return true;
  } catch {
    return false;
  }
}
