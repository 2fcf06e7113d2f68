import { ANY, BOOL, either, guarded, listOf, STRING, type Term, type Type } from './term.ts';
import { describeKind, Fault, keysOf, kindOf, step, type Value, type ValueMap } from './values.ts';

/** A term whose value has been checked to be true or false. */
export interface Test<S> extends Term<S> {
  run(scope: S): boolean;
}

/** What a discarded fault counts as: throwing is far slower than a plain step. */
const FAULT_STEPS = 100;

function attempt<S>(test: Test<S>, scope: S): boolean | Fault {
  try {
    return test.run(scope);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    step(FAULT_STEPS);
    return error;
  }
}

const common = (a: readonly string[] = [], b: readonly string[] = []) => a.filter((path) => b.includes(path));
const union = (a: readonly string[] = [], b: readonly string[] = []) => [...new Set([...a, ...b])];

export function not<S>(test: Test<S>): Test<S> {
  const { unguarded, ifTrue, ifFalse } = test;
  return { type: BOOL, run: (scope) => !test.run(scope), unguarded, ifTrue: ifFalse, ifFalse: ifTrue };
}

/** `||` if `decisive` is true, else `&&`. As in CEL, a side that decides the matter hides a fault in the other. */
export function junction<S>(decisive: boolean, left: Test<S>, right: Test<S>): Test<S> {
  const [decides, goesOn] = decisive ? (['ifTrue', 'ifFalse'] as const) : (['ifFalse', 'ifTrue'] as const);
  return {
    type: BOOL,
    run(scope) {
      const first = attempt(left, scope);
      if (first === decisive || right.run(scope) === decisive) return decisive;
      if (first instanceof Fault) throw first;
      return first;
    },
    unguarded: union(guarded(left, right[goesOn]), guarded(right, left[goesOn])),
    [goesOn]: union(left[goesOn], right[goesOn]),
    [decides]: common(left[decides], right[decides]),
  };
}

export function choice<S>(test: Test<S>, yes: Term<S>, no: Term<S>): Term<S> {
  const present = (outcome: boolean) => {
    const side = outcome ? 'ifTrue' : 'ifFalse';
    const [byYes, byNo] = [union(test.ifTrue, yes[side]), union(test.ifFalse, no[side])];
    if (no.constant === !outcome) return byYes;
    return yes.constant === !outcome ? byNo : common(byYes, byNo);
  };
  return {
    type: either([yes.type, no.type]),
    run: (scope) => (test.run(scope) ? yes.run(scope) : no.run(scope)),
    unguarded: union(test.unguarded, union(guarded(yes, test.ifTrue), guarded(no, test.ifFalse))),
    ifTrue: present(true),
    ifFalse: present(false),
  };
}

export const LOOPS = ['all', 'exists', 'exists_one', 'filter', 'map'];

/** A loop over a list's items or a map's keys. */
export class Loop<S> {
  /** The loop's variable. One slot is enough, since evaluation is synchronous and no term contains itself. */
  readonly variable: Term<S>;
  private item: Value = null;
  private readonly range: Term<S>;
  private readonly shown: string;

  constructor(range: Term<S>, shown: string) {
    this.range = range;
    this.shown = shown;
    const type = range.type.kind === 'map' ? STRING : (range.type.item?.() ?? ANY);
    this.variable = { type, run: () => this.item, unguarded: [] };
  }

  /** `exists` if `decisive` is true, else `all`. An item that decides the matter hides a fault at another. */
  quantify(decisive: boolean, test: Test<S>): Term<S> {
    return this.term(BOOL, test.unguarded, (items, scope) => {
      let fault: Fault | undefined;
      for (this.item of items) {
        const outcome = attempt(test, scope);
        if (outcome === decisive) return decisive;
        if (outcome instanceof Fault) fault ??= outcome;
      }
      if (fault) throw fault;
      return !decisive;
    });
  }

  collect(test: Test<S> | undefined, transform = this.variable): Term<S> {
    const unguarded = union(test?.unguarded, guarded(transform, test?.ifTrue));
    return this.term(listOf(transform.type), unguarded, (items, scope) => {
      const results: Value[] = [];
      for (this.item of items) if (!test || test.run(scope)) results.push(transform.run(scope));
      return results;
    });
  }

  private term(type: Type, unguarded: readonly string[], body: (items: Value[], scope: S) => Value): Term<S> {
    const run = (scope: S) => {
      const range = this.range.run(scope);
      const kind = kindOf(range);
      if (kind !== 'list' && kind !== 'map') throw new Fault(`${this.shown} is ${describeKind(kind)}, not a list`);
      const items = kind === 'list' ? (range as Value[]) : keysOf(range as ValueMap);
      step(items.length);
      return body(items, scope);
    };
    return { type, run, unguarded: union(this.range.unguarded, unguarded) };
  }
}
