// A support agent on the official client, through the real proxy, against a scripted upstream in place of a model.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Message, Ollama, type Tool } from 'ollama';
import type { Call } from '../src/conversation/conversation.ts';
import { startServer } from '../src/server/server.ts';
import { readJournal } from '../src/telemetry/journal.ts';
import { createLog } from '../src/telemetry/log.ts';
import { startScriptedUpstream } from './scripted-upstream.ts';

const TOTALS: Record<number, number> = { 4512: 30, 4513: 900, 4514: 400 };
const lookUp = (orderId: number | string): Call => ({ name: 'getOrder', arguments: { orderId } });
const refund = (orderId: number, amount: number): Call => ({ name: 'refundOrder', arguments: { orderId, amount } });

/** What the user says, and each reply of the "model", slips and all. */
const SCENES: [string, ...(string | Call)[]][] = [
  [
    'Order 4512 arrived broken. Please refund it.',
    lookUp(4521),
    lookUp('4512'),
    refund(4512, 300),
    refund(4512, 30),
    'I have refunded 30.',
  ],
  ['Refund order 4513 too.', lookUp(4513), refund(4513, 900), 'I have refunded 900.'],
  ['And order 4514.', lookUp(4514), refund(4514, 400), "That would cross today's refund limit, so I have not sent it."],
  ['Then delete my account.', { name: 'deleteCustomer', arguments: {} }, 'A member of staff must do that.'],
];

function tool(name: string, types: Record<string, string>): Tool {
  const properties = Object.fromEntries(Object.entries(types).map(([key, type]) => [key, { type }]));
  return {
    type: 'function',
    function: { name, parameters: { type: 'object', properties, required: Object.keys(types) } },
  };
}
const tools = [
  tool('getOrder', { orderId: 'integer' }),
  tool('refundOrder', { orderId: 'integer', amount: 'number' }),
  tool('deleteCustomer', {}),
];

const say = (who: string, words: string) => console.log(`${who.padStart(8)}  ${words}`);
const spell = (call: Call) => `${call.name} ${JSON.stringify(call.arguments)}`;

const upstream = await startScriptedUpstream(SCENES.flatMap(([, ...replies]) => replies));
const dataDir = mkdtempSync(join(tmpdir(), 'tollcall-demo-'));
const server = await startServer(
  {
    policy: fileURLToPath(new URL('../policies/support-desk.yaml', import.meta.url)),
    upstream: upstream.url,
    dataDir,
    ...{ host: '127.0.0.1', port: 0, adminHost: '127.0.0.1', adminPort: 0, adminToken: crypto.randomUUID() },
    ...{ allowAnonymous: false, allowedHosts: [], origins: [], upstreamTimeout: 10_000, drainTimeout: 1000 },
  },
  createLog('warn'),
);
const { approvals, store } = server.services;
const operator = setInterval(async () => {
  for (const { id } of await approvals.list())
    await approvals.decide(id, { approve: true, by: 'the scripted operator' });
}, 200);

let lastPrinted: string | undefined;
async function printVerdicts(): Promise<void> {
  const { records } = await readJournal(store, { filter: {}, limit: 100, after: lastPrinted });
  lastPrinted = records[0]?.id ?? lastPrinted;
  for (const { event, verdict, reason, tool: name, arguments: args, message, repairs, by } of records.reverse()) {
    const notes = [reason, ...(repairs ?? []).map((kind) => `repaired: ${kind}`)];
    if (event === 'approved') say('yes', `from ${by}`);
    else say(verdict, `${spell({ name, arguments: args })}  [${notes.join(', ')}]`);
    if (event === 'refused' || event === 'waiting') say('', `  ${message}`);
  }
}

console.log('The proxy and policies/support-desk.yaml are real. The upstream is SCRIPTED: no model is running.');
// The agent knows nothing of tollcall but its URL.
const ollama = new Ollama({ host: server.url });
const messages: Message[] = [];
for (const [content] of SCENES) {
  console.log();
  say('user', content);
  messages.push({ role: 'user', content });
  while (messages.at(-1)?.role !== 'assistant') {
    const { message } = await ollama.chat({ model: 'scripted', messages, tools });
    await printVerdicts();
    messages.push(message);
    for (const { function: call } of message.tool_calls ?? []) {
      const result = call.name === 'getOrder' ? { total: TOTALS[call.arguments.orderId] } : { sent: true };
      messages.push({ role: 'tool', tool_name: call.name, content: JSON.stringify(result) });
    }
    if (message.content) say('agent', message.content);
  }
}

clearInterval(operator);
await server.close();
upstream.close();
rmSync(dataDir, { recursive: true });
