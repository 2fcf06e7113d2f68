import { readFileSync } from 'node:fs';
import { chatCompletions } from '../../src/dialects/chat-completions.ts';
import { messages } from '../../src/dialects/messages.ts';
import { native } from '../../src/dialects/native.ts';
import { responses } from '../../src/dialects/responses.ts';

// biome-ignore lint/suspicious/noExplicitAny: JSON off the wire, which the tests themselves check
export type Wire = any;

export const DIALECTS = [
  { path: '/api/chat', folder: 'api-chat', dialect: native, gist: nativeGist },
  { path: '/v1/chat/completions', folder: 'v1-chat-completions', dialect: chatCompletions, gist: chatGist },
  { path: '/v1/responses', folder: 'v1-responses', dialect: responses, gist: responsesGist },
  { path: '/v1/messages', folder: 'v1-messages', dialect: messages, gist: messagesGist },
];

/** A file of `fixtures/wire`: exchanges recorded from Ollama 0.24.0, and the scripts of their models. */
export function recording(name: string): Wire {
  return JSON.parse(readFileSync(new URL(`../fixtures/wire/${name}.json`, import.meta.url), 'utf8'));
}

/** The JSON objects of a body, whether it is plain, NDJSON or server-sent events. */
export function objectsOf(body: string): Wire[] {
  return body
    .split('\n')
    .map((line) => line.replace(/^data: /, ''))
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line));
}

// A gist is what a client learns from a reply, streamed or not.

const joined = (items: Wire[], pick: (item: Wire) => string | undefined) => items.map(pick).join('');

function nativeGist(body: string) {
  const chunks = objectsOf(body);
  const last = chunks.at(-1);
  return {
    content: joined(chunks, (chunk) => chunk.message.content),
    thinking: joined(chunks, (chunk) => chunk.message.thinking),
    calls: chunks.flatMap((chunk) => chunk.message.tool_calls ?? []).map((call) => call.function),
    ending: last.done_reason,
    tokens: [last.prompt_eval_count, last.eval_count],
  };
}

function chatGist(body: string) {
  const chunks = objectsOf(body);
  const choices = chunks.flatMap((chunk) => chunk.choices);
  const parts = choices.map((choice) => choice.delta ?? choice.message);
  const { usage } = chunks.at(-1);
  return {
    content: joined(parts, (part) => part.content),
    thinking: joined(parts, (part) => part.reasoning),
    calls: parts
      .flatMap((part) => part.tool_calls ?? [])
      .map(({ index, function: call }) => ({ index, name: call.name, arguments: JSON.parse(call.arguments) })),
    ending: choices.at(-1).finish_reason,
    tokens: [usage?.prompt_tokens, usage?.completion_tokens],
  };
}

function responsesGist(body: string) {
  const last = objectsOf(body).at(-1);
  const { output, status, usage } = last.response ?? last;
  const items = (type: string): Wire[] => (output ?? []).filter((item: Wire) => item.type === type);
  return {
    content: joined(items('message'), (item) => item.content[0].text),
    thinking: joined(items('reasoning'), (item) => item.summary[0].text),
    calls: items('function_call').map((call, index) => ({
      index,
      name: call.name,
      arguments: JSON.parse(call.arguments),
    })),
    ending: status,
    tokens: [usage.input_tokens, usage.output_tokens],
  };
}

function messagesGist(body: string) {
  const events = objectsOf(body);
  const last = events.findLast((event) => event.usage);
  const blocks: Wire[] = last.content ?? [];
  for (const { type, index, delta, content_block } of events) {
    if (type === 'content_block_start') blocks[index] = content_block;
    if (delta?.type === 'text_delta') blocks[index].text += delta.text;
    if (delta?.type === 'thinking_delta') blocks[index].thinking += delta.thinking;
    if (delta?.type === 'input_json_delta') blocks[index].input = JSON.parse(delta.partial_json);
  }
  return {
    content: joined(blocks, (block) => block.text),
    thinking: joined(blocks, (block) => block.thinking),
    calls: blocks
      .filter((block) => block.type === 'tool_use')
      .map((block, index) => ({ index, name: block.name, arguments: block.input })),
    ending: (last.delta ?? last).stop_reason,
    tokens: [last.usage.input_tokens, last.usage.output_tokens],
  };
}
