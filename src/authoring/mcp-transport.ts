import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, type JsonObject, tryParse } from '../json/json.ts';
import { clip } from '../text/visible.ts';
import { MAX_BYTES } from './definitions.ts';

/** One connection to an MCP server, used for one message at a time. */
export interface Transport {
  /** Resolves with the answer to a message that has an `id`, and with nothing for a notification. */
  send(message: JsonObject): Promise<JsonObject | undefined>;
  close(): Promise<void>;
}

/** Starts the server, with no shell, and speaks to it on its standard input and output. */
export function stdioTransport([command = '', ...args]: string[], signal: AbortSignal): Transport {
  // The admin token would let a tool's server approve its own calls.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TOLLCALL_')));
  const child = spawn(command, args, { stdio: 'pipe', env });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    stderr = (stderr + text).slice(-600);
  });
  // Its exit says more than a broken pipe does.
  child.stdin.on('error', () => {});
  const ended = once(child, 'close').then(
    ([code]) => `the MCP server ended with status ${code} before it answered. ${stderr}`.trim(),
    (error: NodeJS.ErrnoException) =>
      `cannot start ${command}: ${error.code === 'ENOENT' ? 'no such program' : error.message}`,
  );
  signal.addEventListener('abort', () => child.stdout.destroy(signal.reason));
  child.stdout.on('error', () => {});
  const lines = linesOf(child.stdout);
  const write = (message: JsonObject) => child.stdin.write(`${JSON.stringify(message)}\n`);
  return {
    async send(message) {
      write(message);
      if (message.id === undefined) return undefined;
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        const answer = tryParse(line.value);
        if (answers(answer, message)) return answer;
        if (isObject(answer) && answer.method === 'ping') write({ jsonrpc: '2.0', id: answer.id ?? null, result: {} });
      }
      throw new Error(await Promise.race([ended, sleep(2000, 'the MCP server closed its output', { ref: false })]));
    },
    async close() {
      child.stdin.end();
      for (const next of ['SIGTERM', 'SIGKILL'] as const) {
        if (!(await Promise.race([ended, sleep(500, '', { ref: false })]))) child.kill(next);
      }
      // A wrapper's own child may still hold these.
      child.stdout.destroy();
      child.stderr.destroy();
    },
  };
}

/** Streamable HTTP: each answer is JSON, or an event in a stream. */
export function httpTransport(url: URL, given: Headers, signal: AbortSignal): Transport {
  const headers = new Headers(given);
  headers.set('content-type', 'application/json');
  headers.set('accept', 'application/json, text/event-stream');
  // A redirect could take the headers elsewhere.
  const options = { headers, signal, redirect: 'manual' } as const;
  return {
    async send(message) {
      const response = await fetch(url, { ...options, method: 'POST', body: JSON.stringify(message) }).catch(
        (error) => {
          throw new Error(`no answer from ${url.origin}: ${(error.cause ?? error).message || error.cause?.code}`);
        },
      );
      if (!response.ok) {
        await response.body?.cancel();
        throw new Error(`${url.origin} answered ${response.status}. ${remedy(response)}`);
      }
      const session = response.headers.get('mcp-session-id');
      if (session) headers.set('mcp-session-id', session);
      if (message.id === undefined) return void (await response.body?.cancel());
      const answer = await answerIn(response, message);
      if (!answer) throw new Error(`${url.origin} does not answer as an MCP server does. ${ENDPOINT}`);
      const version = isObject(answer.result) && answer.result.protocolVersion;
      if (typeof version === 'string' && /^[\w.-]+$/.test(version)) headers.set('mcp-protocol-version', version);
      return answer;
    },
    async close() {
      if (!headers.has('mcp-session-id')) return;
      const ending = fetch(url, { ...options, method: 'DELETE', signal: AbortSignal.timeout(2000) });
      await ending.then((response) => response.body?.cancel()).catch(() => {});
    },
  };
}

const ENDPOINT = 'Give the URL of its streamable HTTP endpoint, which often ends in /mcp.';

function remedy({ status, headers }: Response): string {
  if (status === 401 || status === 403) return 'Pass its key with --header "Authorization: Bearer KEY".';
  const location = headers.get('location');
  return location ? `It points to ${clip(location, 200)}: give that URL, if you trust it.` : ENDPOINT;
}

async function answerIn({ headers, body }: Response, request: JsonObject): Promise<JsonObject | undefined> {
  const isStream = headers.get('content-type')?.startsWith('text/event-stream');
  let data = '';
  for await (const line of body ? linesOf(body) : []) {
    if (!isStream) data += line;
    else if (line.startsWith('data:')) data += line.slice('data:'.length);
    else if (line.trim() === '') {
      const event = tryParse(data);
      if (answers(event, request)) return event;
      data = '';
    }
  }
  const whole = tryParse(data);
  return answers(whole, request) ? whole : undefined;
}

function answers(message: unknown, request: JsonObject): message is JsonObject {
  return isObject(message) && message.id === request.id && message.method === undefined;
}

async function* linesOf(stream: AsyncIterable<Uint8Array>): AsyncGenerator<string, void> {
  const decoder = new TextDecoder();
  let rest = '';
  let size = 0;
  for await (const bytes of stream) {
    size += bytes.length;
    if (size > MAX_BYTES) throw new Error('the MCP server sent more than 32 MiB');
    const lines = decoder.decode(bytes, { stream: true }).split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    yield* lines;
  }
  yield rest;
}
