import { append } from '../text/append.ts';
import { type Answer, LOOKAHEAD, opensMarked, opensUnmarked, opensWithToken } from './openings.ts';
import { Prose } from './prose.ts';

/** What may follow an unmarked call without being prose: separators, the end of a fence, a bracket too many. */
const FILLER = /[\s,;`\]})]/;

/**
 * Keeps back the text that may be a call, and lets the rest stream. What is kept in the end does not depend on where
 * the chunks split, and each character is looked at a bounded number of times.
 */
export class Holdback {
  readonly #toolNames: readonly string[];
  readonly #prose = new Prose();
  /**
   * - `prose`: looking for an opening.
   * - `unmarked`: within JSON or Python that opened the reply; `between`: after it, where prose would undo it.
   * - `marked`: all the rest is kept, since only the whole tells a call from a quotation.
   */
  #state: 'prose' | 'unmarked' | 'between' | 'marked' = 'prose';
  #kept = '';
  /** The start of a possible opening, to be read again with the next chunk. */
  #undecided = '';
  #depth = 0;
  #quote = '';
  #escaped = false;
  #previous = '';

  constructor(toolNames: readonly string[]) {
    this.#toolNames = toolNames;
  }

  /** Takes the next chunk, and returns the text that may stream now. */
  push(chunk: string): string {
    if (this.#toolNames.length === 0) return chunk;
    const text = this.#undecided + chunk;
    this.#undecided = '';
    let released = '';
    let from = 0;
    for (let at = 0; at < text.length && this.#state !== 'marked'; at++) {
      const character = text[at] as string;
      if (this.#state === 'unmarked') {
        this.#readUnmarked(character);
        continue;
      }
      const answer = this.#opens(text, at);
      if (answer === 'no' && this.#state === 'between' && FILLER.test(character)) continue;
      if (answer === 'no' && this.#state === 'prose') {
        this.#prose.read(character);
      } else if (answer === 'no') {
        // Prose follows, so what went before was an example. It is read again, as prose.
        for (const earlier of this.#kept + text.slice(from, at + 1)) this.#prose.read(earlier);
        released += this.#kept;
        this.#kept = '';
        this.#state = 'prose';
      } else {
        if (this.#state === 'prose') {
          released += text.slice(from, at);
          from = at;
        }
        if (answer === 'maybe') {
          this.#kept += text.slice(from, at);
          this.#undecided = text.slice(at);
          return released;
        }
        this.#state = answer;
        if (answer === 'unmarked') this.#readUnmarked(character);
      }
    }
    if (this.#state === 'prose') return released + text.slice(from);
    this.#kept = append(this.#kept, text.slice(from));
    return released;
  }

  /** All that is kept back. */
  rest(): string {
    return this.#kept + this.#undecided;
  }

  #opens(text: string, at: number): 'marked' | 'unmarked' | Exclude<Answer, 'yes'> {
    const character = text[at] as string;
    const between = this.#state === 'between';
    // An end-of-turn token or a closing tag.
    if (between && character === '<') return 'marked';
    const mayBeMarked = character === '<' || character === '[' || character === 'f';
    const mayBeUnmarked = character > ' ' && this.#prose.atStart;
    if (!mayBeMarked && !mayBeUnmarked) return 'no';
    const admits = this.#prose.admits(character);
    if (admits === 'none') return 'no';
    const head = text.slice(at, at + LOOKAHEAD);
    const marked = !mayBeMarked ? 'no' : admits === 'token' ? opensWithToken(head) : opensMarked(head);
    if (marked !== 'no') return marked === 'yes' ? 'marked' : marked;
    const unmarked = mayBeUnmarked ? opensUnmarked(head, this.#toolNames) : 'no';
    return unmarked === 'yes' ? 'unmarked' : unmarked;
  }

  /** Finds where the brackets close, minding strings. */
  #readUnmarked(character: string): void {
    if (this.#quote) {
      if (!this.#escaped && character === this.#quote) this.#quote = '';
      this.#escaped = !this.#escaped && character === '\\';
    } else if (character === '"' || character === "'") this.#quote = character;
    else if (character === '<') this.#state = 'marked';
    // Mistral's `name[ARGS]`.
    else if (character === '[' && this.#depth <= 0 && /\w/.test(this.#previous)) this.#state = 'marked';
    else if ('{[('.includes(character)) this.#depth++;
    else if ('}])'.includes(character) && --this.#depth <= 0) this.#state = 'between';
    this.#previous = character;
  }
}
