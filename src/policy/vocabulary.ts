import { LRUCache } from 'lru-cache';
import { type Json, tryParse } from '../json/json.ts';
import { apply } from './cel/apply.ts';
import {
  ANY,
  BOOL,
  listOf,
  Mistake,
  type Special,
  STRING,
  sourceOf,
  type Term,
  TIMESTAMP,
  type Type,
} from './cel/term.ts';
import { Fault, step, type Value } from './cel/values.ts';
import { commands, parsingSteps, wordsOf } from './commands.ts';
import type { Facts, PastCall, Scope } from './expression.ts';
import { compilePattern, type Pattern } from './pattern.ts';
import type { Place } from './place.ts';
import { readPattern } from './scalars.ts';

/** The keys under which a scope's memo holds what only `release` and `plans.when` see. */
export const RESULT_TEXT = Symbol('text');
export const PLAN = Symbol('plan');

export function memoized(scope: Scope, key: unknown, compute: (scope: Scope) => Value): Value {
  let value = scope.memo.get(key) as Value | undefined;
  if (value === undefined) {
    value = compute(scope);
    scope.memo.set(key, value);
  }
  return value;
}

/** Every name that some expression can see. */
export function variables(args: Type, vars: Type): ReadonlyMap<string, Term<Scope>> {
  const fact = (name: Exclude<keyof Facts, 'calls'>, type: Type) =>
    [name, { type, run: ({ facts }: Scope) => facts[name] ?? null, path: name, unguarded: [] }] as const;
  const extra = (name: string, type: Type, run: (scope: Scope) => Value) =>
    [name, { type, run, unguarded: [] }] as const;
  const parseResult = (scope: Scope) => tryParse(scope.memo.get(RESULT_TEXT) as string) ?? null;
  return new Map<string, Term<Scope>>([
    fact('args', args),
    fact('effect', ANY),
    fact('tool', STRING),
    fact('tenant', STRING),
    fact('vars', vars),
    fact('model', STRING),
    fact('now', TIMESTAMP),
    fact('tainted', BOOL),
    extra('text', STRING, ({ memo }) => memo.get(RESULT_TEXT) as string),
    extra('result', ANY, (scope) => memoized(scope, parseResult, parseResult)),
    extra('plan', ANY, ({ memo }) => memo.get(PLAN) as Json),
  ]);
}

/** `calls(name)`. `argsOf` gives the type of a tool's arguments; it gets no name if that is known only at run time. */
export function callsFunction(argsOf: (name: Term<Scope>, offset: number) => Type): Special<Scope> {
  return ([name, extra], node) => {
    if (!name || extra || (name.type.kind ?? 'string') !== 'string') {
      throw new Mistake('calls() takes the name of a tool, as in calls("getOrder").', node.start);
    }
    const fields = new Map(Object.entries({ args: argsOf(name, node.start), text: STRING, result: ANY, name: STRING }));
    const call: Type = {
      kind: 'map',
      names: [...fields.keys()],
      field: (key) => (fields.has(key) ? { type: fields.get(key) ?? ANY } : undefined),
    };
    const run = (scope: Scope) => {
      const tool = name.run(scope);
      if (typeof tool !== 'string') throw new Fault('calls() needs the name of a tool');
      return memoized(scope, tool, ({ facts }) => facts.calls(tool).map(callValue));
    };
    return { type: listOf(call), run, unguarded: name.unguarded };
  };
}

function callValue({ name, arguments: args, text }: PastCall): Value {
  let result: Json | undefined;
  return {
    name,
    args,
    text: text ?? null,
    get result() {
      if (result === undefined) result = (text === undefined ? null : tryParse(text)) ?? null;
      return result;
    },
  };
}

const MAX_PATTERN = 1000;
const patterns = new LRUCache<string, Pattern>({ max: 100, memoMethod: compilePattern });

function patternAtRunTime(source: string): Pattern {
  try {
    if (source.length <= MAX_PATTERN) return patterns.memo(source);
  } catch {
    // The engine's words would quote the pattern, which may come from `vars`.
  }
  throw new Fault(`matches() needs an RE2 pattern of at most ${MAX_PATTERN} characters`);
}

export function matchesFunction(place: Place): Special<Scope> {
  return (args, node, { show }) => {
    const source = args[1]?.constant;
    const fixed = typeof source === 'string' ? readPattern(source, place, node.start) : undefined;
    const run = (text: Value, pattern: Value) => {
      step((text as string).length >> 4);
      return (fixed ?? patternAtRunTime(pattern as string)).test(text as string);
    };
    const overloads = [{ parameters: ['string', 'string'] as const, returns: () => BOOL, run }];
    return apply({ overloads, args, shown: show(sourceOf(node)), offset: node.start });
  };
}

/** A string, which also has the fields `name` and `args`. */
const COMMAND: Type = {
  kind: 'string',
  names: ['name', 'args'],
  field(name) {
    if (name === 'name') return { type: STRING, from: (entry) => wordsOf(entry as string)[0] ?? '' };
    return name === 'args' ? { type: listOf(STRING), from: (entry) => wordsOf(entry as string).slice(1) } : undefined;
  },
};

export const commandsFunction: Special<Scope> = (args, node, { show }) => {
  const run = (line: Value) => {
    step(parsingSteps(line as string));
    return commands(line as string);
  };
  const overloads = [{ parameters: ['string'] as const, returns: () => listOf(COMMAND), run }];
  return apply({ overloads, args, shown: show(sourceOf(node)), offset: node.start });
};

/** A scope for an expression that loading has shown to read only `facts` and the value under `key`. */
export function partialScope(facts: Partial<Facts>, key: symbol, value: Json): Scope {
  return { facts: facts as Facts, memo: new Map([[key, value]]) };
}
