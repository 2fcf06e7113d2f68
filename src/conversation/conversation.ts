import type { Json, JsonObject } from '../json/json.ts';

/** A tool call, as the gate sees it. */
export interface Call {
  name: string;
  arguments: JsonObject;
}

/** Marks words that an agent sends in one message with tool results. As a symbol, it never reaches Ollama. */
export const ASIDE = Symbol('aside');

/** Messages and tools keep the field names of Ollama's `/api/chat`, and hold no other fields. */
export interface Message {
  /** Lower case. `system`, `user`, `assistant` and `tool` have a meaning here; Ollama accepts any. */
  role: string;
  content: string;
  thinking?: string;
  /** Base64. */
  images?: string[];
  tool_calls?: { id?: string; function: Call }[];
  tool_name?: string;
  tool_call_id?: string;
  [ASIDE]?: true;
}

/** The index of the user message that began the latest run; -1 if there is none. */
export function runStart(messages: readonly Message[]): number {
  return messages.findLastIndex((message) => message.role === 'user' && !message[ASIDE]);
}

export interface Tool {
  type: 'function';
  function: { name: string; description?: string; parameters?: JsonObject };
}

/** Fields of `/api/chat` that go to Ollama as they are. */
export interface ModelSettings {
  format?: Json;
  think?: boolean | string;
  options?: JsonObject;
  keep_alive?: string | number;
  truncate?: boolean;
  shift?: boolean;
  logprobs?: boolean;
  top_logprobs?: number;
}

/** One request, whichever dialect it came in. The upstream request is built from this alone. */
export interface Conversation {
  model: string;
  messages: Message[];
  tools: Tool[];
  stream: boolean;
  settings: ModelSettings;
  /** Ollama ignores these two, so the proxy enforces them. Absent: the model is free. */
  toolChoice?: 'none' | 'required' | { name: string };
  singleCall?: boolean;
  /** `settings.think` is a wish: a model that cannot think is asked without it. */
  thinkIfAble?: boolean;
}
