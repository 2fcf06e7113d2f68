import { createRequire } from 'node:module';
import { type Context, createContext, Script } from 'node:vm';
import { LRUCache } from 'lru-cache';
import type { RE2JS } from 're2js';
import { type Effort, TooCostly } from './effort.ts';

export const MAX_PATTERN_LENGTH = 4096;
const TIMEOUT_MILLISECONDS = 100;

type Matcher = (text: string, effort: Effort) => boolean;

const matchers = new LRUCache<string, Matcher | false>({ max: 500 });

/** The test for `pattern`, or undefined if no engine can read it. The test throws `TooCostly` rather than stall. */
export function matcherFor(pattern: string, effort?: Effort): Matcher | undefined {
  if (pattern.length > MAX_PATTERN_LENGTH) return undefined;
  let matcher = matchers.get(pattern);
  if (matcher === undefined) {
    effort?.spend(2000);
    matcher = linear(pattern) ?? timed(pattern) ?? false;
    matchers.set(pattern, matcher);
  }
  return matcher || undefined;
}

function linear(pattern: string): Matcher | undefined {
  const engine: typeof RE2JS = createRequire(import.meta.url)('re2js').RE2JS;
  try {
    const compiled = engine.compile(engine.translateRegExp(pattern.replaceAll('\\Z', '\\z')));
    return (text, effort) => {
      effort.spend(text.length);
      return compiled.test(text);
    };
  } catch {
    return undefined;
  }
}

let sandbox: { context: Context; script: Script } | undefined;

function timed(pattern: string): Matcher | undefined {
  try {
    const expression = new RegExp(pattern, 'u');
    return (text, effort) => {
      effort.spend(2000);
      sandbox ??= { context: createContext(), script: new Script('run()') };
      sandbox.context.run = () => expression.test(text);
      try {
        return sandbox.script.runInContext(sandbox.context, { timeout: TIMEOUT_MILLISECONDS });
      } catch {
        throw new TooCostly('matching a pattern took too long');
      }
    };
  } catch {
    return undefined;
  }
}
