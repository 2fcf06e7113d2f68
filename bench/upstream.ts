// An upstream that answers at once, in Ollama's two most used dialects. It ends every reply with the same call.
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { CALL, CHUNKS } from './loads.ts';

const native = (message: object, rest: object = { done: false }) =>
  `${JSON.stringify({ model: 'bench', created_at: '2027-01-01T00:00:00.000000000Z', message: { role: 'assistant', content: '', ...message }, ...rest })}\n`;
const DONE = {
  done: true,
  done_reason: 'stop',
  total_duration: 1e6,
  prompt_eval_count: 700,
  eval_count: 20,
  eval_duration: 1e5,
};
const nativeCall = { tool_calls: [{ id: 'call_abcd1234', function: { index: 0, ...CALL } }] };

const head = { id: 'chatcmpl-1', created: 1798761600, model: 'bench', system_fingerprint: 'fp_ollama' };
const event = (delta: object, finish: string | null = null) =>
  `data: ${JSON.stringify({ ...head, object: 'chat.completion.chunk', choices: [{ index: 0, delta: { role: 'assistant', content: '', ...delta }, finish_reason: finish }] })}\n\n`;
const openAiCall = {
  tool_calls: [
    {
      id: 'call_abcd1234',
      index: 0,
      type: 'function',
      function: { name: CALL.name, arguments: JSON.stringify(CALL.arguments) },
    },
  ],
};

const WORDS = Array.from({ length: CHUNKS }, (_, i) => ` word${i}`);
/** Prose that is full of what a call may start with, and then the call, written as text. */
const LOOKALIKE = [
  ...WORDS.map((word, i) => [' {"a":', ' [x]', ' <b>', ' `f(x)`', '\n', word][i % 6] as string),
  '\n<tool_call>',
  ...(JSON.stringify(CALL).match(/.{1,4}/g) ?? []),
  '</tool_call>',
];

const ANSWERS = {
  native: native(nativeCall, DONE),
  nativeStream: [...WORDS.map((content) => native({ content })), native(nativeCall), native({}, DONE)],
  lookalike: [...LOOKALIKE.map((content) => native({ content })), native({}, DONE)],
  openAi: JSON.stringify({
    ...head,
    object: 'chat.completion',
    choices: [{ index: 0, message: { role: 'assistant', content: '', ...openAiCall }, finish_reason: 'tool_calls' }],
    usage: { prompt_tokens: 700, completion_tokens: 20, total_tokens: 720 },
  }),
  openAiStream: [
    ...WORDS.map((content) => event({ content })),
    event(openAiCall),
    event({}, 'tool_calls'),
    'data: [DONE]\n\n',
  ],
};

async function stream(response: ServerResponse, type: string, lines: string[]): Promise<void> {
  response.writeHead(200, { 'content-type': type });
  for (const line of lines) {
    response.write(line);
    // Without a pause, the time to the first token would measure who gets a core while this loop spins.
    await (line === lines[0] ? sleep(2) : nextTurn());
  }
  response.end();
}

const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const body = await buffer(request).catch(() => Buffer.alloc(0));
  const json = (text: string) =>
    response.writeHead(200, { 'content-type': 'application/json', 'content-length': text.length }).end(text);
  const isNative = request.url === '/api/chat';
  if (request.method === 'GET') json('{"models":[{"name":"bench:latest"}],"version":"0.24.0"}');
  else if (!body.includes('"stream":true') && !body.includes('"stream": true'))
    json(isNative ? ANSWERS.native : ANSWERS.openAi);
  else if (!isNative) await stream(response, 'text/event-stream', ANSWERS.openAiStream);
  else
    await stream(
      response,
      'application/x-ndjson',
      body.includes('"lookalike"') ? ANSWERS.lookalike : ANSWERS.nativeStream,
    );
});
server.listen(Number(process.argv[2]), '127.0.0.1', () => {
  console.log(JSON.stringify({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }));
});
