import { type Message, runStart } from '../../conversation/conversation.ts';
import { Failure } from '../../conversation/failure.ts';
import type { Delta } from '../../conversation/reply.ts';
import { redact } from '../../guards/redact.ts';
import type { Client } from '../exchange/client.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Attempt } from './attempt.ts';
import { askOnce } from './question.ts';
import { noUsage } from './usage.ts';

/** The least silence that a re-ask is allowed, and the least after which a parse error is taken to have hung the model. */
const REASK_SILENCE = 120_000;
const HUNG_AFTER = 5000;

/** Asks the model, again if need be, and makes one stream of the attempts' words. */
export class Questioner {
  readonly usage = noUsage();
  readonly #exchange: Exchange;
  readonly #client: Client;
  #messages: readonly Message[];
  /** How many of the messages are the client's. */
  #given: number;
  #isReask = false;
  #mayBeHung = false;
  #slowest = 0;
  /** How much of the current attempt's words has been streamed. */
  #streamed = { content: 0, thinking: 0 };

  constructor(exchange: Exchange, client: Client) {
    this.#exchange = exchange;
    this.#client = client;
    this.#messages = redact(exchange.policy, exchange.conversation.messages);
    this.#given = this.#messages.length;
  }

  /** A re-ask that cannot be made, or is not answered in time, is no error: the refusal before it stands. */
  async ask(): Promise<Attempt | 'gave_up' | 'over_budget'> {
    const exchange = this.#exchange;
    const { catalog, metrics, log } = exchange.services;
    const started = performance.now();
    this.startOver();
    try {
      const reask = this.#isReask ? { silence: this.#silence } : undefined;
      const onDelta = (delta: Delta) => this.#stream(delta, !this.#holdsText);
      const answer = await askOnce(
        exchange,
        { messages: this.#messages, reask, client: this.#client, onDelta },
        this.usage,
      );
      this.#slowest = Math.max(this.#slowest, performance.now() - started);
      this.#mayBeHung = answer.unparsed && !catalog.hangsOnParseErrors;
      if (answer.unparsed && catalog.hangsOnParseErrors) await catalog.unload(exchange.conversation.model);
      return answer;
    } catch (error) {
      if (!this.#isReask || !(error instanceof Failure)) throw error;
      if (error.kind === 'over_budget') return 'over_budget';
      if (/context length/.test(error.message) && this.#dropEarlierRuns()) return this.ask();
      if (error.kind !== 'store_unavailable') metrics.upstreamFailures.inc({ kind: error.kind });
      log.warn({ kind: error.kind }, 'a re-ask failed');
      if (error.kind !== 'upstream_timeout' || !this.#mayBeHung) return 'gave_up';
      this.#mayBeHung = false;
      return (await catalog.freeHungModel(exchange.conversation.model)) ? this.ask() : 'gave_up';
    }
  }

  /** Adds what the model is to be told before it is asked again. */
  tell(feedback: Message[]): void {
    this.#isReask = true;
    this.#messages = [...this.#messages, ...redact(this.#exchange.policy, feedback)];
    this.#client.keepAlive();
  }

  get #silence(): number {
    const least = this.#mayBeHung ? HUNG_AFTER : REASK_SILENCE;
    return this.#exchange.policy.limits.reaskTimeout ?? Math.max(least, Math.ceil(4 * this.#slowest));
  }

  /** The words that follow are not those of the attempt before. */
  startOver(): void {
    this.#streamed = { content: 0, thinking: 0 };
  }

  /** Streams what is left of the last words. Answers the reply's words as the agent will hold them. */
  finish({ content, thinking }: Delta): Delta {
    const streamed = this.#streamed;
    if (!this.#exchange.conversation.stream) return { content, thinking: this.#hidesThinking ? '' : thinking };
    this.#stream({ content: content.slice(streamed.content), thinking: thinking.slice(streamed.thinking) }, true);
    return this.#client.sent;
  }

  #stream(delta: Delta, withText: boolean): void {
    const content = withText ? delta.content : '';
    const apart = content !== '' && this.#streamed.content === 0 && this.#client.sent.content !== '';
    this.#streamed.content += content.length;
    this.#streamed.thinking += delta.thinking.length;
    this.#client.delta({
      content: apart ? `\n\n${content}` : content,
      thinking: this.#hidesThinking ? '' : delta.thinking,
    });
    // Text that is kept back would have reached the client without the proxy, and kept it from timing out.
    if (content === '' && (delta.thinking === '' || this.#hidesThinking) && this.#exchange.conversation.stream) {
      this.#client.keepAlive();
    }
  }

  /** Answer rules judge the whole text, so none of it goes out before. */
  get #holdsText(): boolean {
    return this.#exchange.policy.answers !== undefined && this.#exchange.enforces;
  }

  /** Models quote their system prompt freely while they reason. */
  get #hidesThinking(): boolean {
    return this.#exchange.policy.answers?.systemPrompt === true && this.#exchange.enforces;
  }

  /** Makes room for a re-ask in a full context. The system prompt, the question and the work on it stay. */
  #dropEarlierRuns(): boolean {
    let question = runStart(this.#messages.slice(0, this.#given));
    while (this.#messages[question - 1]?.role === 'user') question--;
    const kept = this.#messages.filter(({ role }, at) => at >= question || role === 'system');
    const dropped = this.#messages.length - kept.length;
    this.#messages = kept;
    this.#given -= dropped;
    return dropped > 0;
  }
}
