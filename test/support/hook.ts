import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/** Receives webhooks, previews and deliveries. `answer(post, response)` gives the JSON to answer with, or nothing. */
export async function startHook(answer = () => ({})) {
  const posts = [];
  const server = createServer(async (request, response) => {
    const raw = await text(request);
    const post = { headers: request.headers, raw, body: JSON.parse(raw) };
    posts.push(post);
    const value = await answer(post, response);
    if (value !== undefined) response.end(JSON.stringify(value));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/`, posts, stop };
}
