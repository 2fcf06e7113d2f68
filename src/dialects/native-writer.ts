import type { Failure } from '../conversation/failure.ts';
import type { Delta, DispatchedCall, Reply } from '../conversation/reply.ts';
import type { Writer } from './dialect.ts';

/** What stands around the words of a chunk, in `/api/chat` and in `/api/generate`. */
const FRAMES = {
  chat: { open: '"message":{"role":"assistant","content":', close: '}' },
  generate: { open: '"response":', close: '' },
};

export function nativeError(failure: Failure): string {
  return JSON.stringify({ error: failure.message });
}

export class NativeWriter implements Writer {
  readonly streamType = 'application/x-ndjson';
  readonly #model: string;
  readonly #frame: { open: string; close: string };
  #head = '';
  #headTime = 0;

  constructor(model: string, route: keyof typeof FRAMES) {
    this.#model = JSON.stringify(model);
    this.#frame = FRAMES[route];
  }

  delta({ content, thinking }: Delta): string {
    return `${this.#opening(content, thinking)},"done":false}\n`;
  }

  /** A whole chunk: a blank line breaks the Python client, and `{}` breaks LangChain. */
  keepAlive(): string {
    return this.delta({ content: '', thinking: '' });
  }

  end(reply: Reply): string {
    const calls = reply.calls.length > 0 ? `${this.#opening('', '', toolCalls(reply.calls))},"done":false}\n` : '';
    return `${calls}${this.#opening('', '')}${closing(reply)}\n`;
  }

  fail(failure: Failure): string {
    return `${nativeError(failure)}\n`;
  }

  whole(reply: Reply): string {
    const calls = reply.calls.length > 0 ? toolCalls(reply.calls) : '';
    return this.#opening(reply.content, reply.thinking, calls) + closing(reply);
  }

  /** A chunk up to its `done`. */
  #opening(content: string, thinking: string, calls = ''): string {
    const now = Date.now();
    if (now !== this.#headTime) {
      this.#headTime = now;
      this.#head = `{"model":${this.#model},"created_at":"${new Date(now).toISOString()}",${this.#frame.open}`;
    }
    const thought = thinking && `,"thinking":${JSON.stringify(thinking)}`;
    return this.#head + JSON.stringify(content) + thought + calls + this.#frame.close;
  }
}

function toolCalls(calls: DispatchedCall[]): string {
  const list = calls.map((call, index) => ({
    id: call.id,
    function: { index, name: call.name, arguments: call.arguments },
  }));
  return `,"tool_calls":${JSON.stringify(list)}`;
}

function closing({ doneReason, usage, context, logprobs, report }: Reply): string {
  let text = `,"done":true,"done_reason":${JSON.stringify(doneReason)}`;
  if (context) text += `,"context":${JSON.stringify(context)}`;
  if (logprobs?.length) text += `,"logprobs":${JSON.stringify(logprobs)}`;
  if (doneReason !== 'load' && doneReason !== 'unload') {
    text +=
      `,"total_duration":${usage.total_duration},"load_duration":${usage.load_duration}` +
      `,"prompt_eval_count":${usage.prompt_eval_count},"prompt_eval_duration":${usage.prompt_eval_duration}` +
      `,"eval_count":${usage.eval_count},"eval_duration":${usage.eval_duration}`;
  }
  return report ? `${text},"tollcall":${JSON.stringify(report)}}` : `${text}}`;
}
