import type { Call, Message, ModelSettings } from '../conversation/conversation.ts';
import type { JsonObject } from '../json/json.ts';
import type { Dialect } from './dialect.ts';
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
import { NativeWriter, nativeError } from './native-writer.ts';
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
    return { conversation, writer: new NativeWriter(conversation.model, 'chat') };
  },
  error: nativeError,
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
