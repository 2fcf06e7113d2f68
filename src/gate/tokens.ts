/** Scripts that put no space between a word and an id. Each of their characters is a token. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}`;
const LETTER = String.raw`[[\p{L}\p{N}\p{M}]--[${UNSPACED}]]`;
const JOINT = String.raw`(?:[\-.@+\u2010\u2011]|_{1,3})`;

/** A longer run counts as several words: one of millions of letters would overflow the engine's stack. */
const WORDS = new RegExp(`${LETTER}{1,1000}|[${UNSPACED}]`, 'gv');
const INSIDE = new RegExp(`(?<=${LETTER})${JOINT}?${LETTER}|(?<=${LETTER}${JOINT})${LETTER}`, 'yv');
/** Where a token ends though it looks joined: a user name at its `@`, an id at a sentence or after `No.`, a date at its time. */
const BREAK = /@|(?<=\d)\.[A-Z](?:[a-z]*\s|[a-z]+(?:[,!]|$))|(?<=\b[Nn][or]\.)\d|(?<=\d{4}-\d\d-\d\d)T\d\d:/y;
const PLAIN_GAP = /[\s"]/;

/**
 * Numbers that punctuation does not split: `1,200`, `$120,000`, `10:30`, `3/12/2025`.
 * `101,102`, `[1,200]` and the cells of `a,1,200` may be lists, and are split.
 */
const COMPOUND =
  /(?<![\w.,[])(?:\d{1,2}|(?<=[$€£¥])\d{3})(?:,\d{3}){1,5}(?!\d|,\S)|(?<![\w.,[])\d{3}(?:,\d{3}){1,5}\.\d|(?<![\d.])\d\d?(?::\d\d){1,2}(?!\d)|(?<![\w/])\d\d?\/\d\d?\/\d{2,4}(?!\d)/g;
const NEAR_COMPOUND = /(?<=\d)[,:/]\d|(?<=\d[,:/])\d/y;
const COMPOUND_REACH = 32;

function matchesAt(pattern: RegExp, text: string, at: number): boolean {
  pattern.lastIndex = at;
  return pattern.test(text);
}

/** Whether a token may start or end at `at`. `ABC-12`, `12.50` and `bob@x.com.evil.org` are one token each. */
export function isBoundary(text: string, at: number): boolean {
  if (at === 0 || at === text.length || PLAIN_GAP.test(text.slice(at - 1, at + 1))) return true;
  if (matchesAt(INSIDE, text, at)) return matchesAt(BREAK, text, at);
  if (!matchesAt(NEAR_COMPOUND, text, at)) return true;
  const from = Math.max(0, at - COMPOUND_REACH);
  for (const match of text.slice(from, at + COMPOUND_REACH).matchAll(COMPOUND)) {
    if (from + match.index < at && at < from + match.index + match[0].length) return false;
  }
  return true;
}

/** The runs of letters and digits in `text`, each with its `index`. */
export function words(text: string): IterableIterator<RegExpExecArray> {
  return text.matchAll(WORDS);
}

const DECIMAL = /^(-?)(0|[1-9]\d{0,20})(?:\.(\d{1,20}))?$/;
const PADDED_DECIMALS = 4;

/** The ways to write `value`, itself first: 1200 is also `1,200` and `1200.00`. Anything but a number has one. */
export function spellings(value: string): string[] {
  const [, sign, whole, decimals = ''] = DECIMAL.exec(value) ?? [];
  if (whole === undefined) return [value];
  const all = new Set([value]);
  const fraction = decimals.replace(/0+$/, '');
  for (const digits of [whole, whole.replace(/\B(?=(?:\d{3})+$)/g, ',')]) {
    for (let length = fraction.length; length <= Math.max(PADDED_DECIMALS, fraction.length); length++) {
      all.add(length === 0 ? sign + digits : `${sign}${digits}.${fraction.padEnd(length, '0')}`);
    }
  }
  return [...all];
}
