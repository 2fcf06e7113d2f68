import { isObject, type Json, type JsonObject } from '../json/json.ts';
import type { GroundedArgument } from '../policy/policy.ts';
import { type Path, shown, spellPath } from '../schemas/problem.ts';
import type { Schema } from '../schemas/schema.ts';
import { schemasAt } from '../schemas/walk.ts';
import { clip } from '../text/visible.ts';
import { valuesAt } from './arguments.ts';
import type { Ruling } from './decision.ts';

const MAX_NAMED = 3;

export interface Grounding {
  /** The values that have a source, as it spells them: a prefix allowed here grounds nothing elsewhere. */
  found: string[];
  refusal?: Ruling;
}

/** Checks that each value of the `grounded` arguments is known, or is one that a schema itself supplies. */
export function checkGrounding(
  grounded: readonly GroundedArgument[],
  args: JsonObject,
  schemas: readonly Schema[],
  isKnown: (value: string) => boolean,
): Grounding {
  const found = new Set<string>();
  const invented: string[] = [];
  for (const { path, prefix } of grounded) {
    for (const { value, at } of valuesAt(args, path).flatMap(scalars)) {
      if (invented.length === MAX_NAMED) break;
      const known = forms(String(value), prefix).find((form) => found.has(form) || isKnown(form));
      if (known !== undefined) found.add(known);
      else if (!schemas.some((schema) => supplies(schema, value, at))) {
        invented.push(`${clip(spellPath(at), 80)} ${shown(value, 80)}`);
      }
    }
  }
  if (invented.length === 0) return { found: [...found] };
  const message = `${invented.join(', ')} did not come from the user or from a tool result. Do not guess. Copy the value exactly as it was given, look it up with a tool, or ask the user.`;
  return { found: [...found], refusal: { verdict: 'deny', reason: 'ungrounded', message } };
}

/** The strings and numbers in a value. True and false cannot be looked up. */
function scalars({ value, at }: { value: Json; at: Path }): { value: Json; at: Path }[] {
  if (isObject(value)) return Object.keys(value).flatMap((key) => valuesAt(value, [key], at).flatMap(scalars));
  return typeof value === 'boolean' ? [] : [{ value, at }];
}

/** How a source may spell `value`: with or without its prefix, and without a leading `#`. */
function forms(value: string, prefix: string | undefined): string[] {
  const all = [value];
  if (prefix) all.push(value.startsWith(prefix) ? value.slice(prefix.length) : prefix + value);
  if (!all.some((form) => form.startsWith('#'))) return all;
  return all.flatMap((form) => (form.startsWith('#') ? [form.slice(1), form] : [form]));
}

/** Whether the schema lists `value` there, or in the default of the array that holds it. */
function supplies(schema: Schema, value: Json, at: Path): boolean {
  const places = typeof at.at(-1) === 'number' ? [at, at.slice(0, -1)] : [at];
  return places.some((place) =>
    schemasAt(schema, place).some((part) => [part.enum, part.const, part.default].flat().includes(value)),
  );
}
