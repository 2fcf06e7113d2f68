import type { Dialect } from './dialect.ts';
import { openAiError } from './openai.ts';
import { readConversation } from './responses/request.ts';
import { ResponsesWriter } from './responses/writer.ts';

/** OpenAI's `/v1/responses`, without stored state. */
export const responses: Dialect = {
  read: (body) => ({ conversation: readConversation(body), writer: new ResponsesWriter(body) }),
  error: (failure) => JSON.stringify(openAiError(failure)),
};
