import type { Tool } from '../conversation/conversation.ts';
import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { clip } from '../text/visible.ts';
import { BOUNDS } from './bounds.ts';
import { HOLD_SCHEMAS, listOf, MAP_SCHEMAS, mapOf, requiredKeys, typesOf } from './keywords.ts';
import { listed, shown } from './problem.ts';
import { referenceOf, referencesOf } from './references.ts';
import type { Schema } from './schema.ts';

export { forOllama } from './for-ollama.ts';

/** Notes take room in the model's context. What does not fit is still enforced, and explained in a refusal. */
const MAX_NOTE = 1000;
const MAX_PER_TOOL = 6000;
/** Characters of schema that may be copied for one tool's notes. References can multiply a schema without end. */
const MAX_INLINED = 200_000;
const INLINING_COST = 50;

/** Constraints that Ollama drops and that have no short wording. They are shown as JSON. */
const STRUCTURAL = new Set([
  ...['$ref', '$dynamicRef', '$recursiveRef', 'allOf', 'oneOf', 'not', 'if', 'then', 'else', 'prefixItems', 'contains'],
  ...['minContains', 'maxContains', 'patternProperties', 'propertyNames', 'additionalProperties'],
  ...['dependencies', 'dependentRequired', 'dependentSchemas'],
]);
const UNSAID = new Set(['$schema', '$id', '$defs', 'definitions', '$comment', 'title', 'examples']);

/**
 * Ollama shows the model only types, descriptions, enums and `required`. This adds the other constraints, of the
 * offered and the registered schema, to the descriptions. The result depends on nothing but the two, so the prompt
 * stays the same from turn to turn. Returns `tool` itself if there is nothing to add.
 */
export function withNotes(tool: Tool, registered?: Schema): Tool {
  const { parameters = {}, description } = tool.function;
  const writer = new NoteWriter(parameters, registered?.source ?? {});
  const note = writer.note(parameters, registered?.source, true);
  const noted = writer.annotateParts(parameters, registered?.source);
  if (!note && noted === parameters) return tool;
  const changes = {
    ...(note && { description: joined(description, note) }),
    ...(noted !== parameters && { parameters: noted }),
  };
  return { ...tool, function: { ...tool.function, ...changes } };
}

function joined(description: Json | undefined, note: string): string {
  return typeof description === 'string' && description !== '' ? `${description} (${note})` : note;
}

class NoteWriter {
  readonly #offered: JsonObject;
  readonly #registered: JsonObject;
  #room = MAX_PER_TOOL;
  #inlined = 0;

  constructor(offered: JsonObject, registered: JsonObject) {
    this.#offered = offered;
    this.#registered = registered;
  }

  /** `schema` with notes on its properties and alternatives. Ollama keeps `items` whole. */
  annotateParts(schema: JsonObject, registered: JsonObject | undefined): JsonObject {
    let result = schema;
    const properties = mapOf(schema.properties);
    const members = Object.entries(properties).map(([key, member]) => {
      const twins = mapOf(registered?.properties);
      return [key, this.#annotate(member, Object.hasOwn(twins, key) ? twins[key] : undefined)] as const;
    });
    if (members.some(([key, member]) => member !== properties[key])) {
      result = { ...result, properties: Object.fromEntries(members) };
    }
    const branches = schema === this.#offered ? [] : listOf(schema.anyOf);
    const anyOf = branches.map((branch) => this.#annotate(branch, undefined));
    return anyOf.some((branch, index) => branch !== branches[index]) ? { ...result, anyOf } : result;
  }

  #annotate(schema: Json, registered: Json | undefined): Json {
    if (!isObject(schema) || this.#room <= 0) return schema;
    const twin = isObject(registered) ? registered : undefined;
    const note = this.note(schema, twin, false);
    const result = this.annotateParts(schema, twin);
    return note ? { ...result, description: joined(schema.description, note) } : result;
  }

  /** What the model would not learn of this one value. Empty if nothing. */
  note(schema: JsonObject, registered: JsonObject | undefined, isRoot: boolean): string {
    const dropped = (keyword: string) => STRUCTURAL.has(keyword) || (isRoot && keyword === 'anyOf');
    const rules = new Set([...phrases(schema), ...this.#shape(this.#offered, schema, dropped)]);
    const notes: string[] = [];
    if (registered) {
      const differs = (keyword: string) => JSON.stringify(registered[keyword]) !== JSON.stringify(schema[keyword]);
      const types = typesOf(registered);
      if (!isRoot && types && differs('type')) rules.add(`of type ${listed(types, 'or')}`);
      if (registered.enum && differs('enum')) rules.add(`one of ${shown(registered.enum, 600)}`);
      const hasParts = isObject(schema.properties);
      const unseen = (keyword: string) =>
        STRUCTURAL.has(keyword) ||
        (['anyOf', 'items', hasParts ? '' : 'properties'].includes(keyword) && differs(keyword));
      for (const rule of [...phrases(registered), ...this.#shape(this.#registered, registered, unseen)])
        rules.add(rule);
      const known = new Set(requiredKeys(schema));
      const required = requiredKeys(registered).filter((key) => !known.has(key));
      if (required.length > 0) notes.push(`Required: ${listed(required, 'and')}.`);
    }
    if (rules.size > 0) notes.unshift(`${isRoot ? 'The arguments must' : 'Must'} be ${[...rules].join(', ')}.`);
    const note = clip(notes.join(' '), isRoot ? MAX_PER_TOOL / 2 : MAX_NOTE);
    this.#room -= note.length;
    return note;
  }

  #shape(root: JsonObject, schema: JsonObject, wanted: (keyword: string) => boolean): string[] {
    const entries = Object.entries(schema).filter(([keyword, value]) => wanted(keyword) && saysSomething(value));
    if (entries.length === 0) return [];
    // References are looked up by the object that holds them.
    const shape = this.#inline(root, schema, [], new Set(entries.map(([keyword]) => keyword)));
    return saysSomething(shape) ? [`of the form ${JSON.stringify(shape)}`] : [];
  }

  /** `schema` with its references replaced by their targets. One that recurs stays a reference. */
  #inline(root: JsonObject, schema: Json, open: Json[], only?: Set<string>): Json {
    if (this.#inlined > MAX_INLINED) return {};
    if (!isObject(schema) && !Array.isArray(schema)) return this.#copy(schema);
    this.#inlined += INLINING_COST;
    if (Array.isArray(schema)) return schema.map((each) => this.#inline(root, each, open));
    const target = referencesOf(root).target(schema);
    const follows = target !== undefined && !open.includes(target) && open.length < 8;
    const entries = follows ? Object.entries(mapOf(this.#inline(root, target, [...open, target]))) : [];
    for (const [keyword, value] of Object.entries(schema)) {
      if (UNSAID.has(keyword) || only?.has(keyword) === false || (follows && value === referenceOf(schema))) continue;
      if (MAP_SCHEMAS.has(keyword)) {
        const members = Object.entries(mapOf(value)).map(([key, member]) => [
          this.#copy(key),
          this.#inline(root, member, open),
        ]);
        entries.push([keyword, Object.fromEntries(members)]);
      } else
        entries.push([
          this.#copy(keyword),
          HOLD_SCHEMAS.has(keyword) ? this.#inline(root, value, open) : this.#copy(value),
        ]);
    }
    return Object.fromEntries(entries);
  }

  #copy<T extends Json>(value: T): T {
    this.#inlined += JSON.stringify(value).length;
    return value;
  }
}

function saysSomething(value: Json): boolean {
  return typeof value === 'object' ? value !== null && Object.keys(value).length > 0 : typeof value !== 'boolean';
}

/** The constraints of `schema` that have a short wording. Each completes "must be …". */
function phrases(schema: JsonObject): string[] {
  const found: string[] = [];
  if (schema.const !== undefined) found.push(`exactly ${shown(schema.const, 200)}`);
  for (const [keyword, bound] of BOUNDS) {
    const limit = schema[keyword];
    // Zod gives every integer the bounds of a safe one.
    if (typeof limit !== 'number' || Math.abs(limit) === Number.MAX_SAFE_INTEGER) continue;
    found.push(bound.words(limit, schema));
  }
  if (schema.uniqueItems === true) found.push('without duplicates');
  const { format, pattern } = schema;
  if (typeof format === 'string') found.push(`in ${format} format`);
  // The long pattern that generators put beside a format says the same in a hundred tokens.
  if (typeof pattern === 'string' && pattern.length <= (format ? 60 : 300)) found.push(`a match for ${pattern}`);
  return found;
}
