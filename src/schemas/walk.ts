import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { Effort, TooCostly } from './effort.ts';
import { itemSchemas, listOf, mapOf } from './keywords.ts';
import { matcherFor } from './pattern.ts';
import type { Path } from './problem.ts';
import { referenceOf, referencesOf } from './references.ts';

/**
 * The subschemas that may describe the value at `path`, through references, alternatives and conditions.
 * Empty where the schema says nothing of that value.
 */
export function schemasAt(schema: { readonly source: JsonObject }, path: Path): JsonObject[] {
  const effort = new Effort();
  try {
    let schemas = expand(schema.source, [schema.source]);
    for (const step of path) schemas = stepInto(schema.source, schemas, step, effort);
    return schemas;
  } catch (error) {
    if (error instanceof TooCostly) return [];
    throw error;
  }
}

/** From the expanded schemas of an object or an array to those of one member. */
export function stepInto(root: JsonObject, schemas: JsonObject[], step: string | number, effort: Effort): JsonObject[] {
  const expanded = expand(root, innerSchemas(schemas, step, effort));
  effort.spend(schemas.length + expanded.length);
  return expanded;
}

/** The schemas that any of `schemas` gives to one item or member, as they are written. */
export function innerSchemas(schemas: readonly JsonObject[], step: string | number, effort: Effort): Json[] {
  const found: Json[] = [];
  for (const schema of schemas) {
    let other: Json | undefined;
    if (typeof step === 'number') {
      const { first, rest } = itemSchemas(schema);
      other = first[step] ?? rest ?? schema.unevaluatedItems;
    } else {
      const declared = memberSchemas(schema, step, effort);
      for (const member of declared) found.push(member);
      if (declared.length === 0) other = schema.additionalProperties ?? schema.unevaluatedProperties;
    }
    if (other !== undefined) found.push(other);
  }
  return found;
}

/** `schemas`, and every schema that they may apply to the same value. Each comes once, so cycles end. */
export function expand(root: JsonObject, schemas: readonly (Json | undefined)[]): JsonObject[] {
  const found = new Set(schemas.filter(isObject));
  const add = (schema: Json | undefined) => isObject(schema) && found.add(schema);
  for (const schema of found) {
    if (referenceOf(schema) !== undefined) add(referencesOf(root).target(schema));
    listOf(schema.allOf).forEach(add);
    listOf(schema.anyOf).forEach(add);
    listOf(schema.oneOf).forEach(add);
    add(schema.then);
    add(schema.else);
    if (schema.dependentSchemas) Object.values(mapOf(schema.dependentSchemas)).forEach(add);
    if (schema.dependencies) Object.values(mapOf(schema.dependencies)).forEach(add);
  }
  return [...found];
}

/** The schemas that `schema` itself declares for `key`, by name or by pattern. */
export function memberSchemas(schema: JsonObject, key: string, effort: Effort): Json[] {
  const properties = mapOf(schema.properties);
  const found = Object.hasOwn(properties, key) ? [properties[key] as Json] : [];
  const patterns = mapOf(schema.patternProperties);
  for (const pattern in patterns) {
    const matches = matcherFor(pattern, effort);
    // A pattern that cannot be read may cover the key, so the key is declared and its value free.
    if (!matches) found.push(true);
    else if (matches(key, effort)) found.push(patterns[pattern] as Json);
  }
  return found;
}
