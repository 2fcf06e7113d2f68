import type { ASTNode } from '@marcbachmann/cel-js';
import type { Kind, Value } from './values.ts';

/** What is known of a value at load time. Whatever is absent is unknown, and is checked at run time alone. */
export interface Type {
  kind?: Kind;
  item?: () => Type;
  field?: (name: string) => Field | undefined;
  /** Every field that may be read. */
  names?: readonly string[];
  /** Every value that its schema allows. */
  choices?: readonly Value[];
}

export interface Field {
  type: Type;
  optional?: boolean;
  /** Computes the field, for a value that is not a map. */
  from?: (value: Value) => Value;
}

export const ANY: Type = {};
export const BOOL: Type = { kind: 'bool' };
export const NUMBER: Type = { kind: 'number' };
export const STRING: Type = { kind: 'string' };
export const TIMESTAMP: Type = { kind: 'timestamp' };
export const DURATION: Type = { kind: 'duration' };

export function listOf(item: Type): Type {
  return { kind: 'list', item: () => item };
}

/** What holds of a value that has any one of `types`. */
export function either(types: readonly Type[]): Type {
  const [first = ANY] = types;
  if (types.every((type) => type === first)) return first;
  return types.every((type) => type.kind === first.kind) ? { kind: first.kind } : ANY;
}

/** A compiled piece of an expression, which runs against an `S`. */
export interface Term<S> {
  type: Type;
  /** Throws `Fault`. */
  run(scope: S): Value;
  /** For a chain of fields: undefined where `run` would fail for lack of one. */
  peek?: (scope: S) => Value | undefined;
  /** The value of a literal. */
  constant?: Value;
  /** For a chain of fields from a variable, such as `args.address.zip`. */
  path?: string;
  /** The optional paths that it reads with no guard. */
  unguarded: readonly string[];
  /** The paths that are present when it is true, and when it is false. */
  ifTrue?: readonly string[];
  ifFalse?: readonly string[];
}

/** What the author of an expression must fix. `offset` counts from the start of its text. */
export class Mistake extends Error {
  readonly offset: number;

  constructor(message: string, offset = 0) {
    super(message);
    this.offset = offset;
  }
}

/** A function that is compiled with its arguments in view. A method's receiver comes first. */
export type Special<S> = (args: Term<S>[], node: ASTNode, language: Language<S>) => Term<S>;

/** What an expression may name, and how to speak of it. */
export interface Language<S> {
  variable(name: string): Term<S> | undefined;
  variables: readonly string[];
  functions: ReadonlyMap<string, Special<S>>;
  /** A piece of the expression, fit for a message. */
  show(text: string): string;
  /** Reports a likely slip that does not stop the load. */
  warn(message: string, offset: number): void;
}

export function sourceOf(node: ASTNode): string {
  return node.input.slice(node.start, node.end);
}

export function unguardedIn<S>(terms: readonly Term<S>[]): string[] {
  return [...new Set(terms.flatMap((term) => term.unguarded))];
}

/** The optional paths that `term` still reads with no guard once `present` are known to be there. */
export function guarded<S>(term: Term<S>, present: readonly string[] = []): string[] {
  return term.unguarded.filter((path) => !present.some((known) => known === path || known.startsWith(`${path}.`)));
}
