import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';
import { Controls } from '../controls/controls.ts';
import { openStore } from '../store/open.ts';
import type { Store } from '../store/store.ts';
import { type Finding, findingsOf } from './finding.ts';

const { ok, warning, failed } = findingsOf('store');

const LOW_SPACE = 512 * 1024 * 1024;
const IN_MEMORY = 'in memory, so a reboot resets every budget';
/** By Linux's number for the kind of file system. */
const UNSAFE = new Map([
  [0x01021994, IN_MEMORY],
  [0x858458f6, IN_MEMORY],
  [0x794c7630, "in a container's own layer, so replacing the container resets every budget"],
  [0x6969, 'on a network file system, where the store can be corrupted'],
]);
const MOVE = 'Give --data-dir a folder on a local disk or a volume, or use --redis.';

/** Whether the store answers, and would keep budgets through a restart. */
export async function checkStore(options: { redis?: string; dataDir: string }): Promise<Finding[]> {
  return options.redis ? checkRedis(options) : checkFolder(resolve(options.dataDir));
}

async function checkRedis(options: { redis?: string; dataDir: string }): Promise<Finding[]> {
  let store: Store | undefined;
  try {
    store = await openStore(options);
    const { warnings } = await store.describe();
    // Only a script shows that Redis lets the proxy work.
    await store.read([Controls.version]);
    if (warnings.length === 0) return [ok('Redis answers, logs every write to disk and evicts nothing.')];
    return warnings.map((text) => {
      const [detail = text, fix = ''] = text.split(/ (?=Set ")/);
      return warning(detail, fix || 'Change that setting of Redis.');
    });
  } catch (error) {
    return [
      failed(
        `Redis cannot be used: ${(error as Error).message}`,
        'Start Redis, and check the address and password in --redis.',
      ),
    ];
  } finally {
    await store?.close();
  }
}

/** Creates nothing: a folder that is not there yet is judged by its parent. */
function checkFolder(folder: string): Finding[] {
  let nearest = folder;
  while (!existsSync(nearest) && dirname(nearest) !== nearest) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) return [failed(`${nearest} is a file, so the store cannot live in it.`, MOVE)];
  const file = join(folder, 'store.mdb');
  for (const path of [nearest, file].filter((path) => existsSync(path))) {
    try {
      accessSync(path, constants.R_OK | constants.W_OK);
    } catch {
      return [
        failed(`This user cannot write to ${path}.`, 'Change its owner, or choose another folder with --data-dir.'),
      ];
    }
  }
  const { type, bavail, bsize } = statfsSync(nearest);
  const temporary = (folder + sep).startsWith(tmpdir() + sep)
    ? 'among temporary files, which the system may delete'
    : undefined;
  const unsafe = temporary ?? (process.platform === 'linux' ? UNSAFE.get(type) : undefined);
  const findings = unsafe ? [warning(`${folder} is ${unsafe}.`, MOVE)] : [];
  if (bavail * bsize < LOW_SPACE) {
    const free = Math.floor((bavail * bsize) / 2 ** 20);
    findings.push(
      warning(`${folder} has ${free} MiB free. On a full disk, no call is dispatched.`, 'Free some space.'),
    );
  }
  return findings.length > 0
    ? findings
    : [ok(`The embedded store ${existsSync(file) ? 'is' : 'will be'} in ${folder}, and survives a restart.`)];
}
