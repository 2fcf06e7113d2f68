import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { clip } from '../text/visible.ts';
import { BOUNDS } from './bounds.ts';
import { Effort, TooCostly } from './effort.ts';
import { formatTest, formatWords } from './formats.ts';
import { itemSchemas, listOf, mapOf, requiredKeys, typesOf } from './keywords.ts';
import { matcherFor } from './pattern.ts';
import { listed, MAX_PROBLEMS, mismatch, noAlternative, type Problem, shown } from './problem.ts';
import { referenceOf, referencesOf } from './references.ts';
import { isAmong, repeatedItem, typeProblem } from './values.ts';
import { memberSchemas } from './walk.ts';

/** How many schemas may be open at once, counting references. Well within the stack. */
const MAX_NESTING = 500;
const NONE: readonly Problem[] = [];

/**
 * One check of one value. It reads the schema as it stands, so a schema never seen before costs nothing extra.
 * A keyword that is unknown or malformed is skipped, and the others still hold.
 */
export class Validator {
  readonly effort: Effort;
  readonly #root: JsonObject;
  readonly #checksFormats: boolean;
  /** Results by reference target and value: references that fan out or loop are followed once. */
  #results: Map<Json, Map<Json, { problems: readonly Problem[]; skipped: number }>> | undefined;
  /** Counts constraints that could not be checked. A match that rests on one must not count against a value. */
  #skipped = 0;
  #nesting = 0;

  constructor(root: JsonObject, checksFormats: boolean, effort = new Effort()) {
    this.effort = effort;
    this.#root = root;
    this.#checksFormats = checksFormats;
  }

  /** Empty if `value` fits `schema`, which is the root or a part of it. Throws `TooCostly` past the limits. */
  problems(schema: Json | undefined, value: Json): readonly Problem[] {
    this.effort.spend();
    if (schema === false) return [{ path: [], says: 'must be left out' }];
    if (!isObject(schema) || (value === null && schema.nullable === true)) return NONE;
    const types = typesOf(schema);
    if (!types && schema.type !== undefined) this.#skipped++;
    // Arguments are an object whatever the root says, and no call could follow another type there.
    const wrongType = types && (this.#nesting > 0 || schema !== this.#root) && typeProblem(types, value, schema);
    if (wrongType) return [wrongType];

    if (++this.#nesting > MAX_NESTING) throw new TooCostly('the schema nests too deeply');
    const found: Problem[] = [];
    for (const keyword in schema) {
      const problem = this.#ownProblem(keyword, schema, value);
      if (problem) found.push(typeof problem === 'string' ? { path: [], says: problem } : problem);
    }
    if (Array.isArray(value)) this.#items(schema, value, found);
    else if (isObject(value)) this.#members(schema, value, found);
    this.#inPlace(schema, value, found);
    this.#nesting--;
    return found.length > MAX_PROBLEMS ? found.slice(0, MAX_PROBLEMS) : found;
  }

  #fits(schema: Json | undefined, value: Json): boolean {
    return this.problems(schema, value).length === 0;
  }

  /** Undefined where the value fits only as far as could be checked. */
  #surelyFits(schema: Json | undefined, value: Json): boolean | undefined {
    const before = this.#skipped;
    if (!this.#fits(schema, value)) return false;
    return (isObject(schema) || schema === true) && this.#skipped === before ? true : undefined;
  }

  #ownProblem(keyword: string, schema: JsonObject, value: Json): Problem | string | undefined {
    const rule = schema[keyword] as Json;
    this.effort.spend();
    if (keyword === 'const' || (keyword === 'enum' && listOf(rule).length > 0)) {
      const choices = keyword === 'const' ? [rule] : listOf(rule);
      if (isAmong(value, choices)) return undefined;
      const words = choices.map((choice) => shown(choice));
      return mismatch(value, 'value', words);
    }
    if (keyword === 'pattern' && typeof rule === 'string' && typeof value === 'string') {
      const matches = matcherFor(rule, this.effort);
      if (!matches) this.#skipped++;
      else if (!matches(value, this.effort)) return `must match the pattern ${clip(rule, 200)}, not ${shown(value)}`;
    } else if (keyword === 'format' && typeof rule === 'string') {
      if (!this.#checksFormats) this.#skipped++;
      else if (typeof value !== 'string' && typeof value !== 'number') return undefined;
      else if (formatTest(rule)?.(value) === false)
        return `must have the format ${formatWords(rule)}, not ${shown(value)}`;
    } else if (keyword === 'uniqueItems' && rule === true && Array.isArray(value)) {
      const repeated = repeatedItem(value);
      if (repeated !== undefined) return `must not hold ${shown(repeated)} twice`;
    } else if (typeof rule === 'number') {
      const bound = BOUNDS.get(keyword);
      const measured = bound?.measure(value);
      if (!bound || measured === undefined || bound.holds(measured, rule, schema)) return undefined;
      return `must be ${bound.words(rule, schema)}, not ${measured}`;
    }
    return undefined;
  }

  #inside(step: string | number, schema: Json | undefined, value: Json, found: Problem[]): void {
    if (found.length >= MAX_PROBLEMS) return;
    for (const problem of this.problems(schema, value)) found.push({ ...problem, path: [step, ...problem.path] });
  }

  #items(schema: JsonObject, items: Json[], found: Problem[]): void {
    const { first, rest } = itemSchemas(schema);
    for (const [index, item] of items.entries()) {
      this.#inside(index, index < first.length ? first[index] : rest, item, found);
    }
    if (isObject(schema.contains) || typeof schema.contains === 'boolean') {
      const fits = items.map((item) => this.#surelyFits(schema.contains, item));
      const { minContains: least = 1, maxContains: most } = schema;
      const fail = (count: string) =>
        found.push({ path: [], says: `must hold ${count} of the form ${shown(schema.contains as Json, 200)}` });
      if (typeof least === 'number' && fits.filter((fit) => fit !== false).length < least) fail(`at least ${least}`);
      if (typeof most === 'number' && fits.filter((fit) => fit).length > most) fail(`at most ${most}`);
    }
    if (schema.unevaluatedItems === undefined) return;
    const applied = this.#applied(schema, items);
    for (const [index, item] of items.entries()) {
      const evaluated = applied.some((part) => {
        const { first, rest } = itemSchemas(part);
        this.effort.spend();
        if (index < first.length || rest !== undefined) return true;
        if (part !== schema && part.unevaluatedItems !== undefined) return true;
        return part.contains !== undefined && this.#fits(part.contains, item);
      });
      if (!evaluated) this.#inside(index, schema.unevaluatedItems, item, found);
    }
  }

  #members(schema: JsonObject, object: JsonObject, found: Problem[]): void {
    const need = (keys: readonly Json[], says: string) => {
      this.effort.spend(keys.length);
      for (const key of keys) {
        if (typeof key !== 'string' || Object.hasOwn(object, key) || found.length >= MAX_PROBLEMS) continue;
        found.push({ path: [key], says });
      }
    };
    need(requiredKeys(schema), 'is required but missing');
    const applied = schema.unevaluatedProperties === undefined ? undefined : this.#applied(schema, object);
    for (const key of Object.keys(object)) {
      this.effort.spend();
      if (found.length >= MAX_PROBLEMS) return;
      const value = object[key] as Json;
      const declared = memberSchemas(schema, key, this.effort);
      for (const member of declared) this.#inside(key, member, value, found);
      if (declared.length === 0) {
        const unevaluated = applied && !applied.some((part) => this.#evaluates(part, key, part !== schema));
        const other = unevaluated ? schema.unevaluatedProperties : schema.additionalProperties;
        if (other === false) found.push(unknownKey(key, applied ?? [schema]));
        else this.#inside(key, other, value, found);
      }
      const [badName] = schema.propertyNames === undefined ? NONE : this.problems(schema.propertyNames, key);
      if (badName) found.push({ path: [key], says: `has a name that ${badName.says}` });
      for (const dependency of dependenciesOf(schema, key)) {
        if (Array.isArray(dependency)) need(dependency, `is required when ${shown(key)} is given`);
        else found.push(...this.problems(dependency, object));
      }
    }
  }

  #evaluates(schema: JsonObject, key: string, inner: boolean): boolean {
    if (schema.additionalProperties !== undefined || (inner && schema.unevaluatedProperties !== undefined)) return true;
    return memberSchemas(schema, key, this.effort).length > 0;
  }

  /** `schema`, and the schemas that it applies to the same value with success. `unevaluated…` looks at these. */
  #applied(schema: JsonObject, value: Json): JsonObject[] {
    const applied = new Set([schema]);
    for (const part of applied) {
      const inner = [this.#target(part), ...listOf(part.allOf)];
      for (const branch of [...listOf(part.anyOf), ...listOf(part.oneOf)]) {
        if (this.#fits(branch, value)) inner.push(branch);
      }
      if (part.if !== undefined) inner.push(...(this.#fits(part.if, value) ? [part.if, part.then] : [part.else]));
      for (const key in mapOf(value)) inner.push(...dependenciesOf(part, key));
      this.effort.spend(inner.length);
      for (const each of inner) if (isObject(each)) applied.add(each);
    }
    return [...applied];
  }

  #inPlace(schema: JsonObject, value: Json, found: Problem[]): void {
    if (referenceOf(schema) !== undefined) found.push(...this.#referred(this.#target(schema), value));
    for (const part of listOf(schema.allOf)) if (found.length < MAX_PROBLEMS) found.push(...this.problems(part, value));
    if (schema.anyOf !== undefined) found.push(...this.#alternatives(listOf(schema.anyOf), value, false));
    if (schema.oneOf !== undefined) found.push(...this.#alternatives(listOf(schema.oneOf), value, true));
    if (schema.not !== undefined && this.#surelyFits(schema.not, value)) {
      found.push({ path: [], says: `must not fit ${shown(schema.not, 200)}` });
    }
    if (schema.if === undefined) return;
    const condition = this.#surelyFits(schema.if, value);
    const problems = this.problems(condition === false ? schema.else : schema.then, value);
    if (condition !== undefined || !this.#fits(schema.else, value)) found.push(...problems);
  }

  #alternatives(branches: readonly Json[], value: Json, exclusive: boolean): readonly Problem[] {
    const failures: (readonly Problem[])[] = [];
    let sure = 0;
    for (const branch of branches) {
      const before = this.#skipped;
      const problems = this.problems(branch, value);
      if (problems.length > 0) failures.push(problems);
      else if (!exclusive) return NONE;
      else if (this.#skipped === before) sure++;
    }
    if (sure > 1) return [{ path: [], says: `must fit only one of ${shown([...branches], 300)}, not ${sure}` }];
    return failures.length > 0 && failures.length === branches.length ? noAlternative(value, failures) : NONE;
  }

  #target(schema: JsonObject): Json | undefined {
    return referencesOf(this.#root).target(schema);
  }

  #referred(target: Json | undefined, value: Json): readonly Problem[] {
    if (target === undefined) {
      this.#skipped++;
      return NONE;
    }
    this.#results ??= new Map();
    const results = this.#results.get(target) ?? new Map();
    const known = results.get(value);
    if (known) {
      this.#skipped += known.skipped;
      return known.problems;
    }
    // A reference that leads back to itself for the same value adds no constraint.
    this.#results.set(target, results.set(value, { problems: NONE, skipped: 1 }));
    const before = this.#skipped;
    const problems = this.problems(target, value);
    results.set(value, { problems, skipped: Math.sign(this.#skipped - before) });
    return problems;
  }
}

/** What `schema` demands once `key` is present: lists of other keys, and schemas for the whole object. */
function dependenciesOf(schema: JsonObject, key: string): readonly Json[] {
  const { dependencies, dependentRequired, dependentSchemas } = schema;
  if (!dependencies && !dependentRequired && !dependentSchemas) return listOf(undefined);
  const maps = [dependencies, dependentRequired, dependentSchemas].map(mapOf);
  return maps.filter((map) => Object.hasOwn(map, key)).map((map) => map[key] as Json);
}

export function unknownKey(key: string, schemas: readonly JsonObject[]): Problem {
  const names = new Set(schemas.flatMap((schema) => Object.keys(mapOf(schema.properties))));
  const known = listed(
    [...names].map((name) => shown(name)),
    'and',
  );
  return { path: [key], says: `is not a known argument (${known ? `the known ones are ${known}` : 'there are none'})` };
}
