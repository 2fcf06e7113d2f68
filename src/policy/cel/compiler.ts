import type { ASTNode } from '@marcbachmann/cel-js';
import { suggest } from '../problems.ts';
import { apply, fold, literal } from './apply.ts';
import { FUNCTIONS, OPERATORS, type Overload, TYPE_NAMES } from './library.ts';
import { choice, junction, LOOPS, Loop, not, type Test } from './logic.ts';
import {
  ANY,
  BOOL,
  either,
  guarded,
  type Language,
  listOf,
  Mistake,
  sourceOf,
  type Term,
  type Type,
  unguardedIn,
} from './term.ts';
import { TIME_FIELDS } from './time.ts';
import { describeKind, equal, Fault, kindOf, member, resetSteps, type Value } from './values.ts';

/**
 * Turns CEL's syntax tree into closures, or throws `Mistake`. The parser's own evaluator is not used: it keeps whole
 * numbers and decimals apart, adds in binary, and takes a map with a `constructor` key for an instance of a class.
 */
export function compile<S>(node: ASTNode, language: Language<S>): Term<S> {
  resetSteps();
  return new Compiler(language).term(node);
}

type Operand = Pick<Term<unknown>, 'type' | 'constant'>;

class Compiler<S> {
  private readonly language: Language<S>;

  constructor(language: Language<S>) {
    this.language = language;
  }

  term(node: ASTNode): Term<S> {
    switch (node.op) {
      case 'value':
        return this.value(node.args, node);
      case 'id':
        return this.variable(node.args, node);
      case '.':
      case '.?':
        return this.select(node.args[0], literal(node.args[1]), node);
      case '[]':
      case '[?]':
        return this.select(node.args[0], this.term(node.args[1]), node);
      case 'call':
        return this.call(node.args[0], node.args[1], node);
      case 'rcall':
        return this.call(node.args[0], [node.args[1], ...node.args[2]], node);
      case 'list':
        return this.list(node.args, node);
      case 'map':
        return this.map(node.args, node);
      case '?:':
        return choice(this.test(node.args[0]), this.term(node.args[1]), this.term(node.args[2]));
      case '||':
      case '&&':
        return junction(node.op === '||', this.test(node.args[0]), this.test(node.args[1]));
      case '!_':
        return not(this.test(node.args));
      case '==':
        return this.equality(node.args, node);
      case '!=':
        return not(this.equality(node.args, node));
      default:
        return this.operator(node.op, node.op === '-_' ? [node.args] : node.args, node);
    }
  }

  private show(node: ASTNode): string {
    return this.language.show(sourceOf(node));
  }

  private test(node: ASTNode): Test<S> {
    const term = this.term(node);
    const { kind } = term.type;
    const shown = this.show(node);
    if (kind && kind !== 'bool') throw new Mistake(`${shown} is ${describeKind(kind)}, not true or false.`, node.start);
    const run = (scope: S) => {
      const value = term.run(scope);
      if (typeof value === 'boolean') return value;
      throw new Fault(`${shown} is ${describeKind(kindOf(value))}, not true or false`);
    };
    return { ...term, run };
  }

  private value(value: unknown, node: ASTNode): Term<S> {
    if (typeof value === 'object' && value !== null) {
      throw new Mistake('bytes and unsigned numbers are not supported. Write a string or a number.', node.start);
    }
    return literal(typeof value === 'bigint' ? Number(value) : (value as Value));
  }

  private variable(name: string, node: ASTNode): Term<S> {
    const term = this.language.variable(name);
    if (term) return term;
    const kind = TYPE_NAMES.get(name);
    if (kind) return literal(kind);
    throw new Mistake(`unknown name ${this.show(node)}. ${suggest(name, this.language.variables)}`, node.start);
  }

  private select(from: ASTNode, key: Term<S>, node: ASTNode): Term<S> {
    const target = this.term(from);
    const { kind, names, item } = target.type;
    const name = typeof key.constant === 'string' ? key.constant : undefined;
    const field = name === undefined ? undefined : target.type.field?.(name);
    if (name !== undefined && names && !field) {
      throw new Mistake(`${this.show(from)} has no ${this.language.show(name)}. ${suggest(name, names)}`, node.pos);
    }
    if (!field && kind && kind !== 'map' && (kind !== 'list' || name !== undefined)) {
      const advice = name === 'length' || name === 'size' ? ' Use size().' : '';
      throw new Mistake(`${this.show(from)} is ${describeKind(kind)}, which has no fields.${advice}`, node.pos);
    }

    const [whole, part] = [this.show(node), this.show(from)];
    const read = field?.from ?? member;
    const reach = target.peek ?? target.run;
    const path = target.path && name !== undefined ? `${target.path}.${name}` : undefined;
    return {
      type: field?.type ?? item?.() ?? ANY,
      run(scope) {
        const container = target.run(scope);
        const value = read(container, key.run(scope));
        if (value !== undefined) return value;
        const found = kindOf(container);
        throw new Fault(
          found === 'map' || found === 'list' ? `${whole} is missing` : `${part} is ${describeKind(found)}`,
        );
      },
      peek(scope) {
        const container = reach(scope);
        return container === undefined ? undefined : read(container, key.run(scope));
      },
      path,
      unguarded: [...unguardedIn([target, key]), ...(path && field?.optional ? [path] : [])],
    };
  }

  private list(nodes: ASTNode[], node: ASTNode): Term<S> {
    const items = nodes.map((item) => this.term(item));
    const type = listOf(either(items.map((item) => item.type)));
    const run = (scope: S) => items.map((item) => item.run(scope));
    return fold({ type, run, unguarded: unguardedIn(items) }, items, node.start);
  }

  private map(nodes: [ASTNode, ASTNode][], node: ASTNode): Term<S> {
    const entries = nodes.map(([key, value]) => [this.term(key), this.term(value)] as const);
    const entry = ([key, value]: (typeof entries)[number], scope: S) => {
      const name = key.run(scope);
      if (typeof name === 'object') throw new Fault(`a map's key is ${describeKind(kindOf(name))}`);
      return [name, value.run(scope)];
    };
    const run = (scope: S): Value => Object.fromEntries(entries.map((pair) => entry(pair, scope)));
    return fold({ type: { kind: 'map' }, run, unguarded: unguardedIn(entries.flat()) }, entries.flat(), node.start);
  }

  private equality([first, second]: [ASTNode, ASTNode], node: ASTNode): Test<S> {
    const [left, right] = [this.term(first), this.term(second)];
    this.comparable(left, right, node);
    const test: Test<S> = {
      type: BOOL,
      run: (scope) => equal(left.run(scope), right.run(scope)),
      unguarded: unguardedIn([left, right]),
    };
    if (right.constant === true) return { ...test, ifTrue: left.ifTrue, ifFalse: left.ifFalse };
    if (right.constant === false) return { ...test, ifTrue: left.ifFalse, ifFalse: left.ifTrue };
    return test;
  }

  /** A comparison that can never hold would switch a deny rule off without a word. */
  private comparable(left: Operand, right: Operand, node: ASTNode): void {
    const [a, b] = [left.type.kind, right.type.kind];
    if (a && b && a !== b && a !== 'null' && b !== 'null') {
      const kinds = `${describeKind(a)} with ${describeKind(b)}`;
      throw new Mistake(`${this.show(node)} compares ${kinds}, and those are never equal.`, node.start);
    }
    this.checkChoices(left.type, [right.constant], node);
    this.checkChoices(right.type, [left.constant], node);
  }

  /** So would a word that an `enum` lacks. It is only a warning, since a rule may be a second safeguard. */
  private checkChoices({ choices }: Type, values: readonly (Value | undefined)[], node: ASTNode): void {
    const word = choices && values.find((value) => typeof value === 'string' && !choices.includes(value));
    if (typeof word !== 'string') return;
    this.language.warn(`the schema's enum has no ${this.language.show(word)}, so no call matches it.`, node.start);
  }

  private apply(overloads: Overload[], args: Term<S>[], node: ASTNode): Term<S> {
    return fold(apply({ overloads, args, shown: this.show(node), offset: node.start }), args, node.start);
  }

  private operator(name: string, nodes: ASTNode[], node: ASTNode): Term<S> {
    const args = nodes.map((arg) => this.term(arg));
    const term = this.apply(OPERATORS[name] ?? [], args, node);
    const [key, container] = args;
    if (name !== 'in' || !key || !container) return term;
    if (container.type.item) this.comparable(key, { type: container.type.item() }, node);
    if (Array.isArray(container.constant)) this.checkChoices(key.type, container.constant, node);
    if (!container.path || typeof key.constant !== 'string') return term;
    return { ...term, ifTrue: [`${container.path}.${key.constant}`] };
  }

  private call(name: string, nodes: ASTNode[], node: ASTNode): Term<S> {
    if (LOOPS.includes(name)) return this.loop(name, nodes, node);
    const args = nodes.map((arg) => this.term(arg));
    if (name === 'has' || name === 'orValue') return this.presence(name, args, node);
    const special = this.language.functions.get(name);
    if (special) return special(args, node, this.language);
    const overloads = Object.hasOwn(FUNCTIONS, name) ? FUNCTIONS[name] : undefined;
    if (overloads) {
      // A zone that is misspelt shows at any time.
      if (Object.hasOwn(TIME_FIELDS, name)) this.apply(overloads, [literal(new Date(0)), ...args.slice(1)], node);
      return this.apply(overloads, args, node);
    }
    const known = [...this.language.functions.keys(), 'has', 'orValue', ...LOOPS, ...Object.keys(FUNCTIONS)];
    throw new Mistake(`unknown function ${this.language.show(name)}. ${suggest(name, known)}`, node.start);
  }

  /** Null counts as absent: models send it for an argument that they mean to leave out. */
  private presence(name: 'has' | 'orValue', args: Term<S>[], node: ASTNode): Term<S> {
    const [field, fallback] = args;
    if (!field?.peek || args.length !== (name === 'has' ? 1 : 2)) {
      const example = name === 'has' ? 'has(args.note)' : 'args.?note.orValue("")';
      throw new Mistake(`${name}() takes a field, as in ${example}.`, node.start);
    }
    const { peek } = field;
    const present = field.path ? [field.path] : [];
    const unguarded = [...guarded(field, present), ...(fallback?.unguarded ?? [])];
    if (!fallback) return { type: BOOL, run: (scope) => (peek(scope) ?? null) !== null, unguarded, ifTrue: present };
    return { type: either([field.type, fallback.type]), run: (scope) => peek(scope) ?? fallback.run(scope), unguarded };
  }

  private loop(name: string, [from, variable, body, ...rest]: ASTNode[], node: ASTNode): Term<S> {
    if (!from || variable?.op !== 'id' || !body || rest.length > (name === 'map' ? 1 : 0)) {
      throw new Mistake(`${name}() takes a name and an expression, as in args.items.${name}(i, i > 0).`, node.start);
    }
    const range = this.term(from);
    const { kind } = range.type;
    if (kind && kind !== 'list' && kind !== 'map') {
      throw new Mistake(`${this.show(from)} is ${describeKind(kind)}, not a list.`, from.start);
    }
    const loop = new Loop(range, this.show(from));
    const inner = new Compiler({
      ...this.language,
      variable: (wanted) => (wanted === variable.args ? loop.variable : this.language.variable(wanted)),
      variables: [variable.args, ...this.language.variables],
    });
    if (name === 'all' || name === 'exists') return loop.quantify(name === 'exists', inner.test(body));
    if (name === 'map' && !rest[0]) return loop.collect(undefined, inner.term(body));
    const matches = loop.collect(inner.test(body), rest[0] && inner.term(rest[0]));
    if (name !== 'exists_one') return matches;
    return { ...matches, type: BOOL, run: (scope) => (matches.run(scope) as Value[]).length === 1 };
  }
}
