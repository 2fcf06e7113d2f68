import { isDeepStrictEqual } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { outcome } from '../repair/support.ts';
import { startProxy } from '../support/proxy.ts';
import { startUpstream } from '../support/upstream.ts';
import { hasCorpus, readRows } from './trajectories.ts';

describe.skipIf(!hasCorpus())('BFCL through the proxy', () => {
  let upstream: Awaited<ReturnType<typeof startUpstream>>;
  let proxy: Awaited<ReturnType<typeof startProxy>>;
  beforeAll(async () => {
    upstream = await startUpstream();
    proxy = await startProxy({ upstream: upstream.url });
  });
  afterAll(async () => {
    await proxy.stop();
    await upstream.stop();
  });

  const play = ({ messages, tools }, reply) => {
    upstream.play([reply, 'Sorry.']);
    return proxy.chat({ messages, tools });
  };
  const answers = (wanted) => {
    const cases = new Map(readRows('bfcl.jsonl.gz').map((row) => [row.id, row]));
    return readRows('bfcl-model-outputs.jsonl.gz')
      .filter(wanted)
      .map((answer) => ({ ...answer, row: cases.get(answer.case) }));
  };

  test('all 1,440 valid rows arrive untouched', async () => {
    const rows = readRows('bfcl.jsonl.gz').filter((row) => row.valid);
    expect(rows).toHaveLength(1440);
    for (const row of rows) {
      const { calls, report } = await play(row, { calls: row.calls });
      expect({ calls, report }, row.id).toEqual({ calls: row.calls, report: undefined });
    }
  });

  test('none of the 200 invalid answers arrives as it was', async () => {
    const invalid = answers((answer) => answer.valid === false);
    expect(invalid).toHaveLength(200);
    let repaired = 0;
    for (const answer of invalid) {
      const { calls, report } = await play(answer.row, { calls: answer.calls });
      expect(calls, answer.id).not.toEqual(answer.calls);
      expect(calls.length > 0 ? report.repairs : report.refusals, answer.id).not.toEqual([]);
      if (calls.length > 0) repaired++;
    }
    expect(repaired).toBe(61);
  });

  test('the valid answers are read from their recorded text, but for five that name an argument twice', () => {
    const valid = answers((answer) => answer.valid);
    expect(valid).toHaveLength(5528);
    const missed = valid.filter(
      ({ row, raw, calls }) => !isDeepStrictEqual(outcome(row.tools, { content: raw }).calls, calls),
    );
    expect(missed.map(({ row, raw }) => outcome(row.tools, { content: raw }))).toEqual(
      Array(5).fill({ refused: 'malformed' }),
    );
  });
});
