import { createRequire } from 'node:module';
import { type Context, createContext, Script } from 'node:vm';
import { LRUCache } from 'lru-cache';
import type { RE2JS } from 're2js';
import { cpuMilliseconds, type Effort, TooCostly } from './effort.ts';

export const MAX_PATTERN_LENGTH = 4096;
/** RE2 unrolls counted repeats, so its program can be far longer than the pattern. */
const MAX_PROGRAM = 20_000;
/** Program size times text length up to which RE2 needs no timer. */
const MAX_UNTIMED_WORK = 500_000;
const TIMEOUT_MILLISECONDS = 100;
/** For a pattern that has timed out before, so that many calls cannot add up to a stall. */
const SHORT_TIMEOUT_MILLISECONDS = 5;

type Matcher = (text: string, effort: Effort) => boolean;

const matchers = new LRUCache<string, Matcher | false>({ max: 500, maxSize: 25 * MAX_PROGRAM });

/** The test for `pattern`, or undefined if no engine can read it. The test throws `TooCostly` rather than stall. */
export function matcherFor(pattern: string, effort?: Effort): Matcher | undefined {
  if (pattern.length > MAX_PATTERN_LENGTH) return undefined;
  let matcher = matchers.get(pattern);
  if (matcher === undefined) {
    effort?.spendMuch();
    const size = programSize(pattern);
    const source = respelt(pattern);
    matcher = source !== undefined && ((size <= MAX_PROGRAM && linear(source, size)) || backtracking(source));
    matchers.set(pattern, matcher, { size: Math.min(size, MAX_PROGRAM) });
  }
  return matcher || undefined;
}

/** An upper bound, in units of about one instruction. RE2 itself refuses to repeat anything over 1,000 times. */
function programSize(pattern: string): number {
  let single = 1;
  let groups = 1;
  for (const [, group, least, most] of pattern.matchAll(/(\))?\{(\d*)(?:,(\d*))?\}/g)) {
    const count = Math.max(1, Number(most || least));
    if (group) groups *= count;
    else single += count;
  }
  return (pattern.length + single) * Math.min(groups, 1000);
}

const RESPELLINGS = new Map([
  ['\\Z', '\\z'],
  ['(?P<', '(?<'],
  ['{,', '{0,'],
]);

/** Python's spellings in those of the two engines. Undefined for an escape of PCRE's that both would misread. */
function respelt(pattern: string): string | undefined {
  let foreign = false;
  const source = pattern.replace(/\\.|\(\?P<|\(\?P=(\w+)\)|\{,(?=\d+\})/gs, (part, name) => {
    foreign ||= /^\\[eGhHKNRVX]/.test(part);
    return name ? `\\k<${name}>` : (RESPELLINGS.get(part) ?? part);
  });
  return foreign ? undefined : source;
}

function linear(source: string, size: number): Matcher | false {
  const engine: typeof RE2JS = createRequire(import.meta.url)('re2js').RE2JS;
  const compile = () => engine.compile(engine.translateRegExp(source));
  try {
    const compiled = compile();
    // A copy of its own, since a timeout may leave the engine's state half written.
    const large = timed((text) => compile().test(text));
    return (text, effort) => {
      if (text.length * size > MAX_UNTIMED_WORK) return large(text, effort);
      effort.spend(1 + ((text.length * size) >> 4));
      return compiled.test(text);
    };
  } catch {
    return false;
  }
}

/** For lookaround and backreferences, which RE2 lacks. */
function backtracking(source: string): Matcher | false {
  const [inline = '', flags = ''] = /^\(\?([ims]+)\)/.exec(source) ?? [];
  const body = source.slice(inline.length).replace(/\\./gs, (part) => {
    if (part === '\\A') return '(?<![^])';
    if (part === '\\z') return '(?![^])';
    // Unicode mode rejects a needless backslash before punctuation.
    return /\\[ -/:-@_`~]/.test(part) ? `\\x${part.charCodeAt(1).toString(16)}` : part;
  });
  for (const mode of /\\p\{/i.test(body) ? ['u'] : ['u', '']) {
    try {
      const expression = new RegExp(body, flags + mode);
      return timed((text) => expression.test(text));
    } catch {}
  }
  return false;
}

let sandbox: { context: Context; script: Script } | undefined;

function timed(test: (text: string) => boolean): Matcher {
  let timeout = TIMEOUT_MILLISECONDS;
  return (text, effort) => {
    sandbox ??= { context: createContext(), script: new Script('run()') };
    sandbox.context.run = () => test(text);
    // The timer runs on the wall clock. If the process was hardly scheduled, the match gets another try.
    const spent = cpuMilliseconds() + timeout / 2;
    for (let tries = 0; tries < 5 && (tries === 0 || cpuMilliseconds() < spent); tries++) {
      effort.spendMuch();
      try {
        return sandbox.script.runInContext(sandbox.context, { timeout });
      } catch {}
    }
    timeout = SHORT_TIMEOUT_MILLISECONDS;
    throw new TooCostly('matching a pattern took too long');
  };
}
