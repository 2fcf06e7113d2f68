import type { JsonObject } from '../json/json.ts';
import { TooCostly } from './effort.ts';
import { extraKeys } from './extras.ts';
import { MAX_PROBLEMS, type Problem, sentence } from './problem.ts';
import { assertStrict } from './strict.ts';
import { Validator } from './validator.ts';

/** The JSON Schema of a tool's arguments. */
export interface Schema {
  readonly source: JsonObject;
  /** Undefined if the arguments are valid. Otherwise words for the model: what is wrong, and what to do. */
  check(args: JsonObject): string | undefined;
}

/** A schema from a request. Never throws, skips what it cannot read, and costs nothing until it is used. */
export function offeredSchema(parameters: JsonObject | undefined): Schema {
  const source = parameters ?? {};
  return { source, check: (args) => check(source, args, false) };
}

/** A schema from the policy. Throws on anything that would go unchecked, and holds values to their `format` too. */
export function registeredSchema(parameters: JsonObject): Schema {
  assertStrict(parameters);
  return { source: parameters, check: (args) => check(parameters, args, true) };
}

function check(source: JsonObject, args: JsonObject, checksFormats: boolean): string | undefined {
  const validator = new Validator(source, checksFormats);
  let problems: Problem[];
  try {
    problems = [...validator.problems(source, args), ...extraKeys(source, args, validator.effort)];
  } catch (error) {
    if (!(error instanceof TooCostly)) throw error;
    return `The arguments could not be checked: ${error.message}. Send shorter or simpler values.`;
  }
  if (problems.length === 0) return undefined;
  // One sentence for each argument.
  const sentences = new Map(problems.map((problem) => [problem.path.length ? problem.path.join() : problem, problem]));
  const words = [...sentences.values()].slice(0, MAX_PROBLEMS).map(sentence);
  return `${words.join(' ')} Call the tool again with corrected arguments.`;
}
