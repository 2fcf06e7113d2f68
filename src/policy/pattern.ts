import { createRequire } from 'node:module';

/** An RE2 pattern: matching takes time in proportion to the text. Case matters unless it starts with `(?i)`. */
export interface Pattern {
  /** Whether it matches anywhere in `text`. */
  test(text: string): boolean;
  /** Where it matches, left to right and without overlap; `end` is exclusive. */
  spans(text: string): Span[];
}

export interface Span {
  start: number;
  end: number;
}

/** Throws if `source` is not RE2. The engine is loaded on first use, since most policies hold no pattern. */
export function compilePattern(source: string): Pattern {
  const { RE2JS }: typeof import('re2js') = createRequire(import.meta.url)('re2js');
  const compiled = RE2JS.compile(source);
  return {
    test: (text) => compiled.test(text),
    spans(text) {
      const spans = [];
      for (const matcher = compiled.matcher(text); matcher.find(); ) {
        spans.push({ start: matcher.start(), end: matcher.end() });
      }
      return spans;
    },
  };
}
