import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { BOUNDS } from './bounds.ts';
import { formatTest } from './formats.ts';
import { HOLD_SCHEMAS, listOf, MAP_SCHEMAS, subschemas, typeNamed, typesOf } from './keywords.ts';
import { MAX_PATTERN_LENGTH, matcherFor } from './pattern.ts';
import { shown } from './problem.ts';
import { referenceOf, referencesOf } from './references.ts';

type Shape = [expected: string, fits: (value: Json) => boolean];

const isNames = (value: Json) => Array.isArray(value) && value.every((name) => typeof name === 'string');
const isSchema = (value: Json) => isObject(value) || typeof value === 'boolean';
const isList = (value: Json) => listOf(value).length > 0;
const isType = (value: Json) => typeNamed(value) === value;
const all = (keywords: Iterable<string>, ...shape: Shape) => [...keywords].map((keyword) => [keyword, shape] as const);

/** Later entries replace earlier ones. */
const SHAPES = new Map<string, Shape>([
  ...all(HOLD_SCHEMAS, 'a schema', isSchema),
  ...all(MAP_SCHEMAS, 'a map of schemas', isObject),
  ...all(['allOf', 'anyOf', 'oneOf', 'prefixItems', 'enum'], 'a list that is not empty', isList),
  ...all(['items'], 'a schema or a list of schemas', (value) => isSchema(value) || isList(value)),
  ...all([...BOUNDS.keys(), 'minContains', 'maxContains'], 'a whole number, 0 or more', (value) => {
    return Number.isInteger(value) && (value as number) >= 0;
  }),
  ...all(['minimum', 'maximum'], 'a number', Number.isFinite),
  ...all(['exclusiveMinimum', 'exclusiveMaximum'], 'a number', (v) => Number.isFinite(v) || typeof v === 'boolean'),
  ...all(['multipleOf'], 'a number above 0', (value) => typeof value === 'number' && value > 0),
  ...all(['required'], 'a list of names', isNames),
  ...all(['dependentRequired'], 'a map of lists of names', (v) => isObject(v) && Object.values(v).every(isNames)),
  ...all(['type'], 'string, number, integer, boolean, array, object, "null" or a list of these', (value) => {
    return Array.isArray(value) ? isList(value) && value.every(isType) : isType(value);
  }),
  ...all(['uniqueItems', 'nullable', 'deprecated', 'readOnly', 'writeOnly'], 'true or false', (value) => {
    return typeof value === 'boolean';
  }),
  ...all(
    [
      ...['$schema', '$id', 'id', '$ref', '$anchor', '$dynamicRef', '$dynamicAnchor', '$recursiveRef', '$comment'],
      ...['title', 'description', 'pattern', 'format', 'contentEncoding', 'contentMediaType'],
    ],
    'a string',
    (value) => typeof value === 'string',
  ),
  ...all(['const', 'default', 'example', 'examples', 'discriminator', '$recursiveAnchor'], 'anything', () => true),
]);

/** Throws, naming the place, on anything in `root` that a check would skip: its author believes that it holds. */
export function assertStrict(root: JsonObject): void {
  const seen = new Set<JsonObject>();
  const pending: [where: string, schema: Json][] = [['', root]];
  for (const [where, schema] of pending) {
    const fault = isSchema(schema) ? undefined : `expected a schema such as { type: string }, not ${shown(schema)}`;
    const cause = isObject(schema) ? faultOf(root, schema) : fault;
    if (cause) throw new Error(where ? `${where}: ${cause}` : cause);
    if (!isObject(schema) || seen.has(schema)) continue;
    seen.add(schema);
    for (const [path, inner] of subschemas(schema)) pending.push([where ? `${where}.${path}` : path, inner]);
    const target = referencesOf(root).target(schema);
    if (target !== undefined) pending.push([`${referenceOf(schema)}`, target]);
  }
  if (typesOf(root)?.includes('object') === false) throw new Error('"type" must be object: arguments are an object');
}

function faultOf(root: JsonObject, schema: JsonObject): string | undefined {
  for (const [keyword, value] of Object.entries(schema)) {
    if (keyword.startsWith('x-')) continue;
    const shape = SHAPES.get(keyword);
    if (!shape) return `unknown keyword ${shown(keyword)}${hint(keyword)}`;
    if (!shape[1](value)) return `"${keyword}" must be ${shape[0]}, not ${shown(value)}`;
  }
  const patterns = [schema.pattern, ...Object.keys(schema.patternProperties ?? {})];
  const bad = patterns.find((pattern) => typeof pattern === 'string' && !matcherFor(pattern));
  if (bad) return `the pattern ${shown(bad)} is not a regular expression of at most ${MAX_PATTERN_LENGTH} characters`;
  if (typeof schema.format === 'string' && !formatTest(schema.format)) {
    return `unknown format ${shown(schema.format)}; remove it, and let a pattern say it`;
  }
  for (const bound of ['Minimum', 'Maximum']) {
    if (schema[`exclusive${bound}`] !== true || bound.toLowerCase() in schema) continue;
    return `"exclusive${bound}" must be a number, or stand beside "${bound.toLowerCase()}"`;
  }
  const reference = referenceOf(schema);
  if (reference === undefined || referencesOf(root).target(schema) !== undefined) return undefined;
  return `the reference ${shown(reference, 200)} points to nothing in this schema`;
}

/** Names the keyword that has the same letters as this one, or that starts alike. */
function hint(keyword: string): string {
  const letters = (word: string) => [...new Set(word.toLowerCase().replace(/[^a-z]/g, ''))].sort().join('');
  const known = [...SHAPES.keys()];
  const meant =
    known.find((word) => letters(word) === letters(keyword)) ?? known.find((w) => w.startsWith(keyword.slice(0, 5)));
  return meant ? `; did you mean "${meant}"?` : '';
}
