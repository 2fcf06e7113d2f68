import type { Conversation, Message, Tool } from '../conversation/conversation.ts';
import type { JsonObject } from '../json/json.ts';
import { invalid, LIMITS, quote, readString } from './fields.ts';

// What the three `/v1` dialects share.

const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  429: 'rate_limit_error',
};

export function errorType(status: number): string {
  return ERROR_TYPES[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error');
}

export const REMOTE_IMAGE = 'points to a remote image, and tollcall fetches none. Send the image as base64';

const DATA_URL = /^data:(?:image\/(?:jpeg|jpg|png|webp))?;base64,/;

/** The base64 in the `data:` URL at `key`. */
export function readImageUrl(from: JsonObject, key: string): string {
  const url = readString(from, key) ?? '';
  const prefix = DATA_URL.exec(url)?.[0];
  if (prefix) return url.slice(prefix.length);
  throw invalid(`${key} ${/^https?:/i.test(url) ? REMOTE_IMAGE : 'must be a base64 data: URL of a JPEG, PNG or WebP'}`);
}

/** The messages of a translation, which can be more or fewer than the client's list at `key`. */
export function checkCount(messages: Message[], key: string): Message[] {
  if (messages.length === 0) throw invalid(`${key} is required, and must not be empty`);
  if (messages.length > LIMITS.messages) {
    throw invalid(`${key} makes ${messages.length} messages; the limit is ${LIMITS.messages}`);
  }
  return messages;
}

/** `choice`, if the tools can meet it. A call cannot be required where no tool is offered. */
export function checkChoice(choice: Conversation['toolChoice'], tools: Tool[]): Conversation['toolChoice'] {
  if (typeof choice === 'object' && !tools.some((tool) => tool.function.name === choice.name)) {
    throw invalid(`tool_choice names ${quote(choice.name)}, which is not among the tools`);
  }
  return choice === 'required' && tools.length === 0 ? undefined : choice;
}
