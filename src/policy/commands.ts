import { createRequire } from 'node:module';
import type { Command, SyntaxNode, Word } from 'unbash';
import { Fault } from './cel/values.ts';

const MAX_LENGTH = 100_000;

/** Syntax that only groups or quotes. Any other kind, known today or not, gets an entry of its own. */
const PLAIN = new Set([
  ...['Script', 'Statement', 'CompoundList', 'AndOr', 'Pipeline', 'Subshell', 'BraceGroup', 'Redirected', 'Negation'],
  ...['Command', 'Word', 'Literal', 'Glob', 'SingleQuoted', 'DoubleQuoted', 'FileDescriptor'],
  ...['HereDocDelimiter', 'HereDocBody'],
]);

const MARKS: [types: RegExp, mark: string][] = [
  [/^(Redirect|Here)/, '<redirect>'],
  [/^Assignment/, '<assignment>'],
  [/CommandExpansion|Substitution/, '<substitution>'],
  [/Expansion|AnsiC|Locale|Glob/, '<expansion>'],
  [/^Function/, '<function>'],
];

let shell: typeof import('unbash') | undefined;

/**
 * Every command that a shell line runs, as its words with one space between them. Whatever else the line does
 * becomes an entry that starts with `<`, as no command's does, so a rule that lists commands allows nothing more.
 */
export function commands(line: string): string[] {
  if (line.length > MAX_LENGTH) throw new Fault(`the command is longer than ${MAX_LENGTH} characters`);
  shell ??= createRequire(import.meta.url)('unbash') as typeof import('unbash');
  const { parse, forEachChild } = shell;
  const found: string[] = [];
  const visit = (node: SyntaxNode, source: string, depth: number): void => {
    if (depth > 100 || (node.type === 'Script' && node.errors?.length))
      throw new Fault('the command is not valid shell');
    const text = node.type === 'Script' ? (node.source ?? source) : source;
    if (node.type === 'Command' && node.name) found.push(spell(node, node.name));
    if (node.type === 'Statement' && node.background) found.push('<background>');
    if (!PLAIN.has(node.type)) {
      const mark = MARKS.find(([types]) => types.test(node.type))?.[1] ?? '<compound>';
      found.push(`${mark} ${text.slice(node.pos, node.end)}`);
    }
    forEachChild(node, (child) => visit(child, text, depth + 1));
  };
  // Shells differ on what a NUL means, and parsers on a carriage return.
  if (/\0|\r(?!\n)/.test(line)) throw new Fault('the command holds a control character');
  visit(parse(line), line, 0);
  if (found.length === 0) throw new Fault('the command is empty');
  return found;
}

/** What `commands` may cost. The parser reads a line again for each substitution that another is nested in. */
export function parsingSteps(line: string): number {
  return line.length * (1 + (line.match(/[$<>]\(/g)?.length ?? 0));
}

function spell({ args }: Command, name: Word): string {
  return [name, ...args].map((word) => quote(word.type === 'Word' ? word.value : word.text)).join(' ');
}

function quote(word: string): string {
  return /^[^\s'"\\<>|&;()`]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The words of an entry of `commands`. */
export function wordsOf(entry: string): string[] {
  const words = entry.match(/(?:'[^']*'|\\'|[^\s'])+/g) ?? [];
  return words.map((word) => word.replace(/'([^']*)'|\\(')/g, '$1$2'));
}
