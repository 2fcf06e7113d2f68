import { readConversation, wantsUsage } from './chat-completions/request.ts';
import { ChatCompletionsWriter } from './chat-completions/writer.ts';
import type { Dialect } from './dialect.ts';
import { openAiError } from './openai.ts';

/** OpenAI's `/v1/chat/completions`. */
export const chatCompletions: Dialect = {
  read(body) {
    const conversation = readConversation(body);
    return { conversation, writer: new ChatCompletionsWriter(conversation.model, wantsUsage(body)) };
  },
  error: (failure) => JSON.stringify(openAiError(failure)),
};
