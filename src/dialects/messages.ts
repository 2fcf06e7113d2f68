import type { Dialect } from './dialect.ts';
import { readConversation } from './messages/request.ts';
import { MessagesWriter, messagesError } from './messages/writer.ts';

/** Anthropic's `/v1/messages`. */
export const messages: Dialect = {
  read(body) {
    const conversation = readConversation(body);
    return { conversation, writer: new MessagesWriter(conversation.model) };
  },
  error: (failure) => JSON.stringify(messagesError(failure)),
};
