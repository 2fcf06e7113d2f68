import type { Json } from '../json/json.ts';
import { literal } from './cel/apply.ts';
import { compile } from './cel/compiler.ts';
import { parse } from './cel/parse.ts';
import { ANY, guarded, Mistake, type Term, type Type } from './cel/term.ts';
import { describeKind, Fault, type Kind, kindOf, resetSteps, type Value } from './cel/values.ts';
import { type Expression, ExpressionError, type Scope } from './expression.ts';
import type { Place } from './place.ts';
import { suggest } from './problems.ts';
import { callsFunction, commandsFunction, matchesFunction, memoized, variables } from './vocabulary.ts';

/** What a whole policy gives its expressions. */
export interface World {
  vars: Type;
  varNames: string[];
  /** Notes that `calls(name)` is read, and gives the type of that tool's arguments. Throws `Mistake`. */
  recall(name: string | undefined, place: Place, offset: number): Type;
}

/** Where an expression stands: what it may read, and what it must give. */
export interface Site<T> {
  sees: readonly string[];
  gives: readonly Kind[];
  /** Makes the result from a value of one of those kinds. May throw `Fault`. */
  convert?: (value: Value) => T;
  /** Paths that are known to be there whenever the result matters. */
  present?: readonly string[];
}

/** `reads` holds the variables that it depends on, through `let` too, and `calls`. */
export interface Compiled {
  term: Term<Scope>;
  reads: ReadonlySet<string>;
}

export const CALL_FACTS = ['args', 'tool', 'tenant', 'vars', 'model', 'now', 'tainted', 'calls'];
const RESERVED = ['args', 'effect', 'tenant', 'vars', 'model', 'now', 'tainted', 'true', 'false', 'null', 'in'];
const MAX_LET_DEPTH = 32;

/** Stands in for what did not compile. The load fails, so it never runs. */
const BROKEN: Compiled = { term: { type: ANY, run: () => null, unguarded: [] }, reads: new Set(['args']) };

/** The names of one `let` section, over those of the section around it and the built-in ones. */
export class Names {
  private readonly compiled = new Map<string, Compiled>();
  private readonly open: string[] = [];
  private readonly builtIn: ReadonlyMap<string, Term<Scope>>;
  private readonly world: World;
  private readonly own: { key?: string; args: Type; lets: Record<string, Json>; place: Place; outer?: Names };

  constructor(world: World, own: Names['own']) {
    this.world = world;
    this.own = own;
    this.builtIn = variables(own.args, world.vars);
  }

  /** Compiles every `let`, so that a mistake shows even in one that nothing uses. */
  checkLets(): void {
    for (const name of Object.keys(this.own.lets)) {
      const place = this.own.place.at(name);
      if (RESERVED.includes(name)) place.keyProblem('this name is built in. Choose another.');
      else if (!/^[A-Za-z_]\w*$/.test(name)) place.keyProblem('a name may hold only letters, digits and _.');
      else this.lookUp(name);
    }
  }

  expression<T>(source: Json, place: Place, site: Site<T>): Expression<T> & Compiled {
    const compiled = this.compile(source, place, site.sees);
    const { term, reads } = compiled;
    const { gives, convert } = site;
    const wrongKind = (kind: Kind) =>
      `gives ${describeKind(kind)}, but must give ${gives.map(describeKind).join(' or ')}`;
    if (term.type.kind && !gives.includes(term.type.kind)) place.problem(`this ${wrongKind(term.type.kind)}.`);
    for (const name of compiled === BROKEN ? [] : reads) {
      if (site.sees.includes(name)) continue;
      if (name === 'effect' && site.sees.includes('now')) {
        place.problem('`effect` is the answer of a preview, and this tool has none. Add preview: { url: ... }.');
      } else place.problem(`\`${name}\` is not known here, where an expression sees ${site.sees.join(', ')}.`);
    }
    for (const path of guarded(term, site.present)) {
      const name = path.slice('vars.'.length);
      const shown = place.show(path);
      if (path.startsWith('vars.'))
        place.problem(`${shown} is not set under \`vars\`. ${suggest(name, this.world.varNames)}`);
      else
        place.problem(`${shown} is optional. Test it first with has(), or list it under \`required\` in the schema.`);
    }

    const evaluate = (scope: Scope): T => {
      try {
        resetSteps();
        const value = term.run(scope);
        if (!gives.includes(kindOf(value))) throw new Fault(`it ${wrongKind(kindOf(value))}`);
        return convert ? convert(value) : (value as T);
      } catch (error) {
        // A string or a list that outgrows the engine is a fault of this call as well.
        if (error instanceof Fault || error instanceof RangeError) throw new ExpressionError(error.message);
        throw error;
      }
    };
    return { evaluate, term, reads };
  }

  private compile(source: Json, place: Place, sees: readonly string[] = []): Compiled {
    const reads = new Set<string>();
    if (typeof source !== 'string') return { term: literal(source), reads };
    const variable = (name: string) => {
      const given = sees.includes(name) && name !== 'tool';
      const found = given ? undefined : this.lookUp(name);
      for (const read of found?.reads ?? (this.builtIn.has(name) ? [name] : [])) reads.add(read);
      return found?.term ?? this.builtIn.get(name);
    };
    const calls = callsFunction(({ constant, path }, offset) => {
      reads.add('calls');
      if (typeof constant === 'string') return this.world.recall(constant, place, offset);
      // The check of the top-level names has no tool; each tool that uses one compiles it again.
      if (path === 'tool' && this.own.key === undefined) return ANY;
      return this.world.recall(path === 'tool' ? this.own.key : undefined, place, offset);
    });
    const functions = new Map(Object.entries({ calls, matches: matchesFunction(place), commands: commandsFunction }));
    const known = [...this.letNames(), ...this.builtIn.keys(), 'true', 'false', 'null'];
    try {
      const language = { variable, variables: known, functions, show: place.show, warn: place.warn.bind(place) };
      return { term: compile(parse(source, place.detail), language), reads };
    } catch (error) {
      if (error instanceof RangeError) place.problem('this expression is too long. Split it with `let`.');
      else if (error instanceof Mistake) place.problem(error.message, error.offset);
      else throw error;
      return BROKEN;
    }
  }

  private letNames(): string[] {
    return [...Object.keys(this.own.lets), ...(this.own.outer?.letNames() ?? [])];
  }

  private lookUp(name: string): Compiled | undefined {
    const { lets, place, outer } = this.own;
    if (!Object.hasOwn(lets, name) || RESERVED.includes(name)) return outer?.lookUp(name);
    const known = this.compiled.get(name);
    if (known) return known;
    if (this.open.includes(name)) {
      const cycle = [...this.open.slice(this.open.indexOf(name)), name].join(' -> ');
      throw new Mistake(`these names form a cycle: ${cycle}. Define one of them without the others.`);
    }
    if (this.open.length >= MAX_LET_DEPTH) throw new Mistake(`names depend on names over ${MAX_LET_DEPTH} deep.`);
    this.open.push(name);
    const { term, reads } = this.compile(lets[name] as Json, place.at(name));
    this.open.pop();
    const compiled = { term: { ...term, run: (scope: Scope) => memoized(scope, term, term.run) }, reads };
    this.compiled.set(name, compiled);
    return compiled;
  }
}
