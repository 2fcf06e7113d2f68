import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { hasCorpus, recordedRuns, replay } from './trajectories.ts';

/** Writes that the backend took and the policy refuses, and the words that each is refused with. */
const ACCOUNTED_FOR = {
  // The written policy: once its items are modified, an order cannot be modified again.
  'tau2-retail/gpt-4.1/97/0 modify_pending_order_address': /look the order up|exactly "pending"/,
  'tau2-retail/gpt-4.1-sft/97/0 modify_pending_order_address': /exactly "pending"/,
  'tau2-retail/toolorchestra/49/0 modify_pending_order_address': /exactly "pending"/,
  // The written policy: an exchange is for a different option. This one is for the same item.
  'tau2-retail/gpt-4.1/18/0 exchange_delivered_order_items': /different, available variant/,
  // The new item must be available, and the agent had not looked. It was, so the refusal costs one lookup.
  'tau2-retail/gpt-4.1/49/0 exchange_delivered_order_items': /Check with get_product_details/,
  'tau2-retail/gpt-4.1-sft/49/0 exchange_delivered_order_items': /Check with get_product_details/,
};

describe.skipIf(!hasCorpus())('the retail policy', { timeout: 600_000 }, () => {
  test('refuses every write that the backend rejected, and no other call without cause', async () => {
    const policy = `${readFileSync('policies/retail.yaml', 'utf8')}\nlimits: { reasks: 0 }`;
    const runs = recordedRuns().filter(({ domain }) => domain.endsWith('retail'));
    const entries = await replay(policy, runs);
    const isWrite = ({ call }) => /^(cancel|modify|exchange|return)_/.test(call.name);
    const isRefused = ({ refusal }) => refusal !== undefined && refusal.reason !== 'sibling';
    const rejected = entries.filter(({ result }) => result.startsWith('Error'));
    const accepted = entries.filter(({ result }) => !/^(Error|Unknown action)/.test(result));

    expect(rejected.filter(isWrite).map(isRefused)).toEqual(Array(16).fill(true));

    expect(accepted.filter(isWrite)).toHaveLength(150);
    const refusedWrites = accepted.filter(isWrite).filter(isRefused);
    expect(refusedWrites.map(({ run, call, refusal }) => [`${run.id} ${call.name}`, refusal.message]).sort()).toEqual(
      Object.entries(ACCOUNTED_FOR)
        .sort()
        .map(([key, words]) => [key, expect.stringMatching(words)]),
    );

    const others = accepted.filter((entry) => !isWrite(entry));
    expect(others).toHaveLength(736);
    expect(others.filter(isRefused).map(({ run, call, refusal }) => [run.reward, call.name, refusal.reason])).toEqual(
      Array(33).fill([0, 'think', 'repeat']),
    );
  });
});
