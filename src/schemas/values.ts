import { canonical, type Json, type JsonObject } from '../json/json.ts';
import { decimal } from './bounds.ts';
import { hasType, listOf, type TypeName } from './keywords.ts';
import { mismatch, type Problem, shown } from './problem.ts';

const TYPE_WORDS: Record<TypeName, string> = {
  null: 'null',
  boolean: 'true or false',
  integer: 'an integer',
  number: 'a number',
  string: 'a string',
  array: 'an array',
  object: 'an object',
};

export function typeProblem(types: readonly TypeName[], value: Json, schema: JsonObject): Problem | undefined {
  if (!types.some((type) => hasType(value, type))) {
    const choices = listOf(schema.enum).filter((choice) => types.some((type) => hasType(choice, type)));
    const words = choices.length > 0 ? choices.map((choice) => shown(choice)) : types.map((type) => TYPE_WORDS[type]);
    return mismatch(value, 'type', words);
  }
  if (typeof value !== 'number' || types.includes('number') || !wasRounded(value)) return undefined;
  const advice = types.includes('string') ? 'send it as a string' : 'tell the user that it cannot be sent';
  return { path: [], says: `has too many digits to be passed on exactly as a number: ${advice}` };
}

/** Ollama rounds integers past 2^53, which turns one id into another. A round figure such as 10^18 has lost nothing. */
function wasRounded(value: number): boolean {
  return !Number.isSafeInteger(value) && decimal(value)[0] >= 10n ** 12n;
}

const choiceSets = new WeakMap<readonly Json[], Set<string>>();

export function isAmong(value: Json, choices: readonly Json[]): boolean {
  if (choices.length <= 32 && (typeof value !== 'object' || value === null)) return choices.includes(value);
  let set = choiceSets.get(choices);
  if (!set) {
    set = new Set(choices.map(canonical));
    choiceSets.set(choices, set);
  }
  return set.has(canonical(value));
}

/** An item that occurs twice, found in linear time. */
export function repeatedItem(items: readonly Json[]): Json | undefined {
  const seen = new Set<string>();
  return items.find((item) => seen.size === seen.add(canonical(item)).size);
}
