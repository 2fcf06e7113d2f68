import type { Conversation, Message, ModelSettings } from '../conversation/conversation.ts';
import { isObject, type JsonObject } from '../json/json.ts';
import { ChatCompletionsWriter } from './completions-writer.ts';
import type { Dialect } from './dialect.ts';
import {
  exactCase,
  invalid,
  LIMITS,
  present,
  quote,
  readBoolean,
  readEach,
  readInside,
  readInteger,
  readModel,
  readRole,
  readString,
  requireString,
} from './fields.ts';
import {
  openAiErrorBody,
  readEffort,
  readEncodedCall,
  readFormat,
  readSampling,
  readToolUse,
  wantsUsage,
} from './openai.ts';
import { readTools, toolCallReader } from './tools.ts';
import { checkCount, readImageUrl } from './translation.ts';

const requestFields = exactCase(
  ...['model', 'messages', 'stream', 'stream_options', 'tools', 'tool_choice', 'parallel_tool_calls'],
  ...['max_tokens', 'max_completion_tokens', 'seed', 'stop', 'temperature', 'top_p'],
  ...['frequency_penalty', 'presence_penalty', 'response_format', 'reasoning', 'reasoning_effort'],
  ...['logprobs', 'top_logprobs', '_debug_render_only'],
);
const messageFields = exactCase('role', 'content', 'reasoning', 'tool_calls', 'name', 'tool_call_id');
const readEncodedToolCall = toolCallReader(readEncodedCall);

/** OpenAI's `/v1/chat/completions`. */
export const chatCompletions: Dialect = {
  read(body) {
    const conversation = readConversation(body);
    return { conversation, writer: new ChatCompletionsWriter(conversation.model, wantsUsage(body)) };
  },
  error: openAiErrorBody,
};

function readConversation(body: JsonObject): Conversation {
  requestFields(body);
  const namesById = new Map<string, string>();
  const messages: Message[] = [];
  readEach(body, 'messages', LIMITS.messages, (message) => messages.push(...readMessage(message, namesById)));
  return present({
    model: readModel(body),
    messages: checkCount(messages, 'messages'),
    ...readToolUse(body, readTools(body)),
    stream: readBoolean(body, 'stream') ?? false,
    settings: readSettings(body),
  });
}

function readSettings(body: JsonObject): ModelSettings {
  return present({
    options: readSampling(body),
    format: readInside(body, 'response_format', readFormat),
    think: readInside(body, 'reasoning', readEffort) ?? readEffort(body, 'reasoning_effort'),
    logprobs: readBoolean(body, 'logprobs') || undefined,
    top_logprobs: readInteger(body, 'top_logprobs') || undefined,
  });
}

/** As in Ollama, each part of a message becomes a message. A tool's result stays whole, and so keeps its call. */
function readMessage(from: JsonObject, namesById: Map<string, string>): Message[] {
  messageFields(from);
  const role = readRole(from);
  const parts = readParts(from, role);
  if (role === 'tool') return [toolResult(from, parts, namesById)];

  const calls = readEach(from, 'tool_calls', LIMITS.callsInMessage, readEncodedToolCall);
  for (const call of calls) if (call.id) namesById.set(call.id, call.function.name);
  if (parts.length === 0 && calls.length > 0) parts.push({ role, content: '' });
  const last = parts.at(-1);
  const thinking = readString(from, 'reasoning');
  if (last && thinking) last.thinking = thinking;
  if (last && calls.length > 0) last.tool_calls = calls;
  return parts;
}

function toolResult(from: JsonObject, parts: Message[], namesById: Map<string, string>): Message {
  const texts = parts.map((part) => part.content).filter(Boolean);
  const result: Message = { role: 'tool', content: texts.length === 1 ? (texts[0] as string) : texts.join('\n') };
  if (parts.some((part) => part.images)) result.images = parts.flatMap((part) => part.images ?? []);
  const id = readString(from, 'tool_call_id', LIMITS.callId);
  const name = readString(from, 'name', LIMITS.name) || (id && namesById.get(id));
  if (name) result.tool_name = name;
  if (id) result.tool_call_id = id;
  return result;
}

function readParts(from: JsonObject, role: string): Message[] {
  if (Array.isArray(from.content)) return readEach(from, 'content', LIMITS.messages, (part) => readPart(part, role));
  const content = readString(from, 'content');
  if (content === undefined && role !== 'assistant' && role !== 'tool') throw invalid('content is required');
  return [{ role, content: content ?? '' }];
}

function readPart(part: JsonObject, role: string): Message {
  const type = requireString(part, 'type');
  switch (type) {
    case 'text':
    case 'refusal':
      return { role, content: readString(part, type) ?? '' };
    case 'image_url': {
      const image = isObject(part.image_url)
        ? readInside(part, type, (inner) => readImageUrl(inner, 'url'))
        : readImageUrl(part, type);
      return { role, content: '', images: [image] };
    }
    case 'input_audio':
      // Ollama carries sound in `images` too.
      return { role, content: '', images: [readInside(part, type, (audio) => requireString(audio, 'data'))] };
    default:
      throw invalid(`type must be text, image_url or input_audio, not ${quote(type)}`);
  }
}
