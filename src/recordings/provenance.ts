import type { Call } from '../conversation/conversation.ts';
import type { Situation } from '../gate/decision.ts';
import { checkGrounding } from '../gate/grounding.ts';
import { Sources } from '../gate/sources.ts';
import { isObject, type Json } from '../json/json.ts';
import { maskSecrets } from '../text/secrets.ts';

/** Bounds the search for one call. A value past them counts as not found. */
const MAX_VALUES = 64;
const MAX_PATHS = 16;
const MAX_PATH = 120;

const NUMBERED = 'account|booking|case|confirmation|customer|flight|invoice|order|phone|serial|ticket|tracking';
const ID_NAME = new RegExp(`(?:^|[_-])(?:(?:id|uuid|guid|sku|iban|email)s?|(?:${NUMBERED})[_-]?(?:numbers?|no))$`, 'i');
const CAMEL_ID_NAME = /[a-z\d](?:Id|ID|Uuid|UUID|Guid|Sku|Iban|Email)s?$/;

/** The dotted paths of the arguments that are named like identifiers, and have a value. An array stands for its items. */
export function idPaths(value: Json, path = '', found = new Set<string>()): Set<string> {
  if (Array.isArray(value)) for (const item of value) idPaths(item, path, found);
  if (!isObject(value)) return found;
  for (const key in value) {
    const member = value[key] as Json;
    // A policy cannot spell the others.
    if (member === null || path.length + key.length > MAX_PATH || !/^[^.[\]]+$/.test(key)) continue;
    if (ID_NAME.test(key) || CAMEL_ID_NAME.test(key)) found.add(path + key);
    else if (typeof member === 'object') idPaths(member, `${path}${key}.`, found);
  }
  return found;
}

/** For each of the call's `idPaths`, whether `grounded` would have let its values pass. Undefined if it has none. */
export function provenanceOf(call: Call, situation: () => Situation): Record<string, boolean> | undefined {
  const paths = idPaths(call.arguments);
  if (paths.size === 0) return undefined;
  const facts = situation();
  const sources = new Sources(facts);
  const schemas = [facts.offered?.schema(call.name)].filter((schema) => schema !== undefined);
  let room = MAX_VALUES;
  const isKnown = (value: string) => room-- > 0 && sources.has(value);
  const passes = (argument: string) =>
    !checkGrounding([{ path: argument.split('.') }], call.arguments, schemas, isKnown).refusal;
  return Object.fromEntries([...paths].slice(0, MAX_PATHS).map((path) => [maskSecrets(path), passes(path)]));
}
