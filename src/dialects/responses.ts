import type { Conversation, Message, ModelSettings, Tool } from '../conversation/conversation.ts';
import { canonical, isObject, type Json, type JsonObject } from '../json/json.ts';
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
  readRole,
  readString,
  requireString,
} from './fields.ts';
import { openAiErrorBody, readEffort, readEncodedCall, readFormat, readToolUse } from './openai.ts';
import { ResponsesWriter } from './responses-writer.ts';
import { distinct, readFunction, serverSide } from './tools.ts';
import { checkCount, readImageUrl } from './translation.ts';

const requestFields = exactCase(
  ...['model', 'input', 'instructions', 'stream', 'tools', 'tool_choice', 'parallel_tool_calls'],
  ...['max_output_tokens', 'reasoning', 'temperature', 'top_p', 'text', 'previous_response_id', 'conversation'],
);
const itemFields = exactCase('type', 'role', 'content', 'call_id', 'output', 'encrypted_content');
const partFields = exactCase('type', 'text', 'image_url');
const toolFields = exactCase('type', 'tools');

const STATELESS = 'needs stored responses, and neither Ollama nor tollcall keeps any. Send the whole history in input';
const REFERENCE = `an item_reference, which ${STATELESS}; most clients do so with store: false`;

/** OpenAI's `/v1/responses`, without stored state. */
export const responses: Dialect = {
  read: (body) => ({ conversation: readConversation(body), writer: new ResponsesWriter(body) }),
  error: openAiErrorBody,
};

function readConversation(body: JsonObject): Conversation {
  requestFields(body);
  for (const key of ['previous_response_id', 'conversation']) if (body[key]) throw invalid(`${key} ${STATELESS}`);
  return present({
    model: readModel(body),
    messages: checkCount(readInput(body), 'input'),
    ...readToolUse(body, distinct(readTools(body, '', []))),
    stream: readBoolean(body, 'stream') ?? false,
    settings: readSettings(body),
  });
}

function readSettings(body: JsonObject): ModelSettings {
  return present({
    // As in Ollama, the temperature has OpenAI's default, and top_p the model's own.
    options: present({
      temperature: readNumber(body, 'temperature') ?? 1,
      top_p: readNumber(body, 'top_p'),
      num_predict: readInteger(body, 'max_output_tokens'),
    }),
    format: readInside(body, 'text', (text) => readInside(text, 'format', readFormat)),
    think: readInside(body, 'reasoning', readEffort),
  });
}

/** As in Ollama, the tools of a namespace are named `namespace.tool`. */
function readTools(from: JsonObject, prefix: string, tools: Tool[]): Tool[] {
  readEach(from, 'tools', LIMITS.tools, (item) => {
    toolFields(item);
    const type = readString(item, 'type') || 'function';
    if (type !== 'function' && type !== 'custom' && type !== 'namespace') throw serverSide(type);
    const tool = readFunction(item);
    const { name, parameters } = tool.function;
    const fullName = name.startsWith(prefix) ? name : prefix + name;
    if (fullName.length > LIMITS.name) throw invalid(`name is longer than the limit of ${LIMITS.name} characters`);
    if (type === 'namespace') return readTools(item, `${fullName}.`, tools);
    tool.function.name = fullName;
    // In this dialect alone, Ollama shows the model its properties in alphabetical order.
    if (parameters) tool.function.parameters = sorted(parameters) as JsonObject;
    return tools.push(tool);
  });
  return tools;
}

function sorted(value: Json): Json {
  if (!isObject(value)) return Array.isArray(value) ? value.map(sorted) : value;
  const result: JsonObject = {};
  for (const key of Object.keys(value).sort()) {
    // Assigned, this key would set the prototype.
    if (key === '__proto__') return JSON.parse(canonical(value));
    result[key] = sorted(value[key] as Json);
  }
  return result;
}

function readInput(body: JsonObject): Message[] {
  const instructions = readString(body, 'instructions');
  const messages: Message[] = instructions ? [{ role: 'system', content: instructions }] : [];
  if (typeof body.input === 'string') {
    return body.input ? [...messages, { role: 'user', content: body.input }] : messages;
  }

  // Reasoning is an item of its own, and belongs to the assistant's next one.
  let thinking = '';
  let unresolved = false;
  readEach(body, 'input', LIMITS.messages, (item) => {
    itemFields(item);
    // Words that only led up to a call can be spared: Ollama would not have given the client them to refer to.
    if (item.type === 'item_reference' && /^(?:msg|rs)_/.test(readString(item, 'id') ?? '')) {
      unresolved = true;
      return;
    }
    if (unresolved && item.type !== 'function_call') throw invalid(`type follows ${REFERENCE}`);
    unresolved = false;
    if (item.type === 'reasoning') {
      thinking = readString(item, 'encrypted_content') ?? '';
      return;
    }
    const message = addItem(messages, item);
    if (thinking && message?.role === 'assistant') {
      message.thinking = thinking;
      thinking = '';
    }
  });
  if (unresolved) throw invalid(`input ends in ${REFERENCE}`);
  if (thinking) messages.push({ role: 'assistant', content: '', thinking });
  return messages;
}

/** Returns the message that now holds the item. */
function addItem(messages: Message[], item: JsonObject): Message | undefined {
  const type = item.role && !item.type ? 'message' : requireString(item, 'type');
  const id = readString(item, 'call_id', LIMITS.callId) || undefined;
  switch (type) {
    case 'message':
      messages.push({ role: readRole(item), ...readContent(item, 'content') });
      break;
    case 'function_call': {
      if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant', content: '' });
      const message = messages.at(-1) as Message;
      message.tool_calls ??= [];
      if (message.tool_calls.push(present({ id, function: readEncodedCall(item) })) > LIMITS.callsInMessage) {
        throw invalid(`type makes more calls in a row than the limit of ${LIMITS.callsInMessage}`);
      }
      break;
    }
    case 'function_call_output':
      messages.push(present({ role: 'tool', ...readContent(item, 'output'), tool_call_id: id }));
      break;
    case 'web_search_call':
      // A record of what some server did; Ollama does not show it to the model either.
      return undefined;
    case 'item_reference':
      throw invalid(`type is ${REFERENCE}`);
    default:
      throw invalid(`type must be message, reasoning, function_call or function_call_output, not ${quote(type)}`);
  }
  return messages.at(-1);
}

function readContent(item: JsonObject, key: string): Pick<Message, 'content' | 'images'> {
  if (!Array.isArray(item[key])) return { content: readString(item, key) ?? '' };
  let content = '';
  const images: string[] = [];
  readEach(item, key, LIMITS.messages, (part) => {
    partFields(part);
    const type = requireString(part, 'type');
    if (type === 'input_text' || type === 'output_text') content += readString(part, 'text') ?? '';
    else if (type === 'input_image') images.push(readImageUrl(part, 'image_url'));
    else throw invalid(`type must be input_text, output_text or input_image, not ${quote(type)}`);
  });
  return images.length > 0 ? { content, images } : { content };
}
