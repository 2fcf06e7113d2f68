import { once } from 'node:events';
import { request } from 'node:http';
import { text as readText } from 'node:stream/consumers';

/** Sends a request on a connection of its own, and resolves to the response, unread. */
export async function open(url, body, { method = 'POST', headers = {} } = {}) {
  const sent = request(url, { method, agent: false, headers: { connection: 'keep-alive', ...headers } });
  // A proxy may refuse a body, and close, while it is still being sent.
  sent.on('error', () => {});
  sent.end(typeof body === 'object' && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  const [response] = await once(sent, 'response');
  return response.on('end', () => sent.destroy());
}

/** The status and the whole text. `broken` if the connection ended before the answer did. */
export async function send(url, body, options) {
  const response = await open(url, body, options);
  const text = await readText(response).catch(() => undefined);
  return { status: response.statusCode, headers: response.headers, text: text ?? '', broken: text === undefined };
}

/** Writes `line` `times` times, no faster than it is read. `progress.written` counts them. */
export async function pour(response, line, times, progress = { written: 0 }) {
  const closed = once(response, 'close');
  for (; progress.written < times && !response.destroyed; progress.written++) {
    if (!response.write(line)) await Promise.race([new Promise((wake) => response.once('drain', wake)), closed]);
  }
}

export const ask = (content, more = {}) => ({ model: 'm', messages: [{ role: 'user', content }], ...more });
