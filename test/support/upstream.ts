import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readText } from 'node:stream/consumers';

/** A reply that holds one call. */
export const call = (name, args = {}) => ({ calls: [{ name, arguments: args }] });

/**
 * A scripted stand-in for Ollama. `script(body, { request, response })` answers each chat request with a string, or with
 * `{ content, chunks, thinking, calls, doneReason, final }`, or with `{ status, error }`. If it answers nothing, it
 * has written the response itself. A list is played in order, and its last reply repeats.
 */
export async function startUpstream(script, { port = 0, models = [{ name: 'm:latest' }] } = {}) {
  const upstream = {
    url: '',
    /** The body of every request to a model, and every request of any kind. */
    requests: [],
    seen: [],
    models,
    play(next) {
      const list = Array.isArray(next) ? [...next] : [next];
      script = typeof next === 'function' ? next : () => (list.length > 1 ? list.shift() : list[0]);
    },
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  upstream.play(script ?? 'Hello there.');
  const server = createServer(async (request, response) => {
    const text = await readText(request).catch(() => '');
    upstream.seen.push({ method: request.method, url: request.url, headers: request.headers, text });
    const json = (status, value) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value));
    if (request.url === '/') return response.end('Ollama is running');
    if (request.url === '/api/tags' || request.url === '/api/ps') return json(200, { models: upstream.models });
    if (request.url === '/api/version') return json(200, { version: '0.24.0' });
    if (request.url !== '/api/chat' && request.url !== '/api/generate') return json(200, { status: 'success' });
    if (text === '') return json(400, { error: 'missing request body' });
    const body = JSON.parse(text);
    upstream.requests.push(body);
    const reply = await script(body, { request, response });
    if (reply?.status) json(reply.status, { error: reply.error });
    else if (reply !== undefined) write(response, body, typeof reply === 'string' ? { content: reply } : reply);
  });
  await once(server.listen(port, '127.0.0.1', 2048), 'listening');
  upstream.url = `http://127.0.0.1:${server.address().port}`;
  return upstream;
}

/** One line of a chat stream. */
export function chunk(message, rest = { done: false }) {
  return `${JSON.stringify({ model: 'm', created_at: new Date(), message: { role: 'assistant', content: '', ...message }, ...rest })}\n`;
}

function write(
  response,
  body,
  { content = '', chunks = content.match(/\s*\S+|\s+/g) ?? [], thinking, calls, doneReason = 'stop', final },
) {
  const end = {
    done: true,
    done_reason: doneReason,
    prompt_eval_count: 20,
    eval_count: 5,
    eval_duration: 1e6,
    ...final,
  };
  const toolCalls = calls?.map((called, index) => ({ id: `call_upstream${index}`, function: { index, ...called } }));
  const line = (message, rest = { done: false }) =>
    body.messages
      ? chunk(message, rest)
      : `${JSON.stringify({ response: message.content ?? '', tool_calls: message.tool_calls, ...rest })}\n`;
  response.writeHead(200, { 'content-type': body.stream === false ? 'application/json' : 'application/x-ndjson' });
  if (body.stream === false)
    return response.end(line({ content: chunks.join(''), thinking, tool_calls: toolCalls }, end));
  if (thinking) response.write(line({ thinking }));
  for (const piece of chunks) response.write(line({ content: piece }));
  for (const toolCall of toolCalls ?? []) response.write(line({ tool_calls: [toolCall] }));
  response.end(line({}, end));
}
