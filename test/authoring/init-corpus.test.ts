import { describe, expect, it } from 'vitest';
import { readDefinitions } from '../../src/authoring/definitions.ts';
import { draftPolicy } from '../../src/authoring/draft.ts';
import { denied } from '../../src/authoring/draft-tool.ts';
import { parsePolicy } from '../../src/policy/load.ts';
import { scratch, tollcall } from '../cli/run.ts';
import { domainOf, hasCorpus, readRows, recordedRuns } from '../corpus/trajectories.ts';
import { rig } from '../support/rig.ts';

/** One row in eight keeps the suite quick. */
const sampled = (i) => process.env.TOLLCALL_WHOLE_CORPUS || i % 8 === 0;

function policyFor(tools) {
  const { text } = draftPolicy({ source: 'the corpus', definitions: readDefinitions(tools), calls: [], warnings: [] });
  return parsePolicy(text, { env: {} });
}

/** Sends each recorded reply through the proxy. Answers the calls that arrived. */
async function drive({ proxy, upstream }, runs) {
  const arrived = [];
  for (const { domain, messages } of runs) {
    const { system, tools } = domainOf(domain);
    for (const [at, { tool_calls }] of messages.entries()) {
      if (!tool_calls?.length) continue;
      upstream.play({ calls: tool_calls.map((call) => call.function) });
      const reply = await proxy.chat({
        tools,
        messages: [{ role: 'system', content: system }, ...messages.slice(0, at)],
      });
      arrived.push(...reply.calls);
      upstream.requests.length = upstream.seen.length = 0;
    }
  }
  return arrived;
}

describe.skipIf(!hasCorpus())('drafts from the corpus', () => {
  it('registers the schema of every MCP tool that has one, and loads with all of them in one policy', () => {
    const servers = readRows('mcp-tools.jsonl.gz');
    const entries = servers.flatMap(({ tools }) => policyFor(tools).tools);
    expect(entries).toHaveLength(411);
    const all = servers.flatMap(({ tools }) => tools);
    // Some servers give example arguments in place of a schema.
    const hasSchema = ({ function: { parameters } }) => parameters.type !== undefined || 'properties' in parameters;
    expect(entries.filter(({ parameters }) => parameters)).toHaveLength(all.filter(hasSchema).length);
    expect(policyFor(all).tools).toHaveLength(new Set(all.map((tool) => tool.function.name)).size);
  });

  it('denies no valid BFCL call', () => {
    const rows = readRows('bfcl.jsonl.gz').filter(({ valid }, i) => valid && sampled(i));
    const refused = rows.flatMap(({ tools, calls }) =>
      denied(
        policyFor(tools),
        calls.map(({ name, arguments: args }) => ({ tool: name, arguments: args })),
      ),
    );
    expect(refused).toEqual([]);
  });

  it('lets through all of the traffic that it was drawn from', { timeout: 400_000 }, async () => {
    const runs = recordedRuns().filter((_, i) => sampled(i));
    const first = await rig(undefined, undefined, { record: true });
    const before = await drive(first, runs);
    const file = scratch('policy.yaml');
    const admin = ['--admin-url', first.proxy.adminUrl, '--json'];
    const { json: draft } = await tollcall('init', '--out', file, ...admin);
    expect(draft.calls).toBe(before.length);
    expect(draft.tools.flatMap(({ grounded }) => grounded).length).toBeGreaterThan(10);

    const { json: replay } = await tollcall('replay', '--policy', file, ...admin);
    expect(replay.skipped).toEqual({});
    expect(replay.changes.filter(({ after }) => after.verdict === 'deny')).toEqual([]);

    // As if each question were approved, so that the budgets are charged.
    const approving = draft.policy.replaceAll('risk: irreversible', 'risk: reversible');
    expect(await drive(await rig(approving), runs)).toEqual(before);
  });
});
