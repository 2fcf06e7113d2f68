import { isAlias, isMap, isScalar, isSeq, type ParsedNode, parseDocument, type Scalar, type YAMLMap } from 'yaml';
import { type Entry, type Findings, showKey } from './place.ts';
import { NO_BREAK_SPACE, SEPARATOR } from './problems.ts';
import { type Environment, hideBraces, restoreBraces, substitute, typed } from './variables.ts';

const MAX_VALUES = 300_000;
const MAX_NESTING = 64;
const QUOTE = 'Put the whole value in single quotes.';
const TAG = `YAML takes a value that starts with ! for a tag. ${QUOTE}`;
const STAR = 'YAML takes text that starts with * for an alias, and no such anchor comes before it. Put it in quotes.';

/** Our words for the parser's errors. Its own may quote the file, which may hold a key. */
const SYNTAX: Record<string, string> = {
  TAB_AS_INDENT: 'this line is indented with a tab, which YAML forbids. Use spaces.',
  TAG_RESOLVE_FAILED: TAG,
  BAD_ALIAS: STAR,
  BLOCK_AS_IMPLICIT_KEY: 'a value holds ": ", or the next line is indented too far. Put such a value in quotes.',
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts an escape. Use single quotes.',
  BAD_SCALAR_START: `a value cannot start with this character. ${QUOTE}`,
  BAD_INDENT: 'the indentation is wrong here, or a bracket above is not closed. Line up keys of the same level.',
  MULTIPLE_DOCS: 'a policy is one YAML document. Remove this ---.',
  MISSING_CHAR: 'a quote, bracket, comma, colon or dash is missing here, or the line is indented wrongly.',
  RESOURCE_EXHAUSTION: `values nest more than ${MAX_NESTING} deep.`,
};
const INVALID = 'this is not valid YAML. Check the indentation, and quote a value that holds quotes, brackets or ": ".';

/** Parses the file and substitutes variables in its values. Throws `PolicyError`. */
export function readDocument(findings: Findings, env: Environment): Entry {
  const { text, lines } = findings;
  if (text.includes('\0')) findings.add(0, 'the file is not UTF-8 text. Save it as UTF-8.');
  if (text.startsWith('```')) findings.add(0, 'this is a Markdown code fence. Remove it, and the one at the end.');
  findings.throwIfAny();
  const options = { lineCounter: lines, prettyErrors: false, uniqueKeys: false };
  const { contents, errors, warnings } = parseDocument(hideBraces(text), options);
  // After one syntax error, the others are mostly its echoes.
  const [error] = [...errors, ...warnings].sort((a, b) => a.pos[0] - b.pos[0]);
  const tab = errors.find(({ code }) => code === 'TAB_AS_INDENT');
  const first = tab ?? error;
  const pasted = first ? text.search(/[:\n-]\u00a0/) : -1;
  if (pasted >= 0) findings.add(pasted + 1, NO_BREAK_SPACE);
  else if (first) findings.add(first.pos[0], SYNTAX[first.code] ?? INVALID);
  else if (!contents) findings.add(0, 'the file is empty. List the tools to allow under `tools`.');
  findings.throwIfAny();
  const root = new Reader(findings, env).read(contents, [], 0);
  findings.throwIfAny();
  return root;
}

class Reader {
  private readonly anchors = new Map<string, { entry: Entry; values: number }>();
  private values = 0;
  private readonly findings: Findings;
  private readonly env: Environment;

  constructor(findings: Findings, env: Environment) {
    this.findings = findings;
    this.env = env;
  }

  read(node: ParsedNode | null, path: string[], fallback: number): Entry {
    const start = node?.range[0] ?? fallback;
    const before = this.values;
    const anchor = isAlias(node) ? this.anchors.get(node.source) : undefined;
    this.values += anchor?.values ?? 1;
    if (this.values > MAX_VALUES)
      this.stop(start, `with its aliases expanded, the file has over ${MAX_VALUES} values.`);
    if (path.length > MAX_NESTING) this.stop(start, `values nest more than ${MAX_NESTING} deep.`);
    if (anchor) return anchor.entry;
    if (isAlias(node)) this.findings.add(start, STAR);
    else if (node?.tag && !node.tag.endsWith(':str')) this.findings.add(start, TAG);

    let entry: Entry = { value: null, start, substituted: false };
    if (isScalar(node)) entry = this.scalar(node, path, start);
    if (isMap(node)) entry = this.map(node, path);
    if (isSeq(node)) {
      const items = node.items.map((item) => this.read(item, [...path, ''], start));
      const substituted = items.some((item) => item.substituted);
      entry = { value: items.map((item) => item.value), start, children: new Map(items.entries()), substituted };
    }
    if (node?.anchor) this.anchors.set(node.anchor, { entry, values: this.values - before });
    return entry;
  }

  private stop(offset: number, message: string): void {
    this.findings.add(offset, message);
    this.findings.throwIfAny();
  }

  private scalar({ value, type }: Scalar, path: string[], start: number): Entry {
    if (typeof value !== 'string') {
      const plain = typeof value === 'boolean' || (typeof value === 'number' && Number.isFinite(value));
      if (!plain && value !== null) this.findings.add(start, 'write a finite number, or put the value in quotes.');
      return { value: plain ? value : null, start, substituted: false };
    }
    const written = restoreBraces(value);
    const inSchema = path[2] === 'parameters';
    // A tool's description may well speak of `${HOME}`.
    const prose = inSchema && /^(description|title|default|examples)$/.test(path.at(-1) || (path.at(-2) ?? ''));
    const unset = (name: string) =>
      this.findings.add(start, `the variable ${name} is not set, or is empty. Set it, or write \${${name}:-default}.`);
    const text = prose ? written : substitute(written, this.env, unset);
    const secret = path[0] === 'tenants' ? path[2] === 'key' || path[2] === 'keys' : path.at(-1) === 'secret';
    const quotedData = type !== 'PLAIN' && (inSchema || path.includes('vars'));
    if (type === 'PLAIN' && path.includes('vars') && /^[$€£¥]\d[\d,.]*$|^\d{1,3}(,\d{3})+(\.\d+)?$/.test(written)) {
      this.findings.add(
        start,
        'a number cannot hold a currency sign or a thousands separator. Write 1000, or quote it.',
      );
    }
    return { value: secret || quotedData ? text : typed(written, text), start, substituted: text !== written, written };
  }

  private map(node: YAMLMap.Parsed, path: string[]): Entry {
    const children = new Map<string, Entry>();
    const merged: Entry[] = [];
    for (const { key, value } of node.items) {
      const keyStart = key?.range[0] ?? node.range[0];
      const problem = (message: string) => this.findings.add(keyStart, message);
      if (!isScalar(key)) {
        problem(isAlias(key) ? STAR : 'a key must be plain text. Put it in quotes.');
        continue;
      }
      const name = restoreBraces(key.source);
      if (node.flow && value === null) {
        const split = /^\d,\d{3}/.test(this.findings.text.slice(keyStart - 2, keyStart + 3));
        const cause = /\S:\S/.test(name)
          ? 'a colon needs a space after it.'
          : `inside { }, a comma ends the value. ${QUOTE}`;
        problem(split ? SEPARATOR : `this key has no value: ${cause}`);
        continue;
      }
      const entry = this.read(value, [...path, name], keyStart);
      const twin = children.get(name)?.keyStart;
      if (name === '<<') merged.push(...(Array.isArray(entry.value) ? (entry.children?.values() ?? []) : [entry]));
      else if (name === '__proto__') problem('`__proto__` cannot be a key. Choose another name.');
      else if (twin === undefined) children.set(name, { ...entry, keyStart });
      else
        problem(
          `duplicate key \`${showKey(name)}\`, first on line ${this.findings.lines.linePos(twin).line}. Merge the two.`,
        );
    }
    for (const source of merged) {
      if (!source.children) this.findings.add(source.start, '<< needs a mapping, or an alias of one.');
      for (const [name, entry] of source.children ?? [])
        if (!children.has(String(name))) children.set(String(name), entry);
    }
    const value = Object.fromEntries([...children].map(([name, entry]) => [name, entry.value]));
    return {
      value,
      start: node.range[0],
      children,
      substituted: [...children.values()].some((item) => item.substituted),
    };
  }
}
