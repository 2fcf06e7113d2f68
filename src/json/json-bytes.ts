/** A long string is encoded this many characters at a time, so that it is still in the cache when it is escaped. */
const SLICE = 16_384;
/** The most that a byte grows to, as in `\u0000`. */
const LONGEST = 6;

const plain = Buffer.alloc(3 * SLICE + 4);
const plainWords = new DataView(plain.buffer, plain.byteOffset);
const escaped = Buffer.alloc(LONGEST * SLICE + 16);
const escapedWords = new DataView(escaped.buffer, escaped.byteOffset);
/** How JSON spells each byte. Padded to eight bytes, a spelling is copied as one number. */
const SPELLINGS = Array.from({ length: 256 }, (_, byte) =>
  Buffer.from(JSON.stringify(String.fromCharCode(byte)).slice(1, -1), 'latin1'),
);
const PADDED = Float64Array.from(SPELLINGS, (spelling) => Buffer.concat([spelling], 8).readDoubleLE());
const LENGTHS = Uint8Array.from(SPELLINGS, (spelling) => spelling.length);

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
  // The last word may reach past the end.
  plainWords.setInt32(size, 0x20202020);
  let from = 0;
  let to = 0;
  for (; from < size; from += 4) {
    const word = plainWords.getInt32(from, true);
    // At a control character, a quote or a backslash, one of the subtractions borrows.
    const borrows = (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101);
    if (borrows & ~word & 0x80808080) {
      to = spell(word >>> 24, spell((word >> 16) & 0xff, spell((word >> 8) & 0xff, spell(word & 0xff, to))));
    } else {
      escapedWords.setInt32(to, word, true);
      to += 4;
    }
  }
  return to - (from - size);
}

/** Writes one byte's spelling at `to`, and answers where it ends. */
function spell(byte: number, to: number): number {
  escapedWords.setFloat64(to, PADDED[byte] as number, true);
  return to + (LENGTHS[byte] as number);
}
