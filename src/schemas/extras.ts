import { isObject, type Json, type JsonObject } from '../json/json.ts';
import type { Effort } from './effort.ts';
import { listOf, mapOf } from './keywords.ts';
import { MAX_PROBLEMS, type Path, type Problem, shown } from './problem.ts';
import { referenceOf, referencesOf } from './references.ts';
import { unknownKey } from './validator.ts';
import { expand, memberSchemas, stepInto } from './walk.ts';

/** Equal for keys that Go's JSON decoder takes for the same field, `ſ` and the Kelvin sign included. */
export function fold(key: string): string {
  return key.toLowerCase().toUpperCase();
}

/**
 * The keys that JSON Schema would let through and the gate does not: an undeclared argument, and at any depth an
 * undeclared key that differs from a declared one only by case, whose value would reach a Go agent unchecked.
 */
export function extraKeys(root: JsonObject, args: JsonObject, effort: Effort): Problem[] {
  const found: Problem[] = [];
  const visit = (schemas: JsonObject[], value: Json, path: Path) => {
    if (schemas.length === 0) return;
    let folded: Map<string, string> | undefined;
    for (const step of Array.isArray(value) ? value.keys() : Object.keys(mapOf(value))) {
      if (found.length >= MAX_PROBLEMS) return;
      effort.spend(schemas.length);
      if (typeof step === 'string' && !schemas.some((schema) => Object.hasOwn(mapOf(schema.properties), step))) {
        folded ??= foldedNames(schemas, effort);
        const twin = folded.get(fold(step));
        if (twin !== undefined) found.push({ path: [...path, step], says: `must be spelt ${shown(twin)}` });
        else if (path.length === 0 && !allowsExtra(root, schemas, step, effort)) found.push(unknownKey(step, schemas));
      }
      const inner = (value as JsonObject)[step] as Json;
      if (typeof inner === 'object' && inner) visit(stepInto(root, schemas, step, effort), inner, [...path, step]);
    }
  };
  visit(expand(root, [root]), args, []);
  return found;
}

function foldedNames(schemas: JsonObject[], effort: Effort): Map<string, string> {
  const names = schemas.flatMap((schema) => Object.keys(mapOf(schema.properties)));
  effort.spend(names.length);
  return new Map(names.map((name) => [fold(name), name]));
}

function allowsExtra(root: JsonObject, schemas: JsonObject[], key: string, effort: Effort): boolean {
  if (!schemas.some((schema) => isObject(schema.properties))) return true;
  const opens = (keyword: Json | undefined) => keyword === true || isObject(keyword);
  return schemas.some(
    (schema) =>
      opens(schema.additionalProperties) ||
      opens(schema.unevaluatedProperties) ||
      listOf(schema.required).includes(key) ||
      memberSchemas(schema, key, effort).length > 0 ||
      // A schema that is not here may declare it.
      (referenceOf(schema) !== undefined && referencesOf(root).target(schema) === undefined),
  );
}
