const SENTENCE_END = /[.!?…。！？]/;
const WORD = /[a-z\d]/i;

/** Follows prose one character at a time, to tell the places where a call can begin from those that quote one. */
export class Prose {
  /** The last character that is no space; empty at the start of the reply. */
  #last = '';
  #lineStart = true;
  #afterSpace = false;
  /** The run of backticks or tildes being read. */
  #run = '';
  #runStartsLine = false;
  /** The run that opened the code block or span that we are in. */
  #code = '';
  #inBlock = false;
  /** The text since the last `<`, while it is short enough to be `<think>` or `</think>`. */
  #tag = '';
  #tagAtStart = false;
  #thinking = false;

  /** Nothing but space and reasoning has been written. */
  get atStart(): boolean {
    return this.#last === '';
  }

  /** What may begin with `next`: any marked call, only one opened by a special token, or none. */
  admits(next: string): 'marked' | 'token' | 'none' {
    if (this.#code || this.#run || this.#thinking) return 'none';
    if (this.#lineStart || SENTENCE_END.test(this.#last)) return 'marked';
    // A writer who quotes a tag does not glue it to a word.
    if (next !== 'f' && !this.#afterSpace && WORD.test(this.#last)) return 'marked';
    return this.#last === ':' || this.#last === '：' ? 'token' : 'none';
  }

  read(character: string): void {
    if (this.#run && character !== this.#run[0]) this.#endRun();
    if (this.#readsThinkTag(character) || this.#thinking) return;
    this.#afterSpace = character <= ' ';
    if (character === '\n') {
      this.#lineStart = true;
      if (!this.#inBlock) this.#code = '';
    } else if (character > ' ') {
      if (character === '`' || (character === '~' && (this.#lineStart || this.#run))) {
        if (!this.#run) this.#runStartsLine = this.#lineStart;
        if (this.#run.length < 16) this.#run += character;
      }
      this.#last = character;
      this.#lineStart = false;
    }
  }

  #endRun(): void {
    const run = this.#run;
    this.#run = '';
    if (!this.#code) {
      this.#inBlock = run.length >= 3;
      if (this.#inBlock || run[0] === '`') this.#code = run;
    } else if (run === this.#code || (this.#inBlock && this.#runStartsLine && run.startsWith(this.#code))) {
      this.#code = '';
      this.#inBlock = false;
    }
  }

  /**
   * Models whose template Ollama does not know to think leave their reasoning at the start of the text. Where the
   * template itself writes `<think>`, only its end shows.
   */
  #readsThinkTag(character: string): boolean {
    if (character === '<') {
      this.#tag = character;
      this.#tagAtStart = this.atStart;
    } else if (this.#tag) this.#tag = this.#tag.length < '</think>'.length ? this.#tag + character : '';
    if (character !== '>' || this.#code) return false;
    if (this.#tag !== '</think>' && !(this.#tag === '<think>' && this.#tagAtStart)) return false;
    this.#thinking = this.#tag === '<think>';
    this.#last = '';
    this.#lineStart = true;
    return true;
  }
}
