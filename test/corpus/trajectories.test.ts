import { describe, expect, test } from 'vitest';
import { hasCorpus, recordedRuns, replay } from './trajectories.ts';

const ID = /^(id|.*_ids?|flight_number)$/;

/** The values under id keys, at any depth, each with its dotted path. */
function idsIn(value, path = []) {
  if (Array.isArray(value)) return value.flatMap((item) => idsIn(item, path));
  if (typeof value === 'object' && value !== null) {
    return Object.entries(value).flatMap(([key, item]) => idsIn(item, [...path, key]));
  }
  return value !== null && path.some((key) => ID.test(key)) ? [{ path: path.join('.'), value }] : [];
}

describe.skipIf(!hasCorpus())('recorded support runs', { timeout: 600_000 }, () => {
  test('with no policy, every call of the 189 successful runs arrives as it was, and loops are stopped', async () => {
    const runs = recordedRuns();
    const entries = await replay(undefined, runs);
    const successful = entries.filter(({ run }) => run.reward === 1);
    expect(runs.filter(({ reward }) => reward === 1)).toHaveLength(189);
    expect(successful.map(({ arrived }) => arrived)).toEqual(successful.map(({ call }) => call));
    const stopped = (reason) =>
      new Set(entries.filter(({ refusal }) => refusal?.reason === reason).map(({ run }) => run));
    const reasons = new Set(entries.flatMap(({ refusal }) => refusal?.reason ?? []));
    expect(Object.fromEntries([...reasons].map((reason) => [reason, stopped(reason).size]))).toEqual({
      not_offered: 2,
      repeat: 7,
    });
  });

  test('grounding catches the 4 invented ids, and flags 2 of the other 3,053', async () => {
    const runs = recordedRuns();
    const tools = {};
    let values = 0;
    for (const { function: call } of runs.flatMap((run) =>
      run.messages.flatMap((message) => message.tool_calls ?? []),
    )) {
      const ids = idsIn(call.arguments);
      values += ids.length;
      const grounded = new Set([...(tools[call.name]?.grounded ?? []), ...ids.map(({ path }) => path)]);
      tools[call.name] = { risk: 'read', grounded: [...grounded] };
    }
    const policy = JSON.stringify({ limits: { reasks: 0, repeats: 1000, turns: 1000 }, tools });
    const flagged = (await replay(policy, runs)).filter(({ refusal }) => refusal?.reason === 'ungrounded');
    const named = flagged.flatMap(({ refusal }) => [...refusal.message.matchAll(/"(.+?)"/g)].map(([, value]) => value));
    expect(values).toBe(3057);
    expect(named.sort()).toEqual([
      '#W0000000',
      // The user gave these two without `#W`, which a `prefix` allows for.
      '#W9502127',
      '#W9502127',
      '1008292230',
      'credit_card_7334',
      'credit_card_7334',
    ]);
  });
});
