import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { needs } from '../support/programs.ts';
import { spawnProxy, until } from '../support/proxy.ts';
import { scoped } from '../support/rig.ts';
import { dispatched, payOnce, policy, startModel } from './load.ts';
import { bugsOf, report } from './probe.ts';

const LOG = new URL('../../dist/telemetry/log.js', import.meta.url);

/** A folder that can be filled: a small tmpfs if this user may mount one, else a limit on the size of files. */
function smallDisk() {
  const directory = mkdtempSync(join(tmpdir(), 'tollcall-disk-'));
  const mounted = spawnSync('mount', ['-t', 'tmpfs', '-o', 'size=8m', 'tmpfs', directory]).status === 0;
  onTestFinished(() => {
    if (mounted) execFileSync('umount', ['--lazy', directory]);
    rmSync(directory, { recursive: true, force: true });
  });
  const ballast = join(directory, 'ballast');
  const limit = (pid, bytes) => execFileSync('prlimit', [`--pid=${pid}`, `--fsize=${bytes}:`]);
  const room = () => statfsSync(directory).bavail * statfsSync(directory).bsize;
  return {
    directory,
    mounted,
    fill: (pid, left) => (mounted ? writeFileSync(ballast, Buffer.alloc(room() - left)) : limit(pid, 2 * left)),
    free: (pid) => (mounted ? rmSync(ballast) : limit(pid, 'unlimited')),
  };
}

test.skipIf(!needs('prlimit'))('a full disk stops dispatch until there is room, and loses nothing', async () => {
  const disk = smallDisk();
  const model = await scoped(startModel());
  const options = { upstream: model.url, policy: policy(), dataDir: disk.directory };
  const proxy = await scoped(spawnProxy(options));
  const arrived = [];
  const wave = async () => {
    const calls = (await Promise.all(Array.from({ length: 8 }, (_, job) => payOnce(proxy, job)))).flat();
    arrived.push(...calls.map(({ id }) => id));
    return calls.length;
  };
  const expectExact = async (by) => {
    expect((await dispatched(by)).map(({ call }) => call).sort()).toEqual(arrived.toSorted());
    expect(await by.used('usd')).toBe(arrived.length);
  };
  expect(await wave()).toBe(8);
  disk.fill(proxy.process.pid, 256 * 1024);
  for (let empty = 0; empty < 5; ) empty += (await wave()) === 0 ? 1 : 0;
  await expectExact(proxy);
  expect(await proxy.metric('tollcall_store_failures_total')).toBeGreaterThan(0);
  expect(proxy.stderr()).toMatch(/the embedded store cannot write/);
  report('full disk', { mounted: disk.mounted, arrived: arrived.length });

  disk.free(proxy.process.pid);
  await until(async () => (await wave()) === 8);
  await expectExact(proxy);
  expect(bugsOf(proxy)).toEqual([]);
  await proxy.stop('SIGKILL');
  await expectExact(await scoped(spawnProxy(options)));
});

test.skipIf(process.platform !== 'linux')('a log that cannot be written stops nothing', async () => {
  const program = `const log = (await import('${LOG}')).createLog('info');
    log.warn('one');
    setTimeout(() => { log.warn('two'); process.exit(0); }, 100);`;
  const stdio = ['ignore', 'ignore', openSync('/dev/full', 'w')];
  const child = spawn(process.execPath, ['--input-type=module', '--eval', program], {
    stdio,
    timeout: 30_000,
    killSignal: 'SIGKILL',
  });
  expect(await once(child, 'exit')).toEqual([0, null]);
});
