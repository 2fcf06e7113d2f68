import { visible } from '../text/visible.ts';

/** Slips that YAML, a key's type and an expression can each run into. */
export const SEPARATOR = 'a number cannot hold a thousands separator. Write 1000, not 1,000.';
export const CURRENCY = 'a number cannot hold a currency sign. Write 50, not $50.';
export const NO_BREAK_SPACE = 'this is a no-break space. Type an ordinary one.';

export interface PolicyProblem {
  file: string;
  line: number;
  column: number;
  /** The cause and the likely fix. Never holds a key or a substituted value. */
  message: string;
}

export function formatProblem({ file, line, column, message }: PolicyProblem): string {
  return visible(`${file}:${line}:${column}: ${message}`);
}

/** A policy that cannot be loaded. The message has one line for each problem. */
export class PolicyError extends Error {
  readonly problems: readonly PolicyProblem[];

  constructor(problems: readonly PolicyProblem[]) {
    super(problems.map(formatProblem).join('\n'));
    this.problems = problems;
  }
}

/** The one of `known` that `word` is most likely a slip for. */
export function closest(word: string, known: readonly string[]): string | undefined {
  const plain = (text: string) => text.slice(0, 64).toLowerCase().replace(/[_-]/g, '');
  let best: string | undefined;
  let least = Math.max(1, Math.floor(word.length / 3)) + 1;
  for (const name of known) {
    const edits = distance(plain(word), plain(name));
    if (edits < least) [best, least] = [name, edits];
  }
  return best;
}

/** A sentence that proposes one of `known` in place of `word`, or lists them. */
export function suggest(word: string, known: readonly string[]): string {
  const meant = closest(word, known) ?? known.find((name) => word.length > 3 && name.startsWith(word));
  if (meant !== undefined) return `Did you mean \`${meant}\`?`;
  if (known.length === 0) return 'None is defined.';
  return `Use one of: ${known.slice(0, 24).join(', ')}${known.length > 24 ? ', …' : '.'}`;
}

/** Edits from `a` to `b`, where swapping two neighbours is one. */
function distance(a: string, b: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number) => rows[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 0; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Number.POSITIVE_INFINITY;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1), swap));
    }
  }
  return at(a.length, b.length);
}
