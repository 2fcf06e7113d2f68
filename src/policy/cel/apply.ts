import type { Overload } from './library.ts';
import { either, Mistake, type Term, unguardedIn } from './term.ts';
import { describeKind, Fault, type Kind, kindOf, type Value } from './values.ts';

export interface Application<S> {
  overloads: readonly Overload[];
  args: readonly Term<S>[];
  /** The whole application, fit for a message. */
  shown: string;
  offset: number;
}

/** Applies an operator or a function. Kinds that are known are checked now, and all of them on every run. */
export function apply<S>({ overloads, args, shown, offset }: Application<S>): Term<S> {
  const list = (kinds: readonly (Kind | 'any' | undefined)[]) =>
    kinds.map((kind) => describeKind(kind === 'any' ? undefined : kind)).join(' and ') || 'nothing';
  const mismatch = (kinds: (Kind | undefined)[], wanted: readonly Overload[]) =>
    `${shown} has ${list(kinds)}, but needs ${wanted.map(({ parameters }) => list(parameters)).join(', or ')}`;

  const types = args.map((arg) => arg.type);
  const known = types.map((type) => type.kind);
  const possible = overloads.filter(
    ({ parameters }) =>
      parameters.length === args.length &&
      parameters.every((kind, at) => kind === 'any' || known[at] === undefined || known[at] === kind),
  );
  if (possible.length === 0) throw new Mistake(`${mismatch(known, overloads.slice(0, 3))}.`, offset);

  const run = (scope: S): Value => {
    const values = args.map((arg) => arg.run(scope));
    for (const overload of possible) if (accepts(overload, values)) return overload.run(...values);
    throw new Fault(mismatch(values.map(kindOf), possible.slice(0, 2)));
  };
  return { type: either(possible.map(({ returns }) => returns(types))), run, unguarded: unguardedIn(args) };
}

function accepts({ parameters }: Overload, values: Value[]): boolean {
  for (let at = 0; at < values.length; at++) {
    if (parameters[at] !== 'any' && parameters[at] !== kindOf(values[at] as Value)) return false;
  }
  return true;
}

/** Works out a term whose arguments are literals, so that `duration("soon")` is a mistake at load time. */
export function fold<S>(term: Term<S>, args: readonly Term<S>[], offset: number): Term<S> {
  if (args.some((arg) => arg.constant === undefined)) return term;
  try {
    // Literals never look at the scope.
    return { ...literal(term.run(undefined as S)), type: term.type };
  } catch (error) {
    throw error instanceof Fault ? new Mistake(`${error.message}.`, offset) : error;
  }
}

export function literal<S>(constant: Value): Term<S> {
  return { type: { kind: kindOf(constant) }, run: () => constant, constant, unguarded: [] };
}
