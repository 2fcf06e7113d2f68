import type { Delta } from '../../conversation/reply.ts';
import { asText, isObject, type Json, type JsonObject, VALUE_BYTES, withinDepth } from '../../json/json.ts';
import { COPIES, type Reader } from '../../ollama/upstream.ts';
import type { ModelReply } from '../../repair/reply.ts';
import { append } from '../../text/append.ts';
import type { TextScreen } from './screen.ts';
import type { Progress } from './usage.ts';

/** Past either of these a reply is a runaway: the model is stopped, and the reply counts as cut off. */
export const MAX_CALLS = 128;
const MAX_CHARACTERS = 16_000_000;

export class Runaway extends Error {}

/** One answer of the model, gathered chunk by chunk. */
export class Attempt implements Progress {
  readonly text: TextScreen;
  thinking = '';
  readonly calls: ModelReply['calls'] = [];
  /** Empty if the answer did not end properly. */
  doneReason = '';
  evalCount = 0;
  /** Ollama could not parse the model's call. */
  unparsed = false;
  chunks = 0;
  characters = 0;
  final: JsonObject | undefined;
  readonly #logprobs: Json[] = [];
  readonly #reader: Reader;

  constructor(text: TextScreen, reader: Reader) {
    this.text = text;
    this.#reader = reader;
  }

  /**
   * Adds a chunk, whose words and calls stand in `message`. Answers the text and thinking that are no part of a call.
   * Throws a `Runaway` if the answer has grown too long.
   */
  absorb(chunk: JsonObject, message: { content?: Json; thinking?: Json; tool_calls?: Json }): Delta {
    const content = asText(message.content);
    const thinking = asText(message.thinking);
    const logprobs = Array.isArray(chunk.logprobs) ? chunk.logprobs : [];
    this.chunks++;
    this.characters += content.length + thinking.length;
    this.#reader.hold(COPIES * (content.length + thinking.length) + 8 * VALUE_BYTES * logprobs.length);
    this.thinking = append(this.thinking, thinking);
    for (const entry of logprobs) this.#logprobs.push(entry);
    for (const entry of Array.isArray(message.tool_calls) ? message.tool_calls : []) {
      const { name, arguments: args } = isObject(entry) && isObject(entry.function) ? entry.function : {};
      if (typeof name !== 'string' || name === '' || !withinDepth(args ?? null)) this.unparsed = true;
      else this.calls.push({ name, arguments: args });
    }
    if (chunk.done === true) {
      this.final = chunk;
      this.doneReason = asText(chunk.done_reason) || 'stop';
      this.evalCount = typeof chunk.eval_count === 'number' ? chunk.eval_count : 0;
    }
    if (this.calls.length > MAX_CALLS || this.characters > MAX_CHARACTERS) throw new Runaway();
    return { content: this.text.push(content), thinking };
  }

  /** The log probabilities, if they spell nothing but the reply's text. They would give away a call that was dropped. */
  get safeLogprobs(): Json[] | undefined {
    const logprobs = this.#logprobs;
    if (logprobs.length === 0 || !withinDepth(logprobs)) return undefined;
    const bytes = logprobs
      .filter(isObject)
      .map(({ bytes, token }) =>
        Array.isArray(bytes)
          ? Buffer.from(bytes.filter((byte) => typeof byte === 'number'))
          : Buffer.from(asText(token)),
      );
    const bare = (words: string) => words.replace(/<\/?think>|<\|\w{1,30}\|>|\s|\ufffd/g, '');
    const words = bare(this.thinking + this.text.shown + this.text.held);
    return words.includes(bare(Buffer.concat(bytes).toString())) ? logprobs : undefined;
  }
}
