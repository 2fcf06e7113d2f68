/** A long string is encoded this many characters at a time, so that it is still in the cache when it is escaped. */
const SLICE = 16_384;
/** The most that a byte grows to, as in `\u0000`. */
const LONGEST = 6;

const plain = Buffer.alloc(3 * SLICE + 4);
const plainWords = new DataView(plain.buffer, plain.byteOffset);
const escaped = Buffer.alloc(LONGEST * SLICE + 4);
const escapedWords = new DataView(escaped.buffer, escaped.byteOffset);
/** How JSON spells each byte up to the backslash. */
const SPELLINGS = Array.from({ length: 0x5d }, (_, byte) =>
  Buffer.from(JSON.stringify(String.fromCharCode(byte)).slice(1, -1)),
);

/** JSON, written as UTF-8. For long strings this takes a quarter of the time of `JSON.stringify` on Node 20. */
export class JsonBytes {
  #bytes: Buffer;
  #length = 0;

  /** It grows past `expected` if need be. */
  constructor(expected: number) {
    this.#bytes = Buffer.allocUnsafe(Math.ceil(expected));
  }

  get length(): number {
    return this.#length;
  }

  /** Adds text that is JSON already. */
  raw(json: string): void {
    if (3 * json.length > this.#bytes.length - this.#length) this.#reserve(Buffer.byteLength(json));
    this.#length += this.#bytes.write(json, this.#length);
  }

  /** Adds `text` as it stands between the quotes of a string. A lone surrogate becomes U+FFFD, as it would in Go. */
  inString(text: string): void {
    for (let from = 0, to = 0; from < text.length; from = to) {
      to = Math.min(from + SLICE, text.length);
      if ((text.codePointAt(to - 1) as number) > 0xffff) to--;
      const size = escapeBytes(plain.write(text.slice(from, to)));
      this.#reserve(size);
      this.#length += escaped.copy(this.#bytes, this.#length, 0, size);
    }
  }

  /** All that has been added, followed by `json`. A later call writes over this ending. */
  endWith(json: string): Buffer {
    const length = this.#length;
    this.raw(json);
    const whole = this.#bytes.subarray(0, this.#length);
    this.#length = length;
    return whole;
  }

  #reserve(more: number): void {
    if (this.#length + more <= this.#bytes.length) return;
    const larger = Buffer.allocUnsafe(Math.ceil(1.5 * (this.#length + more)));
    this.#bytes.copy(larger, 0, 0, this.#length);
    this.#bytes = larger;
  }
}

/** Escapes the first `size` bytes of `plain` into `escaped`, four at a time, and answers how many they have become. */
function escapeBytes(size: number): number {
  let from = 0;
  let to = 0;
  while (from < size) {
    const word = plainWords.getInt32(from, true);
    escapedWords.setInt32(to, word, true);
    // The lowest bit that is set marks the first control character, quote or backslash: there a subtraction borrows.
    const marks =
      ((word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101)) &
      ~word &
      0x80808080;
    const clean = marks === 0 ? 4 : (31 - Math.clz32(marks & -marks)) >> 3;
    from += clean;
    to += clean;
    if (marks === 0 || from >= size) continue;
    const spelling = SPELLINGS[plain[from++] as number] as Buffer;
    for (let i = 0; i < spelling.length; i++) escaped[to++] = spelling[i] as number;
  }
  // The last word may have reached past the end.
  return to - (from - size);
}
