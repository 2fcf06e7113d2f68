import type { Failure } from '../conversation/failure.ts';
import type { Delta, DispatchedCall, Reply } from '../conversation/reply.ts';
import { isObject, type JsonObject } from '../json/json.ts';
import { append } from '../text/append.ts';
import type { Writer } from './dialect.ts';
import { openAiError } from './openai.ts';
import { EVENT_STREAM, event, prefixedId } from './sse.ts';

type Kind = 'message' | 'reasoning';

/** An item that holds text. Each has exactly one part. */
interface TextItem {
  kind: Kind;
  id: string;
  text: string;
}

type PartFields = { part?: object; delta?: string; text?: string };

const eventsOf = (text: string, part: string) => ({ delta: `${text}.delta`, done: `${text}.done`, part });
const EVENTS = {
  message: eventsOf('response.output_text', 'response.content_part'),
  reasoning: eventsOf('response.reasoning_summary_text', 'response.reasoning_summary_part'),
};

export class ResponsesWriter implements Writer {
  readonly streamType = EVENT_STREAM;
  readonly #id = prefixedId('resp_');
  readonly #created = seconds();
  readonly #request: JsonObject;
  /** The finished items. */
  readonly #output: object[] = [];
  #open: TextItem | undefined;
  #sequence = 0;

  constructor(request: JsonObject) {
    this.#request = request;
  }

  delta({ content, thinking }: Delta): string {
    let text = this.#start();
    if (thinking) text += this.#append('reasoning', thinking);
    if (content) text += this.#append('message', content);
    return text;
  }

  /** Clients replace what they hold with the response in `in_progress`, so an open item gets an empty delta instead. */
  keepAlive(): string {
    if (this.#open) return this.#append(this.#open.kind, '');
    return this.#start() || this.#event('response.in_progress', { response: this.#response('in_progress') });
  }

  end(reply: Reply): string {
    let text = this.#start();
    if (!reply.content && reply.calls.length === 0) text += this.#append('message', '');
    text += this.#close(statusOf(reply));
    for (const call of reply.calls) text += this.#call(call);
    const response = this.#finished(reply, this.#output);
    return text + this.#event(`response.${statusOf(reply)}`, { response, tollcall: reply.report });
  }

  /** OpenAI's clients raise an event that has `error`; others read `code` and `message`, or wait for the response. */
  fail(failure: Failure): string {
    const { error } = openAiError(failure);
    const detail = { code: 'server_error', message: failure.message };
    return (
      this.#start() +
      this.#event('error', { ...detail, param: null, error: { ...error, ...detail } }) +
      this.#event('response.failed', { response: { ...this.#response('failed'), error: detail } })
    );
  }

  whole(reply: Reply): string {
    const output: object[] = [];
    if (reply.thinking) output.push(spell(textItem('reasoning', reply.thinking), 'completed'));
    if (reply.content || reply.calls.length === 0)
      output.push(spell(textItem('message', reply.content), statusOf(reply)));
    return JSON.stringify(this.#finished(reply, [...output, ...reply.calls.map(callItem)]));
  }

  #event(type: string, fields: object): string {
    return event({ type, sequence_number: this.#sequence++, ...fields });
  }

  #start(): string {
    if (this.#sequence > 0) return '';
    const response = this.#response('in_progress');
    return this.#event('response.created', { response }) + this.#event('response.in_progress', { response });
  }

  #append(kind: Kind, delta: string): string {
    let text = '';
    if (this.#open?.kind !== kind) {
      text += this.#close('completed');
      this.#open = textItem(kind, '');
      text += this.#itemEvent('added', spell(this.#open, 'in_progress'));
      text += this.#partEvent(this.#open, `${EVENTS[kind].part}.added`, { part: part(this.#open) });
    }
    this.#open.text = append(this.#open.text, delta);
    return text + this.#partEvent(this.#open, EVENTS[kind].delta, { delta });
  }

  #close(status: string): string {
    const item = this.#open;
    if (!item) return '';
    this.#open = undefined;
    return (
      this.#partEvent(item, EVENTS[item.kind].done, { text: item.text }) +
      this.#partEvent(item, `${EVENTS[item.kind].part}.done`, { part: part(item) }) +
      this.#itemEvent('done', spell(item, status))
    );
  }

  #call(call: DispatchedCall): string {
    const item = callItem(call);
    const at = { item_id: item.id, output_index: this.#output.length };
    return (
      this.#itemEvent('added', { ...item, status: 'in_progress', arguments: '' }) +
      this.#event('response.function_call_arguments.delta', { ...at, delta: item.arguments }) +
      this.#event('response.function_call_arguments.done', { ...at, name: item.name, arguments: item.arguments }) +
      this.#itemEvent('done', item)
    );
  }

  #itemEvent(stage: 'added' | 'done', item: object): string {
    const text = this.#event(`response.output_item.${stage}`, { output_index: this.#output.length, item });
    if (stage === 'done') this.#output.push(item);
    return text;
  }

  /** One of these goes out for each token, so it is made as one object of one shape. */
  #partEvent({ id, kind }: TextItem, type: string, fields: PartFields): string {
    return event({
      type,
      sequence_number: this.#sequence++,
      item_id: id,
      output_index: this.#output.length,
      content_index: kind === 'message' ? 0 : undefined,
      summary_index: kind === 'reasoning' ? 0 : undefined,
      part: fields.part,
      delta: fields.delta,
      text: fields.text,
      logprobs: kind === 'message' && !fields.part ? [] : undefined,
    });
  }

  #finished(reply: Reply, output: object[]) {
    const status = statusOf(reply);
    const { prompt_eval_count: input, eval_count: generated } = reply.usage;
    return Object.assign(this.#response(status), {
      completed_at: status === 'completed' ? seconds() : null,
      incomplete_details: status === 'incomplete' ? { reason: 'max_output_tokens' } : null,
      output,
      usage: {
        input_tokens: input,
        output_tokens: generated,
        total_tokens: input + generated,
        input_tokens_details: { cached_tokens: 0 },
        output_tokens_details: { reasoning_tokens: 0 },
      },
      tollcall: reply.report,
    });
  }

  /** A response repeats its request's settings, and strict clients want every field. */
  #response(status: string) {
    const request = this.#request;
    return {
      id: this.#id,
      object: 'response',
      created_at: this.#created,
      completed_at: null,
      status,
      incomplete_details: null,
      error: null,
      model: request.model,
      output: this.#output,
      usage: null,
      instructions: request.instructions || null,
      tools: request.tools ?? [],
      tool_choice: request.tool_choice ?? 'auto',
      parallel_tool_calls: request.parallel_tool_calls ?? true,
      text: { format: (isObject(request.text) && request.text.format) || { type: 'text' } },
      reasoning: request.reasoning ?? null,
      temperature: request.temperature ?? 1,
      top_p: request.top_p ?? 1,
      max_output_tokens: request.max_output_tokens ?? null,
      truncation: request.truncation ?? 'disabled',
      presence_penalty: 0,
      frequency_penalty: 0,
      top_logprobs: 0,
      max_tool_calls: null,
      previous_response_id: null,
      store: false,
      background: false,
      service_tier: 'default',
      metadata: {},
      safety_identifier: null,
      prompt_cache_key: null,
    };
  }
}

const seconds = () => Math.floor(Date.now() / 1000);
const statusOf = (reply: Reply) =>
  reply.doneReason === 'length' && reply.calls.length === 0 ? 'incomplete' : 'completed';

function textItem(kind: Kind, text: string): TextItem {
  return { kind, id: prefixedId(kind === 'message' ? 'msg_' : 'rs_'), text };
}

function part({ kind, text }: TextItem) {
  if (kind === 'reasoning') return { type: 'summary_text', text };
  return { type: 'output_text', text, annotations: [], logprobs: [] };
}

function spell(item: TextItem, status: string) {
  const { kind: type, id, text } = item;
  const parts = status === 'in_progress' ? [] : [part(item)];
  if (type === 'message') return { id, type, status, role: 'assistant', content: parts };
  // As in Ollama, the thinking travels in plain text in the one field that clients send back.
  return { id, type, summary: parts, encrypted_content: text || undefined };
}

function callItem(call: DispatchedCall) {
  return {
    id: prefixedId('fc_'),
    type: 'function_call',
    status: 'completed',
    call_id: call.id,
    name: call.name,
    arguments: JSON.stringify(call.arguments),
  };
}
