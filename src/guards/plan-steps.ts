import type { Call } from '../conversation/conversation.ts';
import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { ExpressionError } from '../policy/expression.ts';
import type { PlanSettings } from '../policy/policy.ts';
import { parseLiteral } from '../repair/literal.ts';
import { piecesOf } from './json-in-text.ts';

/** A plan that agents could read in more than one way. The message is for the model. */
export class BrokenPlan extends Error {}

/** A call in a plan, and the object that holds it. */
export interface Step {
  call: Call;
  object: JsonObject;
}

const NO_TOOL = /^(?:|none|null|n\/a)$/i;
const LONG_NUMBER = /[\d.]{16}|\de[+-]?\d{3}/i;

/** Keys that a lenient reader takes for the same: `toolName`, `ToolName`, `tool_name`. */
export function foldKey(key: string): string {
  return key
    .toUpperCase()
    .toLowerCase()
    .replace(/[\s_-]/g, '');
}

export function valueAt(value: Json | undefined, path: readonly string[]): Json | undefined {
  return path.reduce((at, key) => (isObject(at) && Object.hasOwn(at, key) ? at[key] : undefined), value);
}

/** The calls in `plan`. Throws `BrokenPlan` if an agent might find others in it. */
export function stepsOf(settings: PlanSettings, plan: Json): Step[] {
  const list = settings.list ? exactlyAt(plan, settings.list) : [plan];
  const steps: Step[] = [];
  /** The objects whose name has been judged, and the arguments, in which any key may stand. */
  const named = new Set<Json | undefined>();
  const skipped = new Set<Json | undefined>();
  for (const object of Array.isArray(list) ? list.filter(isObject) : []) {
    const name = exactlyAt(object, settings.name);
    const args = exactlyAt(object, settings.arguments);
    named.add(valueAt(object, settings.name.slice(0, -1)));
    if (!isCall(settings, object, name)) continue;
    if (typeof name !== 'string' || name === '') throw new BrokenPlan(`"${settings.name.join('.')}" must name a tool.`);
    skipped.add(args);
    steps.push({ call: { name, arguments: readArguments(settings, args) }, object });
  }
  const key = foldKey(settings.name.at(-1) ?? '');
  const hasStrayName = (value: Json): boolean => {
    if (typeof value !== 'object' || value === null || skipped.has(value)) return false;
    return Object.entries(value).some(
      ([other, item]) => (!named.has(value) && foldKey(other) === key && namesTool(item)) || hasStrayName(item),
    );
  };
  if (hasStrayName(plan)) throw new BrokenPlan('A tool is named in the wrong place.');
  return steps;
}

/** A plan is written anew from its values, which would turn a long id in `json` into another. */
export function assertExact(json: string): void {
  if (!LONG_NUMBER.test(json) || parseLiteral(json) !== undefined) return;
  throw new BrokenPlan('A number has too many digits to be passed on exactly. Round it, or put it in quotes.');
}

function namesTool(name: Json | undefined): boolean {
  return typeof name === 'string' ? !NO_TOOL.test(name) : Boolean(name);
}

function isCall(settings: PlanSettings, step: JsonObject, name: Json | undefined): boolean {
  if (!settings.when) return namesTool(name);
  const verdict = evaluate(settings, step);
  if (verdict || !namesTool(name)) return verdict === true;
  // In some forms the name itself says that there is no call, as in `"action": "Final Answer"`.
  if (verdict === false && evaluate(settings, withValue(step, settings.name, 'any tool'))) return false;
  const key = settings.name.join('.');
  throw new BrokenPlan(`It names a tool but is not marked as a call. Mark it as one, or set "${key}" to null.`);
}

function evaluate({ when }: PlanSettings, step: Json): boolean | undefined {
  try {
    return when?.(step);
  } catch (error) {
    if (error instanceof ExpressionError) return undefined;
    throw error;
  }
}

function readArguments(settings: PlanSettings, args: Json | undefined): JsonObject {
  if (args === undefined || args === null) return {};
  if (isObject(args)) return args;
  if (typeof args === 'string') {
    if (/^\s*(?:\{\s*\}\s*)?$/.test(args)) return {};
    const [piece] = piecesOf(args);
    if (isObject(piece?.value) && piece.end - piece.start === args.trim().length) {
      assertExact(args);
      return piece.value;
    }
  }
  throw new BrokenPlan(`"${settings.arguments.join('.')}" must be a JSON object.`);
}

/** Like `valueAt`, but no key on the way may have a look-alike that holds a value. */
function exactlyAt(value: Json | undefined, [key, ...rest]: readonly string[]): Json | undefined {
  if (key === undefined) return value;
  if (!isObject(value)) return undefined;
  const folded = foldKey(key);
  if (Object.keys(value).some((other) => other !== key && foldKey(other) === folded && value[other] !== null)) {
    throw new BrokenPlan(`Spell the key "${key}" exactly so, and only once.`);
  }
  return exactlyAt(valueAt(value, [key]), rest);
}

/** A copy of `value` with `replacement` at `path`. */
export function withValue(value: Json | undefined, [key, ...rest]: readonly string[], replacement: Json): Json {
  if (key === undefined) return replacement;
  return { ...(isObject(value) ? value : {}), [key]: withValue(valueAt(value, [key]), rest, replacement) };
}
