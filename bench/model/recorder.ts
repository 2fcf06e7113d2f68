import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { JsonObject } from '../../src/json/json.ts';
import { digest } from '../../src/text/digest.ts';

/**
 * Stands between a client and Ollama's chat, counts the model calls, and answers a request that it has seen before
 * from `folder`. So all passes get the same first answer wherever they send the same prompt. `alter` may change
 * a request on its way.
 */
export async function startRecorder(ollama: string, folder: string, alter = (body: JsonObject) => body) {
  mkdirSync(folder, { recursive: true });
  let calls = 0;

  async function answer(body: JsonObject): Promise<{ status: number; text: string }> {
    const { model, messages, tools, options, format, think } = body;
    // Call ids are random, and no part of the prompt.
    const key = JSON.stringify([model, messages, tools, options, format, think]).replace(/"call_\w+"/g, '');
    const file = join(folder, `${digest(key)}.json`);
    calls++;
    if (existsSync(file)) return { status: 200, text: readFileSync(file, 'utf8') };
    const response = await fetch(`${ollama}/api/chat`, {
      method: 'POST',
      body: JSON.stringify({ ...body, stream: false }),
    });
    const text = await response.text();
    if (response.ok) writeFileSync(file, text);
    return { status: response.status, text };
  }

  const server = createServer(async (request, response) => {
    if (request.url !== '/api/chat') return void response.writeHead(404).end();
    const { status, text } = await answer(alter((await json(request)) as JsonObject));
    response.writeHead(status, { 'content-type': 'application/json' }).end(`${text}\n`);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls: () => calls,
    close: () => server.close(),
  };
}
