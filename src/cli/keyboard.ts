import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';

/** Reads answers from a terminal. What is typed while no question is open is thrown away. */
export class Keyboard {
  #lastKey = 0;
  #asking = false;
  /** A question was withdrawn in the middle of an answer, whose Enter may still come. */
  #owesEnter = false;

  constructor() {
    process.stdin.on('data', (keys) => {
      this.#lastKey = Date.now();
      if (/[\r\n]/.test(`${keys}`) && !this.#asking) this.#owesEnter = false;
      // Raw mode turns Ctrl-C and Ctrl-D into plain input.
      if (keys.includes('\x03') || keys.includes('\x04')) this.#quit();
    });
    process.stdin.on('end', () => this.#quit());
    this.#listen();
  }

  /** Waits until no key has been pressed for this long, counted from now. */
  async quiet(milliseconds: number): Promise<void> {
    for (let rest = milliseconds; rest > 0; rest = this.#lastKey + milliseconds - Date.now()) await sleep(rest);
  }

  pressedSince(time: number): boolean {
    return this.#lastKey >= time;
  }

  /** The line typed after the prompt appeared; undefined if the question was withdrawn. */
  async ask(prompt: string, withdrawn: AbortSignal): Promise<string | undefined> {
    const lines = createInterface({ input: process.stdin, output: process.stdout, historySize: 0 });
    const noteRemains = () => {
      this.#owesEnter ||= lines.line !== '';
    };
    withdrawn.addEventListener('abort', noteRemains);
    this.#asking = true;
    try {
      for (;;) {
        const line = (await lines.question(prompt, { signal: withdrawn })).trim();
        const stray = this.#owesEnter && line === '';
        this.#owesEnter = false;
        if (!stray) return line;
      }
    } catch (error) {
      if (withdrawn.aborted) return undefined;
      throw error;
    } finally {
      withdrawn.removeEventListener('abort', noteRemains);
      this.#asking = false;
      lines.close();
      this.#listen();
    }
  }

  close(): void {
    process.stdin.setRawMode(false).pause();
  }

  #listen(): void {
    process.stdin.setRawMode(true).resume();
  }

  #quit(): never {
    process.stdout.write('\n');
    process.exit(0);
  }
}
