import { Failure } from '../conversation/failure.ts';
import type { Delta, DispatchedCall, Reply } from '../conversation/reply.ts';
import type { Writer } from './dialect.ts';
import { EVENT_STREAM, event, prefixedId } from './sse.ts';
import { errorType } from './translation.ts';

const OWN_ERROR_TYPES: Record<number, string> = { 413: 'request_too_large', 503: 'overloaded_error' };

/** On this error, Anthropic's SDK sends the turn again with the whole history. */
export class UnknownThread extends Failure {
  constructor() {
    super('not_found', 'thread cannot be continued: neither Ollama nor tollcall keeps any. Send the whole history');
  }
}

export function messagesError(failure: Failure) {
  const { message, status } = failure;
  const type = OWN_ERROR_TYPES[status] ?? errorType(status);
  const details = failure instanceof UnknownThread ? { error_code: 'thread_not_found' } : undefined;
  return { type: 'error', error: { type, message, details }, request_id: prefixedId('req_') };
}

type Kind = 'text' | 'thinking';

export class MessagesWriter implements Writer {
  readonly streamType = EVENT_STREAM;
  readonly #model: string;
  #started = false;
  /** The index of the open block, or of the next. */
  #index = 0;
  #open: string | undefined;

  constructor(model: string) {
    this.#model = model;
  }

  delta({ content, thinking }: Delta): string {
    let text = this.#start();
    if (thinking) text += this.#append('thinking', thinking);
    if (content) text += this.#append('text', content);
    return text;
  }

  keepAlive(): string {
    return this.#start() + event({ type: 'ping' });
  }

  end(reply: Reply): string {
    let text = this.#start();
    for (const call of reply.calls) {
      text += this.#begin({ ...callBlock(call), input: {} });
      text += this.#add({ type: 'input_json_delta', partial_json: JSON.stringify(call.arguments) });
    }
    const tollcall = reply.report;
    return (
      text +
      this.#close() +
      event({ type: 'message_delta', delta: ending(reply), usage: usage(reply), tollcall }) +
      event({ type: 'message_stop', tollcall })
    );
  }

  fail(failure: Failure): string {
    return event(messagesError(failure));
  }

  whole(reply: Reply): string {
    const content: object[] = [];
    if (reply.thinking) content.push(block('thinking', reply.thinking));
    if (reply.content) content.push(block('text', reply.content));
    const message = this.#message([...content, ...reply.calls.map(callBlock)]);
    return JSON.stringify(Object.assign(message, ending(reply), { usage: usage(reply), tollcall: reply.report }));
  }

  #message(content: object[]) {
    return { id: prefixedId('msg_'), type: 'message', role: 'assistant', model: this.#model, content };
  }

  #start(): string {
    if (this.#started) return '';
    this.#started = true;
    // The counts are known only at the end, and `message_delta` replaces both.
    const unknown = { stop_reason: null, stop_sequence: null, usage: { input_tokens: 0, output_tokens: 0 } };
    return event({ type: 'message_start', message: { ...this.#message([]), ...unknown } });
  }

  #append(kind: Kind, text: string): string {
    const opening = this.#open === kind ? '' : this.#begin(block(kind, ''));
    return opening + this.#add({ type: `${kind}_delta`, [kind]: text });
  }

  #begin(empty: { type: string; [key: string]: unknown }): string {
    const closing = this.#close();
    this.#open = empty.type;
    return closing + event({ type: 'content_block_start', index: this.#index, content_block: empty });
  }

  #add(delta: object): string {
    return event({ type: 'content_block_delta', index: this.#index, delta });
  }

  #close(): string {
    if (!this.#open) return '';
    this.#open = undefined;
    return event({ type: 'content_block_stop', index: this.#index++ });
  }
}

/** Nothing signs the thinking, but clients' types require the field. */
function block(type: Kind, text: string) {
  return type === 'text' ? { type, text } : { type, thinking: text, signature: '' };
}

function callBlock(call: DispatchedCall) {
  return { type: 'tool_use', id: call.id, name: call.name, input: call.arguments };
}

function ending({ calls, doneReason }: Reply) {
  const reason = calls.length > 0 ? 'tool_use' : doneReason === 'length' ? 'max_tokens' : 'end_turn';
  return { stop_reason: reason, stop_sequence: null };
}

function usage(reply: Reply) {
  return { input_tokens: reply.usage.prompt_eval_count, output_tokens: reply.usage.eval_count };
}
