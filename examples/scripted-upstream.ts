import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Call } from '../src/conversation/conversation.ts';

/** Stands in for Ollama, with no model: it answers each chat request with the next of `replies`. */
export async function startScriptedUpstream(replies: (string | Call)[]) {
  const server = createServer(async (request, response) => {
    await text(request);
    if (request.url !== '/api/chat') return response.end('{"models":[]}');
    const reply = replies.shift() ?? 'The script has ended.';
    const message = typeof reply === 'string' ? { content: reply } : { content: '', tool_calls: [{ function: reply }] };
    return response.end(
      JSON.stringify({ message: { role: 'assistant', ...message }, done: true, done_reason: 'stop' }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`), close: () => server.close() };
}
