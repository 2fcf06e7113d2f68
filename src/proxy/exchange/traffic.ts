import type { Call, Tool } from '../../conversation/conversation.ts';
import type { Judged } from '../../recordings/recorder.ts';
import { maskSchema } from '../../recordings/stand-ins.ts';
import { LOG_SIZES, type LogName, type Store } from '../../store/store.ts';
import type { Log } from '../../telemetry/log.ts';
import { digest } from '../../text/digest.ts';
import { maskSecrets } from '../../text/secrets.ts';
import { clip } from '../../text/visible.ts';

const MAX_SCHEMA = 24_000;
const MAX_DESCRIPTION = 300;
/** Definitions are appended again once they may have left the log, and no more often than this. */
const FORGET_AFTER = 600_000;

/** What a replica keeps of its traffic, for `tollcall init` and `tollcall replay`. A failure here fails no request. */
export class Traffic {
  readonly #store: Store;
  readonly #log: Log;
  readonly #record: ((judged: Judged) => string) | undefined;
  readonly #recorded = new WeakSet<Call>();
  #offers = new WeakSet<readonly Tool[]>();
  #definitions = new Set<string>();
  #since = performance.now();

  private constructor(store: Store, log: Log, record?: (judged: Judged) => string) {
    this.#store = store;
    this.#log = log;
    this.#record = record;
  }

  static async open(store: Store, log: Log, records = false): Promise<Traffic> {
    return new Traffic(store, log, records ? (await import('../../recordings/recorder.ts')).record : undefined);
  }

  /** Appends the definitions that this replica has not seen. Pass an `Offer`'s own array: a known one costs a lookup. */
  noteTools(tools: readonly Tool[]): void {
    if (this.#definitions.size > LOG_SIZES.tools / 2 && performance.now() - this.#since > FORGET_AFTER) this.#forget();
    if (this.#offers.has(tools)) return;
    this.#offers.add(tools);
    const texts = tools.flatMap(({ function: { name, description = '', parameters } }) => {
      const schema = JSON.stringify(parameters ?? {});
      const key = digest(`${name} ${schema}`);
      // A client that never repeats a definition fills the log once in a while, and no more.
      if (this.#definitions.has(key) || this.#definitions.size >= 2 * LOG_SIZES.tools) return [];
      this.#definitions.add(key);
      return JSON.stringify({
        name,
        description: clip(maskSecrets(description.slice(0, 8000)), MAX_DESCRIPTION),
        ...(schema.length > MAX_SCHEMA ? { tooLarge: true } : { parameters: parameters && maskSchema(parameters) }),
      });
    });
    if (texts.length > 0) this.#append('tools', texts).catch(() => this.#forget());
  }

  /** Records a reply's first judgement, if recording is on. `first` is its first call, and stands for the reply. */
  record(first: Call, judged: Judged): void {
    if (!this.#record || this.#recorded.has(first)) return;
    this.#recorded.add(first);
    try {
      // The request's own commit reports a store that is down.
      this.#append('recordings', [this.#record(judged)]).catch(() => {});
    } catch (error) {
      this.#log.error({ err: error }, 'a reply could not be recorded');
    }
  }

  #append(log: LogName, texts: string[]): Promise<unknown> {
    return this.#store.commit({ appends: texts.map((text) => [log, text]) });
  }

  #forget(): void {
    this.#offers = new WeakSet();
    this.#definitions = new Set();
    this.#since = performance.now();
  }
}
