import { statSync } from 'node:fs';
import { loadPolicy } from './load.ts';
import type { Policy } from './policy.ts';
import type { Environment } from './variables.ts';

const POLL = 100;
/** How many polls a change must stay as it is before it is read. */
const QUIET_POLLS = 2;

export interface WatchOptions {
  onReload(policy: Policy): void;
  /** The last good policy stays in force. Called once for each change. */
  onError(error: Error): void;
  env?: Environment;
}

export interface PolicyWatcher {
  current(): Policy;
  /** Reads the files now, changed or not. */
  reload(): void;
  close(): void;
}

/**
 * Keeps a policy current. The first load throws. It polls by path, since file events do not follow a rename or a
 * swapped link, and do not cross every mount.
 */
export function watchPolicy(path: string, { onReload, onError, env }: WatchOptions): PolicyWatcher {
  /** Each file of the last attempt, as it was just before it was read. */
  let stamps = new Map<string, string>();
  let pending = { state: '', polls: 0 };
  const load = () => {
    stamps = new Map([[path, stamp(path)]]);
    return loadPolicy(path, env, (file) => stamps.set(file, stamps.get(file) ?? stamp(file)));
  };
  const changed = () => [...stamps].some(([file, was]) => stamp(file) !== was);
  let policy = load();

  const reload = () => {
    let next: Policy;
    try {
      next = load();
    } catch (error) {
      return onError(error as Error);
    }
    // A write overtook the read, which may have seen half of it. The poll comes back to it.
    if (changed()) return;
    policy = next;
    onReload(policy);
  };

  const timer = setInterval(() => {
    if (!changed()) return;
    const state = [...stamps.keys()].map(stamp).join();
    pending = { state, polls: state === pending.state ? pending.polls + 1 : 0 };
    if (pending.polls >= QUIET_POLLS) reload();
  }, POLL).unref();

  return { current: () => policy, reload, close: () => clearInterval(timer) };
}

function stamp(path: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(path);
    return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch {
    return 'unreadable';
  }
}
