import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { watchPolicy } from '../../src/policy/watch.ts';

const policy = (turns) => `limits: { turns: ${turns} }\ntools: { a: { risk: read, parameters: a.json } }`;

it('follows writes, renames, swapped links and schema files, and keeps the last good policy', () => {
  vi.useFakeTimers();
  const folder = mkdtempSync(join(tmpdir(), 'tollcall-'));
  const at = (name) => join(folder, name);
  for (const turns of [1, 2]) {
    mkdirSync(at(`v${turns}`));
    writeFileSync(at(`v${turns}/p.yaml`), policy(turns));
  }
  symlinkSync('v1', at('data'));
  symlinkSync('data/p.yaml', at('p.yaml'));
  writeFileSync(at('a.json'), '{}');
  const [onReload, onError] = [vi.fn(), vi.fn()];
  const watcher = watchPolicy(at('p.yaml'), { onReload, onError });
  onTestFinished(() => {
    watcher.close();
    vi.useRealTimers();
    rmSync(folder, { recursive: true });
  });
  const state = (wait = 500) => {
    vi.advanceTimersByTime(wait);
    return [watcher.current().limits.turns, onReload.mock.calls.length, onError.mock.calls.length];
  };
  expect(state()).toEqual([1, 0, 0]);

  symlinkSync('v2', at('next'));
  renameSync(at('next'), at('data'));
  expect(state()).toEqual([2, 1, 0]);

  writeFileSync(at('p.yaml'), 'limits: { turns: 9 }\n');
  expect(state(150)).toEqual([2, 1, 0]);
  writeFileSync(at('p.yaml'), policy(3));
  expect(state()).toEqual([3, 2, 0]);

  writeFileSync(at('p.yaml'), '');
  expect(state(5000)).toEqual([3, 2, 1]);
  rmSync(at('p.yaml'));
  expect(state()).toEqual([3, 2, 2]);

  writeFileSync(at('new'), policy(4));
  renameSync(at('new'), at('p.yaml'));
  expect(state()).toEqual([4, 3, 2]);

  writeFileSync(at('a.json'), '{');
  expect(state()).toEqual([4, 3, 3]);
  writeFileSync(at('a.json'), '\ufeff{"required":["id"]}');
  expect(state()).toEqual([4, 4, 3]);
  expect(watcher.current().tool('a')?.parameters?.source).toEqual({ required: ['id'] });
});
