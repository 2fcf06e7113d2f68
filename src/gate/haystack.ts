import type { Json } from '../json/json.ts';
import { decoded } from '../text/escapes.ts';
import { isBoundary, words } from './tokens.ts';

/** After this many scans, an index of the words costs less than more scans. */
const SCANS_BEFORE_INDEX = 200;
/** Characters compared in near misses, after which nothing more is found. Only endlessly repetitive text gets there. */
const MAX_WASTE = 200_000_000;
const COST_OF_A_MISS = 100;

/** Texts in which values are looked for as whole tokens. Time is linear in the texts plus the values. */
export class Haystack {
  readonly #texts: readonly string[];
  readonly #read: string[] = [];
  /** For each word, pairs of a text's index and a position in it. */
  #index: Map<string, number[]> | undefined;
  #scans = 0;
  #waste = 0;

  constructor(texts: readonly string[]) {
    this.#texts = texts;
  }

  /** Whether `value` is in one of the texts whose index `counts`. */
  has(value: string, counts: (text: number) => boolean = () => true): boolean {
    if (value === '') return false;
    return ++this.#scans > SCANS_BEFORE_INDEX ? this.#lookUp(value, counts) : this.#scan(value, counts);
  }

  #text(index: number): string {
    this.#read[index] ??= decoded(this.#texts[index] ?? '');
    return this.#read[index];
  }

  #standsAt(text: string, at: number, value: string): boolean {
    if (at >= 0 && text.startsWith(value, at) && isBoundary(text, at) && isBoundary(text, at + value.length))
      return true;
    this.#waste += COST_OF_A_MISS + value.length;
    return false;
  }

  #scan(value: string, counts: (text: number) => boolean): boolean {
    for (let index = 0; index < this.#texts.length; index++) {
      const text = this.#text(index);
      for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + 1)) {
        if (this.#standsAt(text, at, value)) {
          if (counts(index)) return true;
          break;
        }
        if (this.#waste > MAX_WASTE) return false;
        // A short value is a near miss in many longer ones, which the index passes over.
        if (!this.#index && this.#waste > MAX_WASTE / 100) return this.#lookUp(value, counts);
      }
    }
    return false;
  }

  #lookUp(value: string, counts: (text: number) => boolean): boolean {
    this.#index ??= this.#buildIndex();
    let rarest: { places: number[]; offset: number } | undefined;
    for (const word of words(value)) {
      const places = this.#index.get(word[0]);
      if (!places) return false;
      if (!rarest || places.length < rarest.places.length) rarest = { places, offset: word.index };
    }
    if (!rarest) {
      for (const text of this.#texts) this.#waste += text.length;
      return this.#waste <= MAX_WASTE && this.#scan(value, counts);
    }
    const { places, offset } = rarest;
    for (let i = 0; i < places.length && this.#waste <= MAX_WASTE; i += 2) {
      const index = places[i] as number;
      if (this.#standsAt(this.#text(index), (places[i + 1] as number) - offset, value) && counts(index)) return true;
    }
    return false;
  }

  #buildIndex(): Map<string, number[]> {
    const index = new Map<string, number[]>();
    const add = (word: string, text: number, at: number) => {
      const places = index.get(word);
      if (places) places.push(text, at);
      else index.set(word, [text, at]);
    };
    for (let text = 0; text < this.#texts.length; text++) {
      for (const { 0: word, index: at } of words(this.#text(text))) {
        add(word, text, at);
        // `2025-03-12T10:00` is two tokens, which meet inside a word.
        if (word.length !== 5 || word[2] !== 'T') continue;
        add(word.slice(0, 2), text, at);
        add(word.slice(2), text, at + 2);
      }
    }
    return index;
  }
}

/** The keys and values in `value`, one a line. */
export function spelledOut(value: Json): string {
  return leaves(value, []).join('\n');
}

function leaves(value: Json, found: string[]): string[] {
  if (typeof value !== 'object' || value === null) found.push(String(value));
  else if (Array.isArray(value)) for (const item of value) leaves(item, found);
  else for (const [key, item] of Object.entries(value)) leaves(item, leaves(key, found));
  return found;
}
