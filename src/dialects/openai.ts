import type { Call, Conversation, ModelSettings, Tool } from '../conversation/conversation.ts';
import type { Failure } from '../conversation/failure.ts';
import { isObject, type JsonObject, MAX_DEPTH, tryParse } from '../json/json.ts';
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
  readNumber,
  readObject,
  readString,
  readStrings,
  requireString,
} from './fields.ts';
import { checkChoice, errorType } from './translation.ts';

// What OpenAI's dialects share.

export function openAiError({ message, status }: Failure) {
  return { error: { message, type: errorType(status), param: null, code: null } };
}

export function openAiErrorBody(failure: Failure): string {
  return JSON.stringify(openAiError(failure));
}

/** The options of a completion, chat or plain. As in Ollama, OpenAI's defaults beat the model's own. */
export function readSampling(body: JsonObject): JsonObject {
  return present({
    temperature: readNumber(body, 'temperature') ?? 1,
    top_p: readNumber(body, 'top_p') ?? 1,
    num_predict: readInteger(body, 'max_completion_tokens') ?? readInteger(body, 'max_tokens'),
    seed: readInteger(body, 'seed'),
    frequency_penalty: readNumber(body, 'frequency_penalty'),
    presence_penalty: readNumber(body, 'presence_penalty'),
    stop: typeof body.stop === 'string' ? [body.stop] : readStrings(body, 'stop'),
  });
}

/** Whether a streamed completion ends with its token counts. */
export function wantsUsage(body: JsonObject): boolean {
  return readInside(body, 'stream_options', (options) => readBoolean(options, 'include_usage')) ?? false;
}

const callFields = exactCase('name', 'arguments');

/** `{ name, arguments }`, with the arguments as JSON text. */
export function readEncodedCall(from: JsonObject): Call {
  callFields(from);
  const text = readString(from, 'arguments');
  const value = text ? tryParse(text) : null;
  if (value !== null && !isObject(value)) {
    throw invalid(`arguments must be the JSON text of an object, nested no deeper than ${MAX_DEPTH}`);
  }
  return { name: readString(from, 'name', LIMITS.name) ?? '', arguments: value ?? {} };
}

/** OpenAI's scale is longer than Ollama's at both ends. */
const EFFORTS = new Map<string, ModelSettings['think']>([
  ['none', false],
  ['minimal', 'low'],
  ['low', 'low'],
  ['medium', 'medium'],
  ['high', 'high'],
  ['xhigh', 'max'],
  ['ultra', 'max'],
  ['max', 'max'],
]);

export function readEffort(from: JsonObject, key = 'effort'): ModelSettings['think'] {
  const effort = readString(from, key);
  if (effort && !EFFORTS.has(effort)) throw invalid(`${key} must be one of ${[...EFFORTS.keys()].join(', ')}`);
  return effort ? EFFORTS.get(effort) : undefined;
}

/** Chat completions nests the schema under `json_schema`; responses has it beside the type. */
export function readFormat(format: JsonObject): ModelSettings['format'] {
  const type = readString(format, 'type')?.trim().toLowerCase();
  if (type === 'json_object') return 'json';
  if (type !== 'json_schema') return undefined;
  return (readObject(format, 'json_schema') ?? format).schema ?? undefined;
}

type ToolUse = Pick<Conversation, 'tools' | 'toolChoice' | 'singleCall'>;

/** `tool_choice` and `parallel_tool_calls`, with those of the `offered` tools that they leave to the model. */
export function readToolUse(body: JsonObject, offered: Tool[]): ToolUse {
  const { allowed, choice } = isObject(body.tool_choice)
    ? readInside(body, 'tool_choice', readChoice)
    : { choice: readMode(body, 'tool_choice') };
  const tools = allowed ? offered.filter((tool) => allowed.has(tool.function.name)) : offered;
  const singleCall = readBoolean(body, 'parallel_tool_calls') === false || undefined;
  return { tools, toolChoice: checkChoice(choice, tools), singleCall };
}

function readChoice(from: JsonObject): { choice: Conversation['toolChoice']; allowed?: Set<string> } {
  if (from.type === 'function' || from.type === 'custom' || from.function) return { choice: { name: readName(from) } };
  if (from.type !== 'allowed_tools') return { choice: readMode(from, 'type') };
  const list = readObject(from, 'allowed_tools') ?? from;
  return { choice: readMode(list, 'mode'), allowed: new Set(readEach(list, 'tools', LIMITS.tools, readName)) };
}

function readName(from: JsonObject): string {
  return requireString(readObject(from, 'function') ?? from, 'name', LIMITS.name);
}

function readMode(from: JsonObject, key: string): 'none' | 'required' | undefined {
  const mode = readString(from, key);
  if (!mode || mode === 'auto') return undefined;
  if (mode === 'none') return mode;
  if (mode === 'required' || mode === 'any') return 'required';
  throw invalid(`${key} must be auto, none, required or a function, not ${quote(mode)}`);
}
