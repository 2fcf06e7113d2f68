import { posix, win32 } from 'node:path';
import type { Json, JsonObject } from '../json/json.ts';
import { WINDOWS_ABSOLUTE } from '../policy/arguments.ts';
import type { PathArgument } from '../policy/policy.ts';
import { shown, spellPath } from '../schemas/problem.ts';
import { matchesGlob } from '../text/glob.ts';
import { valuesAt } from './arguments.ts';
import type { Ruling } from './decision.ts';
import { followLinks, isVisible } from './links.ts';

const MAX_LENGTH = 4096;
const WINDOWS = /^[a-z]:|^\\/i;
/** Home folders, variables and URLs: only the tool knows where they lead. */
const EXPANDED = /^[~$]|^%\w+%|\$[{(]|^file:|^[a-z][a-z\d+]+:\/\//i;
/** Names that Windows reads as another: `.env.`, `.env::$DATA`, `ENV~1`, `NUL`. */
const WINDOWS_ALIAS = /[. ]$|:|^[^.]{1,6}~\d+(?:\.|$)|^(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)/i;

/** From the mildest to the worst. */
const FINDINGS = ['inside', 'relative', 'outside', 'linked', 'excepted', 'unreadable'] as const;
type Finding = (typeof FINDINGS)[number];

/** The strictest ruling on the paths in `args`; undefined if all of them are inside their roots. */
export function checkPaths(rules: readonly PathArgument[], args: JsonObject): Ruling | undefined {
  let ask: Ruling | undefined;
  for (const rule of rules) {
    for (const { value, at } of valuesAt(args, rule.path)) {
      const finding = judge(rule, value);
      if (finding === 'inside') continue;
      const subject = `${spellPath(at)} ${shown(value, 200)}`;
      const roots = rule.roots.join(' or ');
      const problem = {
        relative: `${subject} is not a full path.`,
        outside: `${subject} is outside ${roots}.`,
        linked: `${subject} leads through a link to a place outside ${roots}.`,
        excepted: `${subject} is off limits.`,
        unreadable: `${subject} is not a usable path.`,
      }[finding];
      if (finding === 'excepted') {
        return { verdict: 'deny', reason: 'path', message: `${problem} Go on without it, or tell the user.` };
      }
      if (finding === 'unreadable' || rule.outside === 'deny') {
        return { verdict: 'deny', reason: 'path', message: `${problem} Use a full path inside ${roots}.` };
      }
      ask ??= { verdict: 'ask', reason: 'path', message: problem };
    }
  }
  return ask;
}

function judge(rule: PathArgument, value: Json): Finding {
  if (typeof value !== 'string' || value === '' || value.length > MAX_LENGTH) return 'unreadable';
  // Tools differ in whether they decode `%2e` and take `\` for `/`, so the path must hold either way.
  const decoded = value.replace(/%(?:2e|2f|5c|00)/gi, decodeURIComponent);
  const readings = new Set([value, WINDOWS_ABSOLUTE.test(decoded) ? decoded : decoded.replaceAll('\\', '/')]);
  return worst([...readings].map((reading) => judgeReading(rule, reading)));
}

function judgeReading(rule: PathArgument, value: string): Finding {
  if (value !== value.trim() || /\p{Cc}/u.test(value)) return 'unreadable';
  const windows =
    WINDOWS.test(value) || rule.roots.every((root) => WINDOWS.test(root)) || WINDOWS.test(rule.base ?? '');
  const path = absolute(value, rule.base, windows);
  if (path === undefined) {
    if (isExcepted(rule, value, namesIn(value))) return 'excepted';
    return EXPANDED.test(value) || WINDOWS.test(value) || value.startsWith('/') ? 'outside' : 'relative';
  }
  const flavour = windows ? win32 : posix;
  const normal = flavour.normalize(path);
  const root = rule.roots.find((root) => below(root, normal));
  if (windows && hasAlias(path, rule.roots)) return 'unreadable';
  const byText = locate(rule, normal, rule.roots);
  if (root === undefined || byText !== 'inside' || !isVisible(root)) return byText;

  const realRoots = rule.roots.map((root) => (isVisible(root) && followLinks(root)) || root);
  // `link/..` is one place to a tool that tidies the path first, and another to one that does not.
  const ways = new Set([normal, path]);
  // Deleting or moving a link acts on the folder that holds it.
  if (below(root, normal)?.length) ways.add(flavour.dirname(normal));
  const places = [...ways].map(followLinks);
  const byLinks = worst(places.map((place) => (place === undefined ? 'unreadable' : locate(rule, place, realRoots))));
  return byLinks === 'outside' ? 'linked' : byLinks;
}

/** Whether Windows would read some name in `path` as another. Names that the policy itself uses are trusted. */
function hasAlias(path: string, roots: string[]): boolean {
  const trusted = ['..', ...roots.flatMap(namesIn)];
  return namesIn(path.replace(/^[a-z]:/i, '')).some((name) => WINDOWS_ALIAS.test(name) && !trusted.includes(name));
}

/** Where a tidy absolute path lies. `places` says where each of the rule's roots is. */
function locate(rule: PathArgument, path: string, places: string[]): Finding {
  const findings = places.flatMap((place, i): Finding[] => {
    const names = below(place, path);
    if (!names) return [];
    return [isExcepted(rule, [rule.roots[i], ...names].join('/'), names) ? 'excepted' : 'inside'];
  });
  if (findings.length > 0) return worst(findings);
  return isExcepted(rule, path, namesIn(path)) ? 'excepted' : 'outside';
}

/** The path as an absolute one, with its `..` still in it; undefined if only the tool knows where it starts. */
function absolute(value: string, base: string | undefined, windows: boolean): string | undefined {
  if (EXPANDED.test(value)) return undefined;
  if (windows ? WINDOWS_ABSOLUTE.test(value) : value.startsWith('/')) return value;
  return base === undefined || WINDOWS.test(value) || value.startsWith('/') ? undefined : `${base}/${value}`;
}

/** The names that lead from `root` down to `path`; undefined if it is not at or below the root. */
function below(root: string, path: string): string[] | undefined {
  const windows = WINDOWS.test(root);
  if (windows !== WINDOWS.test(path)) return undefined;
  const flavour = windows ? win32 : posix;
  const way = flavour.relative(root, path);
  const names = way === '' ? [] : way.split(flavour.sep);
  return names[0] === '..' || flavour.isAbsolute(way) ? undefined : names;
}

function namesIn(path: string): string[] {
  return path.split(/[\\/]/).filter((name) => name !== '' && name !== '.');
}

/**
 * A bare name counts at any depth, a relative path from the root, an absolute one from the top; each with all below it.
 * Case is ignored, as many file systems ignore it.
 */
function isExcepted(rule: PathArgument, path: string, belowRoot: string[]): boolean {
  const fold = (names: string[]) => names.map((name) => name.normalize().toUpperCase());
  return rule.except.some((entry) => {
    const globs = fold(namesIn(entry));
    if (entry.startsWith('/') || WINDOWS.test(entry)) return beginsWith(fold(namesIn(path)), globs);
    return beginsWith(fold(belowRoot), globs.length === 1 && !entry.startsWith('./') ? ['**', ...globs] : globs);
  });
}

/** Whether `names` starts with names that fit `globs`, among which `**` stands for any number of names. */
function beginsWith(names: string[], globs: string[]): boolean {
  let reached = [0];
  for (const glob of globs) {
    const [first] = reached;
    if (first === undefined) return false;
    reached =
      glob === '**'
        ? Array.from({ length: names.length - first + 1 }, (_, i) => first + i)
        : reached.filter((at) => at < names.length && matchesGlob(glob, names[at] as string)).map((at) => at + 1);
  }
  return reached.length > 0;
}

function worst(findings: Finding[]): Finding {
  return FINDINGS.findLast((finding) => findings.includes(finding)) ?? 'inside';
}
