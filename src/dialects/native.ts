import type { Call, Message, ModelSettings } from '../conversation/conversation.ts';
import type { Failure } from '../conversation/failure.ts';
import type { Delta, DispatchedCall, Reply } from '../conversation/reply.ts';
import type { JsonObject } from '../json/json.ts';
import type { Dialect, Writer } from './dialect.ts';
import {
  exactCase,
  LIMITS,
  readBoolean,
  readEach,
  readInteger,
  readModel,
  readNumber,
  readObject,
  readRole,
  readString,
  readStrings,
  wrongType,
} from './fields.ts';
import { readTools, toolCallReader } from './tools.ts';

/** The fields that `readSettings` reads. */
export const SETTINGS = [
  'format',
  'think',
  'options',
  'keep_alive',
  'truncate',
  'shift',
  'logprobs',
  'top_logprobs',
] as const satisfies (keyof ModelSettings)[];

const requestFields = exactCase('model', 'messages', 'tools', 'stream', '_debug_render_only', ...SETTINGS);
const messageFields = exactCase('role', 'content', 'thinking', 'images', 'tool_calls', 'tool_name', 'tool_call_id');
const readToolCall = toolCallReader(readCall);
const callFields = exactCase('index', 'name', 'arguments');

/** Ollama's own `/api/chat`. */
export const native: Dialect = {
  read(body) {
    requestFields(body);
    const conversation = {
      model: readModel(body),
      messages: readMessages(body),
      tools: readTools(body),
      stream: readBoolean(body, 'stream') ?? true,
      settings: readSettings(body),
    };
    return { conversation, writer: new NativeWriter(conversation.model) };
  },
  error: (failure) => JSON.stringify({ error: failure.message }),
};

/** The `messages` of a request. None is a request to load the model. */
export function readMessages(body: JsonObject): Message[] {
  return readEach(body, 'messages', LIMITS.messages, readMessage);
}

function readMessage(from: JsonObject): Message {
  messageFields(from);
  const message: Message = { role: readRole(from), content: readString(from, 'content') ?? '' };
  const thinking = readString(from, 'thinking');
  if (thinking) message.thinking = thinking;
  const images = readStrings(from, 'images');
  if (images?.length) message.images = images;
  const calls = readEach(from, 'tool_calls', LIMITS.callsInMessage, readToolCall);
  if (calls.length > 0) message.tool_calls = calls;
  const name = readString(from, 'tool_name', LIMITS.name);
  if (name) message.tool_name = name;
  const id = readString(from, 'tool_call_id', LIMITS.callId);
  if (id) message.tool_call_id = id;
  return message;
}

/** `{ name, arguments }`. Some clients leave out empty arguments. */
function readCall(from: JsonObject): Call {
  callFields(from);
  return { name: readString(from, 'name', LIMITS.name) ?? '', arguments: readObject(from, 'arguments') ?? {} };
}

/** What `/api/chat` and `/api/generate` share. Only types are checked: the values are Ollama's to judge. */
export function readSettings(body: JsonObject): ModelSettings {
  const settings: ModelSettings = {};
  const { format, think, keep_alive: keepAlive } = body;
  if (format !== undefined && format !== null && format !== '') settings.format = format;
  if (typeof think === 'boolean' || typeof think === 'string') settings.think = think;
  else if (think !== undefined && think !== null) throw wrongType('think', 'true, false or a level', think);
  const options = readObject(body, 'options');
  if (options) settings.options = options;
  const duration = typeof keepAlive === 'string' ? keepAlive : readNumber(body, 'keep_alive');
  if (duration !== undefined) settings.keep_alive = duration;
  const truncate = readBoolean(body, 'truncate');
  if (truncate !== undefined) settings.truncate = truncate;
  const shift = readBoolean(body, 'shift');
  if (shift !== undefined) settings.shift = shift;
  if (readBoolean(body, 'logprobs')) settings.logprobs = true;
  const topLogprobs = readInteger(body, 'top_logprobs');
  if (topLogprobs) settings.top_logprobs = topLogprobs;
  return settings;
}

class NativeWriter implements Writer {
  readonly streamType = 'application/x-ndjson';
  readonly #model: string;
  #head = '';
  #headTime = 0;

  constructor(model: string) {
    this.#model = JSON.stringify(model);
  }

  delta({ content, thinking }: Delta): string {
    return `${this.#opening(content, thinking)}},"done":false}\n`;
  }

  /** A whole chunk: a blank line breaks the Python client, and `{}` breaks LangChain. */
  keepAlive(): string {
    return this.delta({ content: '', thinking: '' });
  }

  end(reply: Reply): string {
    const opening = this.#opening('', '');
    const calls = reply.calls.length > 0 ? `${opening}${toolCalls(reply.calls)}},"done":false}\n` : '';
    return `${calls}${opening}}${closing(reply)}\n`;
  }

  fail(failure: Failure): string {
    return `${native.error(failure)}\n`;
  }

  whole(reply: Reply): string {
    const calls = reply.calls.length > 0 ? toolCalls(reply.calls) : '';
    return `${this.#opening(reply.content, reply.thinking)}${calls}}${closing(reply)}`;
  }

  /** A chunk up to where its message could close. */
  #opening(content: string, thinking: string): string {
    const now = Date.now();
    if (now !== this.#headTime) {
      this.#headTime = now;
      const time = new Date(now).toISOString();
      this.#head = `{"model":${this.#model},"created_at":"${time}","message":{"role":"assistant","content":`;
    }
    const text = this.#head + JSON.stringify(content);
    return thinking ? `${text},"thinking":${JSON.stringify(thinking)}` : text;
  }
}

function toolCalls(calls: DispatchedCall[]): string {
  const list = calls.map((call, index) => ({
    id: call.id,
    function: { index, name: call.name, arguments: call.arguments },
  }));
  return `,"tool_calls":${JSON.stringify(list)}`;
}

function closing({ doneReason, usage, logprobs, report }: Reply): string {
  let text = `,"done":true,"done_reason":${JSON.stringify(doneReason)}`;
  if (logprobs?.length) text += `,"logprobs":${JSON.stringify(logprobs)}`;
  if (doneReason !== 'load' && doneReason !== 'unload') {
    text +=
      `,"total_duration":${usage.total_duration},"load_duration":${usage.load_duration}` +
      `,"prompt_eval_count":${usage.prompt_eval_count},"prompt_eval_duration":${usage.prompt_eval_duration}` +
      `,"eval_count":${usage.eval_count},"eval_duration":${usage.eval_duration}`;
  }
  return report ? `${text},"tollcall":${JSON.stringify(report)}}` : `${text}}`;
}
