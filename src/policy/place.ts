import { LineCounter } from 'yaml';
import type { Json } from '../json/json.ts';
import { clip } from '../text/visible.ts';
import { formatProblem, PolicyError, type PolicyProblem } from './problems.ts';

const MAX_PROBLEMS = 50;

/** A value of the file, and where it stands. */
export interface Entry {
  value: Json;
  start: number;
  keyStart?: number;
  children?: ReadonlyMap<PropertyKey, Entry>;
  /** Whether a variable was substituted in it, at any depth. */
  substituted: boolean;
  /** A string as written, before substitution. */
  written?: string;
}

/** Collects what is wrong with one file. */
export class Findings {
  readonly file: string;
  readonly text: string;
  readonly lines = new LineCounter();
  private readonly found = { problems: new Map<string, PolicyProblem>(), warnings: new Map<string, PolicyProblem>() };

  constructor(file: string, text: string) {
    this.file = file;
    this.text = text;
  }

  add(offset: number, message: string, kind: 'problems' | 'warnings' = 'problems'): void {
    const { line, col } = this.lines.linePos(offset);
    this.found[kind].set(`${offset} ${message}`, {
      file: this.file,
      line: Math.max(line, 1),
      column: Math.max(col, 1),
      message,
    });
    if (this.found.problems.size >= MAX_PROBLEMS) this.throwIfAny();
  }

  throwIfAny(): void {
    const problems = [...this.found.problems.values()].sort((a, b) => a.line - b.line || a.column - b.column);
    if (problems.length > 0) throw new PolicyError(problems);
  }

  warnings(): string[] {
    return [...this.found.warnings.values()].map(formatProblem);
  }
}

/** A mapping key, fit for a message. In `key:secret`, a missing space has made the value part of the key. */
export function showKey(key: string): string {
  return clip(key.replace(/([:= ]).+/s, '$1…'), 80);
}

/** A position in the policy. One that the file lacks reports at the nearest that it has. */
export class Place {
  /** Such as `tools.refundOrder.rules[0]`. */
  readonly label: string;
  readonly entry: Entry | undefined;
  private readonly nearest: Entry;
  private readonly findings: Findings;

  constructor(findings: Findings, nearest: Entry, entry: Entry | undefined, label = '') {
    this.findings = findings;
    this.nearest = nearest;
    this.entry = entry;
    this.label = label;
  }

  at(...path: PropertyKey[]): Place {
    return path.reduce<Place>(({ entry, nearest, label }, key) => {
      const child = entry?.children?.get(key);
      const name = typeof key === 'number' ? `[${key}]` : `${label && '.'}${showKey(String(key))}`;
      return new Place(this.findings, child ?? nearest, child, label + name);
    }, this);
  }

  /** `within` is an offset into the string that stands here. */
  problem(message: string, within?: number): void {
    this.findings.add(this.offset(within), this.labelled(message));
  }

  keyProblem(message: string): void {
    this.findings.add(this.nearest.keyStart ?? this.nearest.start, this.labelled(message));
  }

  warn(message: string, within?: number): void {
    this.findings.add(this.offset(within), this.labelled(message), 'warnings');
  }

  /** A piece of the value, fit for a message. */
  readonly show = (text: string): string =>
    this.entry?.substituted && !this.entry.written?.includes(text)
      ? 'the substituted text'
      : `\`${clip(text.replace(/\s+/g, ' '), 80)}\``;

  /** A library's words, which may quote the value, as an aside; nothing where a variable was substituted. */
  readonly detail = (text: string): string => (this.entry?.substituted ? '' : ` (${clip(text, 300)})`);

  private labelled(message: string): string {
    return this.label ? `${this.label}: ${message}` : message;
  }

  private offset(within?: number): number {
    const { start, keyStart = start, children, written, substituted } = this.nearest;
    if (!this.entry || children) return keyStart;
    if (within === undefined || written === undefined || substituted) return start;
    // Folding and indentation change only white space, so count the other characters.
    const { text } = this.findings;
    let left = written.slice(0, within).replace(/\s/g, '').length;
    let at = /["']/.test(text.charAt(start)) ? start + 1 : start;
    if (/[|>]/.test(text.charAt(start))) at = text.indexOf('\n', start) + 1;
    if (within >= written.trimEnd().length) left--;
    while (at < text.length && (/\s/.test(text.charAt(at)) || left-- > 0)) at++;
    return at;
  }
}
