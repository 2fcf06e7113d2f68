import { createRequire } from 'node:module';
import type { ASTNode, Environment, ParseError } from '@marcbachmann/cel-js';
import { CURRENCY, NO_BREAK_SPACE, SEPARATOR } from '../problems.ts';
import { Mistake } from './term.ts';

/** Habits from other notations, looked for outside string literals once parsing has failed. */
const SLIPS: [RegExp, string][] = [
  [/[$€£¥] ?\d|\d ?[$€£¥]/, CURRENCY],
  [/\d,\d{3}\b/, SEPARATOR],
  [/\bnot +in\b/, 'there is no "not in". Write !(x in list), and put the expression in quotes.'],
  [/\b(and|or|not)\b/i, 'write && for "and", || for "or" and ! for "not".'],
  [/[^=!<>]=[^=]|[=!]==/, 'compare with == or !=.'],
  [/\u00a0/, NO_BREAK_SPACE],
  [/[“”‘’]/, 'strings take straight quotes, not curly ones.'],
];

let parser: Environment | undefined;

/** Throws `Mistake`. `detail` decides whether the parser's own words, which may quote `source`, can be shown. */
export function parse(source: string, detail: (text: string) => string): ASTNode {
  // Loaded on first use: a proxy with no rules starts without it.
  const cel: typeof import('@marcbachmann/cel-js') = createRequire(import.meta.url)('@marcbachmann/cel-js');
  parser ??= new cel.Environment({ enableOptionalTypes: true, limits: { maxAstNodes: 5000, maxDepth: 64 } });
  try {
    return parser.parse(source).ast;
  } catch (error) {
    const { code, summary, range } = error as Partial<ParseError>;
    if (code?.includes('escape')) {
      throw new Mistake(
        'a string has an unknown escape. Double the backslash, or write a raw string: r"\\d+".',
        range?.start,
      );
    }
    const bare = source.replace(/"[^"]*"|'[^']*'/g, (text) => '_'.repeat(text.length));
    for (const [slip, advice] of SLIPS) if (slip.test(bare)) throw new Mistake(advice, bare.search(slip));
    throw new Mistake(`this is not a valid expression${detail(summary ?? 'it nests too deeply')}.`, range?.start);
  }
}
