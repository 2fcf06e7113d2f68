import { matchesGlob } from '../text/glob.ts';
import type { Place } from './place.ts';
import { closest, suggest } from './problems.ts';
import type { PolicyFile } from './shape.ts';

/** Lists, alternatives and the wildcards of other notations, all of which a glob takes for plain text. */
export const NO_GLOB = /[?|]|\{.*,|, |^[!^]/;
export const GLOB_RULE = 'only * is special in a glob. Give each name or glob an entry of its own.';

/** Whether some name fits both. Two globs share one exactly when their beginnings agree and their endings do. */
export function overlap(a: string, b: string): boolean {
  if (!a.includes('*') || !b.includes('*')) return matchesGlob(a, b) || matchesGlob(b, a);
  const [headA, headB] = [a.slice(0, a.indexOf('*')), b.slice(0, b.indexOf('*'))];
  const [tailA, tailB] = [a.slice(a.lastIndexOf('*') + 1), b.slice(b.lastIndexOf('*') + 1)];
  return (headA.startsWith(headB) || headB.startsWith(headA)) && (tailA.endsWith(tailB) || tailB.endsWith(tailA));
}

/** The names and globs under `tools`. */
export class ToolKeys {
  private readonly keys: ReadonlySet<string>;
  private readonly globs: string[];
  private readonly closed: boolean;

  constructor({ tools, unlisted = 'deny' }: PolicyFile, place: Place) {
    this.keys = new Set(Object.keys(tools ?? {}));
    this.globs = [...this.keys].filter((key) => key.includes('*'));
    this.closed = unlisted === 'deny' || unlisted === 'hide';
    for (const key of this.keys) {
      if (NO_GLOB.test(key) || /,|[_-]\.\*/.test(key)) place.at(key).warn(`this may fit no tool: ${GLOB_RULE}`);
    }
    for (const glob of this.globs) {
      const first = this.globs.find((other) => overlap(glob, other));
      if (first === glob) continue;
      place
        .at(glob)
        .keyProblem(`this glob overlaps \`${first}\`: a name can fit both. Narrow one, or use exact names.`);
    }
  }

  /** The key that governs a tool. */
  find(name: string): string | undefined {
    return this.keys.has(name) ? name : this.globs.find((glob) => matchesGlob(glob, name));
  }

  /** Reports a name or glob that no call can have. Where unlisted tools may run, a likely slip is only a warning. */
  expect(name: string, place: Place, within?: number): void {
    if (this.keys.has(name)) return;
    const keys = [...this.keys];
    if (keys.some((key) => overlap(key, name))) return;
    const message = `unknown tool ${place.show(name)}: it is not under \`tools\`. ${suggest(name, keys)}`;
    if (this.closed) place.problem(message, within);
    else if (closest(name, keys)) place.warn(message);
  }
}
