import { readFileSync } from 'node:fs';
import { Holdback } from '../../src/repair/holdback.ts';
import { readReply } from '../../src/repair/reply.ts';
import { offeredSchema } from '../../src/schemas/schema.ts';

export const slips = readFileSync(new URL('../fixtures/model-slips.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

export const tool = (name, properties, required = Object.keys(properties)) => ({
  type: 'function',
  function: { name, parameters: { type: 'object', properties, required } },
});

/** `text` in pieces, cut at each of `cuts` modulo its length. */
export function split(text, cuts) {
  const places = [0, ...cuts.map((cut) => cut % (text.length + 1)).sort((a, b) => a - b), text.length];
  return places.slice(1).map((end, index) => text.slice(places[index], end));
}

/** Plays a reply through holdback, repair and the schemas: what the agent would get, or why nothing. */
export function outcome(tools, reply, { chunks = [reply.content ?? ''], ...context } = {}) {
  const toolNames = tools.map((each) => each.function.name);
  const schemas = (name) =>
    tools.filter((each) => each.function.name === name).map((each) => offeredSchema(each.function.parameters));
  const holdback = new Holdback(toolNames);
  const shown = chunks.map((chunk) => holdback.push(chunk)).join('');
  const reading = readReply(
    {
      shown,
      held: holdback.rest(),
      thinking: reply.thinking ?? '',
      calls: (reply.tool_calls ?? []).map((call) => call.function),
      doneReason: reply.done_reason ?? 'stop',
      evalCount: reply.eval_count ?? 20,
    },
    { toolNames, schemas, repair: true, afterToolResult: false, ...context },
  );
  if (reading.kind === 'broken') return { refused: reading.reason };
  if (reading.kind === 'text') return { text: shown + reading.text };
  for (const { call } of reading.calls) {
    if (!toolNames.includes(call.name)) return { refused: 'not_offered' };
    if (schemas(call.name)[0].check(call.arguments)) return { refused: 'schema' };
  }
  const repairs = reading.calls.flatMap((each) => each.repairs);
  return { calls: reading.calls.map((each) => each.call), text: shown + reading.text, repairs };
}
