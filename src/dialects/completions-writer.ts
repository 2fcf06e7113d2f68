import type { Failure } from '../conversation/failure.ts';
import type { Delta, Reply } from '../conversation/reply.ts';
import type { Writer } from './dialect.ts';
import { openAiError } from './openai.ts';
import { data, EVENT_STREAM, prefixedId } from './sse.ts';

/** What OpenAI's two kinds of completion share: all but their choices. */
abstract class ChoicesWriter {
  readonly streamType = EVENT_STREAM;
  protected abstract readonly id: string;
  readonly #created = Math.floor(Date.now() / 1000);
  readonly #model: string;
  readonly #wantsUsage: boolean;

  constructor(model: string, wantsUsage: boolean) {
    this.#model = model;
    this.#wantsUsage = wantsUsage;
  }

  abstract delta(delta: Delta): string;

  /** A chunk, since a comment never reaches the code that waits for one. */
  keepAlive(): string {
    return this.delta({ content: '', thinking: '' });
  }

  fail(failure: Failure): string {
    return data(openAiError(failure));
  }

  /** The end of a stream, from its finishing choice on. */
  protected finish(object: string, choice: object, reply: Reply): string {
    const counts = this.#wantsUsage ? data(this.wrap(object, [], reply, usage(reply))) : '';
    return `${data(this.wrap(object, [choice], reply))}${counts}data: [DONE]\n\n`;
  }

  protected wrap(object: string, choices: object[], reply?: Reply, usage?: object) {
    return {
      id: this.id,
      object,
      created: this.#created,
      model: this.#model,
      system_fingerprint: 'fp_ollama',
      choices,
      usage,
      tollcall: reply?.report,
    };
  }
}

export class CompletionWriter extends ChoicesWriter implements Writer {
  protected readonly id = prefixedId('cmpl-');

  delta({ content }: Delta): string {
    return data(this.wrap('text_completion', [{ text: content, index: 0, finish_reason: null }]));
  }

  end(reply: Reply): string {
    return this.finish('text_completion', { text: '', index: 0, finish_reason: reply.doneReason }, reply);
  }

  whole(reply: Reply): string {
    const choices = [{ text: reply.content, index: 0, finish_reason: reply.doneReason }];
    return JSON.stringify(this.wrap('text_completion', choices, reply, usage(reply)));
  }
}

export class ChatCompletionsWriter extends ChoicesWriter implements Writer {
  protected readonly id = prefixedId('chatcmpl-');
  /** Only the first chunk names the role: some clients join every string of every delta. */
  #role: 'assistant' | undefined = 'assistant';

  delta({ content, thinking }: Delta): string {
    return this.#chunk(content, thinking || undefined);
  }

  end(reply: Reply): string {
    const calls = reply.calls.length > 0 || this.#role ? this.#chunk('', undefined, toolCalls(reply)) : '';
    return calls + this.finish('chat.completion.chunk', { index: 0, delta: {}, ...ending(reply) }, reply);
  }

  whole(reply: Reply): string {
    const { content, thinking } = reply;
    const message = { role: 'assistant', content, reasoning: thinking || undefined, tool_calls: toolCalls(reply) };
    const choices = [{ index: 0, message, ...ending(reply) }];
    return JSON.stringify(this.wrap('chat.completion', choices, reply, usage(reply)));
  }

  #chunk(content: string, reasoning?: string, calls?: object[]): string {
    const delta = { role: this.#role, content, reasoning, tool_calls: calls };
    this.#role = undefined;
    return data(this.wrap('chat.completion.chunk', [{ index: 0, delta, finish_reason: null }]));
  }
}

function toolCalls({ calls }: Reply) {
  if (calls.length === 0) return undefined;
  return calls.map((call, index) => ({
    id: call.id,
    index,
    type: 'function',
    function: { name: call.name, arguments: JSON.stringify(call.arguments) },
  }));
}

function ending({ calls, doneReason, logprobs }: Reply) {
  return {
    finish_reason: calls.length > 0 ? 'tool_calls' : doneReason === 'length' ? 'length' : 'stop',
    logprobs: logprobs?.length ? { content: logprobs } : undefined,
  };
}

function usage({ usage: { prompt_eval_count: prompt, eval_count: completion } }: Reply) {
  return { prompt_tokens: prompt, completion_tokens: completion, total_tokens: prompt + completion };
}
