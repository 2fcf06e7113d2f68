import { asText, isObject, type Json, type JsonObject } from '../json/json.ts';
import { subschemas } from './keywords.ts';

const ROOT = 'schema://tool/';
/** Longer addresses are not read, so that nested relative ones cannot grow with the square of the schema. */
const MAX_ADDRESS = 1000;

/** What `schema` refers to, as written. Dynamic references are read as plain ones. */
export function referenceOf(schema: JsonObject): string | undefined {
  const reference = schema.$ref ?? schema.$dynamicRef ?? schema.$recursiveRef;
  return typeof reference === 'string' ? reference : undefined;
}

/** Resolves references within one schema. Nothing is fetched, and no other schema is visible. */
class References {
  readonly #root: JsonObject;
  readonly #idKeyword: string;
  readonly #targets = new Map<JsonObject, Json | undefined>();
  readonly #named = new Map<string, JsonObject>();
  readonly #bases = new Map<JsonObject, string>();

  constructor(root: JsonObject) {
    this.#root = root;
    this.#idKeyword = /draft-0[34]/.test(asText(root.$schema)) ? 'id' : '$id';
  }

  /** The schema that `from` refers to, or undefined if there is none in this document. */
  target(from: JsonObject): Json | undefined {
    const reference = referenceOf(from);
    if (reference === undefined) return undefined;
    if (!this.#targets.has(from)) this.#targets.set(from, this.#resolve(reference, from));
    return this.#targets.get(from);
  }

  #resolve(reference: string, from: JsonObject): Json | undefined {
    if (this.#named.size === 0) {
      this.#named.set(ROOT, this.#root);
      this.#index(this.#root, ROOT);
    }
    const [address, fragment] = locate(reference, this.#bases.get(from) ?? ROOT);
    if (fragment !== '' && !fragment.startsWith('/')) return this.#named.get(`${address}#${fragment}`);
    // Generators that stamp an `$id` on every part still write their pointers from the top.
    return (
      follow(this.#named.get(address), fragment) ?? (reference[0] === '#' ? follow(this.#root, fragment) : undefined)
    );
  }

  #index(schema: JsonObject, outer: string): void {
    const id = schema[this.#idKeyword];
    const [base, fragment] = typeof id === 'string' ? locate(id, outer) : [outer, ''];
    if (!this.#named.has(base)) this.#named.set(base, schema);
    for (const anchor of [fragment, schema.$anchor, schema.$dynamicAnchor]) {
      if (anchor && typeof anchor === 'string') this.#named.set(`${base}#${anchor}`, schema);
    }
    this.#bases.set(schema, base);
    for (const [, inner] of subschemas(schema)) if (isObject(inner)) this.#index(inner, base);
  }
}

function locate(reference: string, base: string): [address: string, fragment: string] {
  const [path = '', fragment = ''] = reference.split('#', 2);
  const address = path === '' ? base : URL.canParse(path, base) ? new URL(path, base).href : path;
  try {
    return [address.slice(0, MAX_ADDRESS), decodeURIComponent(fragment)];
  } catch {
    return [address.slice(0, MAX_ADDRESS), fragment];
  }
}

function follow(start: Json | undefined, pointer: string): Json | undefined {
  let at = start;
  for (const step of pointer.split('/').slice(1)) {
    const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
    if (typeof at !== 'object' || at === null || !Object.hasOwn(at, key)) return undefined;
    at = (at as JsonObject)[key];
  }
  return isObject(at) || typeof at === 'boolean' ? at : undefined;
}

const known = new WeakMap<JsonObject, References>();

/** The references of the schema `root`, kept for as long as it is. */
export function referencesOf(root: JsonObject): References {
  let references = known.get(root);
  if (!references) {
    references = new References(root);
    known.set(root, references);
  }
  return references;
}
