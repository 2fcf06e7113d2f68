import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { provided } from '../support/programs.ts';
import { rig } from '../support/rig.ts';

const folder = process.env.TOLLCALL_CORPUS;
const read = (name) => readFileSync(join(folder, name));

export const hasCorpus = () => provided(Boolean(folder), 'TOLLCALL_CORPUS does not name the corpus folder');

export const domainOf = (name) => JSON.parse(read(`tools-${name}.json`));

export const recordedRuns = () => readRows('trajectories.jsonl.gz');

export const readRows = (name) =>
  gunzipSync(read(name))
    .toString()
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/**
 * Sends each request that led to calls through a proxy, whose upstream plays the recorded reply. A run goes on as
 * recorded whatever the proxy says, and names no session. Answers one entry for each recorded call.
 */
export async function replay(policy, runs) {
  const { proxy, upstream } = await rig(policy);
  const entries = [];
  for (const run of runs) {
    const { system, tools } = domainOf(run.domain);
    for (const [at, message] of run.messages.entries()) {
      if (!message.tool_calls?.length) continue;
      const calls = message.tool_calls.map((call) => call.function);
      upstream.play({ chunks: [message.content ?? ''], calls });
      const messages = [{ role: 'system', content: system }, ...run.messages.slice(0, at)];
      const reply = await proxy.chat({ messages, tools });
      if (reply.status !== 200) throw new Error(`${run.id}: ${reply.text}`);
      upstream.requests.length = upstream.seen.length = 0;
      for (const [i, call] of calls.entries()) {
        const refusal = reply.report?.refusals[i] ?? reply.report?.refusals[0];
        entries.push({ run, call, result: run.messages[at + 1 + i]?.content ?? '', arrived: reply.calls[i], refusal });
      }
    }
  }
  return entries;
}
