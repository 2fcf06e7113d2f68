import { ASIDE, type Conversation, type Message, type ModelSettings, type Tool } from '../conversation/conversation.ts';
import type { JsonObject } from '../json/json.ts';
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
  readNumber,
  readObject,
  readRole,
  readString,
  readStrings,
  requireString,
} from './fields.ts';
import { MessagesWriter, messagesError, UnknownThread } from './messages-writer.ts';
import { distinct, readFunction, serverSide } from './tools.ts';
import { checkChoice, checkCount, REMOTE_IMAGE } from './translation.ts';

const requestFields = exactCase(
  ...['model', 'messages', 'system', 'stream', 'tools', 'tool_choice', 'thinking', 'output_config'],
  ...['max_tokens', 'temperature', 'top_p', 'top_k', 'stop_sequences'],
);
const messageFields = exactCase('role', 'content');
const blockFields = exactCase('type', 'text', 'source', 'id', 'name', 'input', 'tool_use_id', 'content', 'thinking');
const toolFields = exactCase('type', 'input_schema');

/** The types of tool that the agent runs. */
const CLIENT_TOOL = /^(?:(?:custom|function)$|(?:bash|text_editor|computer|memory)_)/;

/** Anthropic's `/v1/messages`. */
export const messages: Dialect = {
  read(body) {
    const conversation = readConversation(body);
    return { conversation, writer: new MessagesWriter(conversation.model) };
  },
  error: (failure) => JSON.stringify(messagesError(failure)),
};

function readConversation(body: JsonObject): Conversation {
  requestFields(body);
  // Such a request holds only the newest message. Ollama would answer it as if that were all.
  if ((readObject(body, 'thread')?.type ?? 'create') !== 'create') throw new UnknownThread();
  const model = readModel(body);
  const system = readContent(body, 'system').content;
  const turns: Message[] = [];
  readEach(body, 'messages', LIMITS.messages, (message) => turns.push(...readMessage(message)));
  checkCount(turns, 'messages');
  const tools = distinct(readEach(body, 'tools', LIMITS.tools, readTool));
  const { choice, singleCall } = readInside(body, 'tool_choice', readChoice);
  const settings = readSettings(body);
  return present({
    model,
    messages: system ? [{ role: 'system', content: system }, ...turns] : turns,
    tools,
    stream: readBoolean(body, 'stream') ?? false,
    settings,
    thinkIfAble: settings.think ? true : undefined,
    toolChoice: checkChoice(choice, tools),
    singleCall,
  });
}

function readSettings(body: JsonObject): ModelSettings {
  const cap = readInteger(body, 'max_tokens') ?? 0;
  if (cap <= 0) throw invalid('max_tokens is required and must be positive');
  const stop = readStrings(body, 'stop_sequences');
  const format = readInside(body, 'output_config', (output) => readObject(output, 'format'));
  return present({
    options: present({
      num_predict: cap,
      temperature: readNumber(body, 'temperature'),
      top_p: readNumber(body, 'top_p'),
      top_k: readInteger(body, 'top_k'),
      stop: stop?.length ? stop : undefined,
    }),
    format: (format ?? readObject(body, 'output_format'))?.schema ?? undefined,
    think: readThink(body),
  });
}

function readThink(body: JsonObject): ModelSettings['think'] {
  const type = readObject(body, 'thinking')?.type;
  if (type === 'disabled') return false;
  // A model that can think does so by default. `true` would make any other fail, which this dialect forgives.
  if (type === 'enabled') return undefined;
  const effort = readInside(body, 'output_config', (output) => readString(output, 'effort'))
    ?.trim()
    .toLowerCase();
  return effort === 'xhigh' ? 'high' : ['low', 'medium', 'high', 'max'].find((level) => level === effort);
}

function readTool(tool: JsonObject): Tool {
  toolFields(tool);
  const type = readString(tool, 'type');
  if (type && !CLIENT_TOOL.test(type)) throw serverSide(type);
  return readFunction(tool, 'input_schema');
}

function readChoice(from: JsonObject): { choice: Conversation['toolChoice']; singleCall: true | undefined } {
  const singleCall = readBoolean(from, 'disable_parallel_tool_use') || undefined;
  const type = readString(from, 'type') || 'auto';
  if (type === 'auto') return { choice: undefined, singleCall };
  if (type === 'none') return { choice: type, singleCall };
  if (type === 'any') return { choice: 'required', singleCall };
  if (type === 'tool') return { choice: { name: requireString(from, 'name', LIMITS.name) }, singleCall };
  throw invalid(`type must be auto, any, tool or none, not ${quote(type)}`);
}

/** Each tool result becomes a message, and the other blocks together one more. */
function readMessage(from: JsonObject): Message[] {
  messageFields(from);
  const results: Message[] = [];
  const calls: NonNullable<Message['tool_calls']> = [];
  let thinking = '';
  const content = readContent(from, 'content', (block) => {
    if (block.type === 'thinking') thinking += readString(block, 'thinking') ?? '';
    if (block.type === 'tool_use') {
      const call = { name: requireString(block, 'name', LIMITS.name), arguments: readObject(block, 'input') ?? {} };
      calls.push({ id: requireString(block, 'id', LIMITS.callId), function: call });
    }
    if (block.type === 'tool_result') {
      const id = readString(block, 'tool_use_id', LIMITS.callId) || undefined;
      results.push(present({ role: 'tool', ...readContent(block, 'content'), tool_call_id: id }));
    }
  });
  if (calls.length > LIMITS.callsInMessage) {
    throw invalid(`content has ${calls.length} calls; the limit is ${LIMITS.callsInMessage}`);
  }

  const message: Message = { role: readRole(from), ...content };
  if (thinking) message.thinking = thinking;
  if (calls.length > 0) message.tool_calls = calls;
  if (!message.content && !message.images && !thinking && calls.length === 0) return results;
  if (results.length > 0) message[ASIDE] = true;
  return message.role === 'user' ? [...results, message] : [message, ...results];
}

/** The text and images at `key`. Any other block is left out, unless `readOther` takes it. */
function readContent(
  from: JsonObject,
  key: string,
  readOther?: (block: JsonObject) => void,
): Pick<Message, 'content' | 'images'> {
  if (!Array.isArray(from[key])) return { content: readString(from, key) ?? '' };
  let content = '';
  const images: string[] = [];
  readEach(from, key, LIMITS.messages, (block) => {
    blockFields(block);
    if (block.type === 'text') content += readString(block, 'text') ?? '';
    else if (block.type === 'image') images.push(readInside(block, 'source', readImage));
    else readOther?.(block);
  });
  return images.length > 0 ? { content, images } : { content };
}

function readImage(source: JsonObject): string {
  if (source.type === 'url') throw invalid(`url ${REMOTE_IMAGE}`);
  if (source.type !== 'base64') throw invalid('type must be base64');
  return requireString(source, 'data');
}
