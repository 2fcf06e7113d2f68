import type { Call } from '../conversation/conversation.ts';
import { isObject, type Json, type JsonObject, withinDepth } from '../json/json.ts';
import { Effort, TooCostly } from '../schemas/effort.ts';
import type { Schema } from '../schemas/schema.ts';
import type { RepairKind } from './kinds.ts';
import { parseLiteral } from './literal.ts';
import { offeredName } from './names.ts';
import { ARGUMENT_KEYS, NAME_KEYS } from './openings.ts';
import { Place } from './place.ts';

export interface RepairedCall {
  call: Call;
  repairs: RepairKind[];
}

const WRAPPERS = [...ARGUMENT_KEYS, 'properties', 'function'];
const IDENTIFIER = /(?:^|_)ids?$|[a-z]I[dD]s?$/;

/** The call with its slips undone, if that makes it valid. A valid call, or one that stays invalid, is unchanged. */
export function repairArguments(call: Call, schemas: readonly Schema[]): RepairedCall {
  const valid = (args: JsonObject) => schemas.every((schema) => schema.check(args) === undefined);
  if (valid(call.arguments)) return { call, repairs: [] };
  const repairs = new Set<RepairKind>();
  const mended = mendWith(schemas, (top) => mendMembers(unwrapped(call, top, repairs), top, repairs));
  if (!mended || !valid(mended)) return { call, repairs: [] };
  return { call: { ...call, arguments: mended }, repairs: [...repairs] };
}

/** Gives values that were written without types, as in XML, the types of the schema. */
export function typedArguments(args: JsonObject, schemas: readonly Schema[]): JsonObject {
  const typed = (text: Json, place: Place): Json => {
    if ((text === 'null' || text === 'None') && place.types.includes('null')) return null;
    const value = typeof text === 'string' && !place.fits(text) ? parseLiteral(text) : undefined;
    return value === undefined || typeof value === 'string' || place.types.includes('string') ? text : value;
  };
  const entries = (top: Place) => Object.entries(args).map(([key, text]) => [key, typed(text, top.at(key))]);
  return mendWith(schemas, (top) => Object.fromEntries(entries(top))) ?? args;
}

function mendWith(schemas: readonly Schema[], mend: (top: Place) => JsonObject): JsonObject | undefined {
  try {
    const mended = mend(Place.top(schemas, new Effort()));
    return withinDepth(mended) ? mended : undefined;
  } catch (error) {
    if (error instanceof TooCostly) return undefined;
    throw error;
  }
}

/** Takes off envelopes that echo the call or the schema, and say nothing else. */
function unwrapped({ name, arguments: args }: Call, top: Place, repairs: Set<RepairKind>, layers = 3): JsonObject {
  const { keys } = top;
  const isEcho = (key: string, value: Json) =>
    (NAME_KEYS.includes(key) && typeof value === 'string' && offeredName(value, [name]) !== undefined) ||
    (key === 'type' && (value === 'object' || value === 'function')) ||
    (key === 'required' && Array.isArray(value) && !keys.includes(key)) ||
    (key === 'additionalProperties' && value === false);
  const [only, other] = Object.entries(args).filter(([key, value]) => !isEcho(key, value));
  if (!only || other || layers === 0) return args;
  const [key, value] = only;
  if (keys.includes(key) || !(WRAPPERS.includes(key) || key === name)) return args;
  const inner = typeof value === 'string' ? parseLiteral(value) : value;
  if (!isObject(inner)) return args;
  repairs.add('wrapped');
  return unwrapped({ name, arguments: inner }, top, repairs, layers - 1);
}

function mendMembers(object: JsonObject, place: Place, repairs: Set<RepairKind>): JsonObject {
  const { keys, required } = place;
  const declared = new Set(keys);
  const taken = new Set(Object.keys(object));
  const blanks = new Set<string>();
  const entries = Object.entries(object).map(([written, value]): [string, Json] => {
    const meant = declared.has(written) ? undefined : place.keyLike(written);
    const key = meant === undefined || taken.has(meant) ? written : meant;
    if (key !== written) repairs.add('argument_name');
    taken.add(key);
    const inner = place.at(key);
    if (inner.fits(value)) return [key, value];
    const mended = mendValue(value, inner, repairs);
    if (mended === value && !required.includes(key) && isBlank(value, inner)) blanks.add(key);
    return [key, mended];
  });
  const kept = entries.filter(([key]) => !blanks.has(key));
  if (blanks.size === 0 || !keepsTarget(kept, blanks, required)) return Object.fromEntries(entries);
  repairs.add('blank_optional');
  return Object.fromEntries(kept);
}

/** Where a schema forbids empty text, it is a missing selector and not a way to say "none". */
function isBlank(value: Json, place: Place): boolean {
  if (typeof value !== 'string') return value === null;
  if (place.choices.length > 0) return value.trim() === '';
  return !place.types.includes('string') && ['', 'null', 'None'].includes(value.trim());
}

/** Leaving out a blank must not turn "this one" into "all": something else has to say what the call is about. */
function keepsTarget(kept: [string, Json][], blanks: Set<string>, required: string[]): boolean {
  const telling = kept.filter(([, value]) => value !== null && value !== '' && typeof value !== 'boolean');
  if (telling.some(([key]) => required.includes(key))) return true;
  return telling.length > 0 && ![...blanks].some((key) => IDENTIFIER.test(key));
}

/** The one reading of a value that does not fit `place`; the value itself if there is none. */
function mendValue(value: Json, place: Place, repairs: Set<RepairKind>): Json {
  if (Array.isArray(value)) {
    return value.map((item, index) => {
      const inner = place.at(index);
      return inner.fits(item) ? item : mendValue(item, inner, repairs);
    });
  }
  if (isObject(value) && !isLabelled(value, place)) return mendMembers(value, place, repairs);
  const readings = new Map<Json, RepairKind[]>();
  const inner = isObject(value) ? value.value : typeof value === 'string' ? parseLiteral(value) : undefined;
  if (inner !== undefined && (isObject(value) || typeof inner !== 'string')) {
    const kinds = new Set<RepairKind>([isObject(value) ? 'wrapped' : 'string_value']);
    readings.set(place.fits(inner) ? inner : mendValue(inner, place, kinds), [...kinds]);
  }
  for (const choice of place.choices) if (isSpellingOf(choice, value)) readings.set(choice, ['enum_value']);
  const [reading, rival] = [...readings].filter(([each]) => place.fits(each));
  if (!reading || rival) return value;
  for (const kind of reading[1]) repairs.add(kind);
  return reading[0];
}

/** A value inside an echo of its own schema, such as `{ "type": "string", "value": "Paris" }`. */
function isLabelled(object: JsonObject, place: Place): boolean {
  const { value, type, description: _, ...others } = object;
  if (value === undefined || Object.keys(others).length > 0 || place.types.includes('object')) return false;
  return place.types.some((each) => each === type);
}

/** Capitals carry meaning in short symbols, such as mW and MW. */
function isSpellingOf(choice: Json, value: Json): boolean {
  if (typeof choice !== 'string' || typeof value === 'object') return false;
  if (typeof value === 'number') return Number.isSafeInteger(value) && choice === `${value}`;
  return choice.length >= 3 && choice.length === `${value}`.length && choice.toLowerCase() === `${value}`.toLowerCase();
}
