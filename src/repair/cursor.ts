/** The text has no single reading. The message says what was wrong, for the model. */
export class Unreadable extends Error {}

const SPACE = /\s*/y;

/** A place in a text. It only moves forward. */
export class Cursor {
  readonly text: string;
  at = 0;

  constructor(text: string) {
    this.text = text;
  }

  get ended(): boolean {
    return this.at >= this.text.length;
  }

  /** Moves past `expected`, a sticky expression, if it comes next. */
  match(expected: RegExp): RegExpExecArray | null {
    expected.lastIndex = this.at;
    const found = expected.exec(this.text);
    if (found) this.at += found[0].length;
    return found;
  }

  /** Moves past any space, and tells whether `word` comes next. */
  sees(word: string): boolean {
    this.match(SPACE);
    return this.text.startsWith(word, this.at);
  }

  /** Moves past any space, and past `word` if it comes next. */
  take(word: string): boolean {
    const seen = this.sees(word);
    if (seen) this.at += word.length;
    return seen;
  }

  expect(word: string): void {
    if (!this.take(word)) this.fail(word);
  }

  /** The text up to `end`, which is passed too. */
  until(end: string): string {
    const found = this.text.indexOf(end, this.at);
    if (found < 0) throw new Unreadable(`${end} is missing`);
    const text = this.text.slice(this.at, found);
    this.at = found + end.length;
    return text;
  }

  fail(expected: string): never {
    const place = this.ended ? 'at the end' : `before ${JSON.stringify(this.text.slice(this.at, this.at + 20))}`;
    throw new Unreadable(`expected ${expected} ${place}`);
  }
}
