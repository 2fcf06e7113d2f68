import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type RealOllama, startOllama } from '../support/ollama.ts';
import { freePort, needs } from '../support/programs.ts';
import { expectMainJob, REFUND_POLICY, REFUNDER } from './main-job.ts';
import { installsWanted, ROOT, workshop } from './workshop.ts';

const INSTALL = ['npm', 'install', '--no-audit', '--no-fund', '--prefer-offline'];

async function gitUrl({ run, copyCheckout }) {
  const cwd = await copyCheckout();
  await run(['git', 'init'], { cwd });
  await run(['git', 'add', '.'], { cwd });
  await run(['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Copy'], { cwd });
  return `git+${pathToFileURL(cwd)}`;
}

/** Answers the installed command. */
async function packAndInstallGlobally({ folder, run }, source) {
  const tarball = (await run(['npm', 'pack', '--loglevel=error', source])).split('\n').at(-1);
  const packed = await run(['tar', '-tzf', tarball]);
  expect(packed).not.toMatch(/^package\/(src|test|node_modules)\//m);
  await run([...INSTALL, '--global', '--prefix', join(folder, 'global'), `./${tarball}`]);
  return join(folder, 'global/bin/tollcall');
}

const WAYS = {
  async "globally, from a checkout's tarball"(shop) {
    const checkout = await shop.copyCheckout();
    symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
    return packAndInstallGlobally(shop, checkout);
  },
  async "globally, from a git URL's tarball"(shop) {
    return packAndInstallGlobally(shop, await gitUrl(shop));
  },
  async 'in a project, from a git URL'(shop) {
    const cwd = join(shop.folder, 'project');
    mkdirSync(cwd);
    writeFileSync(join(cwd, 'package.json'), '{}');
    await shop.run([...INSTALL, await gitUrl(shop)], { cwd });
    return join(cwd, 'node_modules/.bin/tollcall');
  },
};

describe.skipIf(!(installsWanted() && needs('git', 'ollama')))('tollcall serves, console included, installed', () => {
  let ollama: RealOllama;
  beforeAll(async () => {
    ollama = await startOllama({ refunder: REFUNDER });
  });
  afterAll(() => ollama?.stop());

  test.each(Object.entries(WAYS))('%s', { timeout: 600_000 }, async (_, install) => {
    const shop = workshop();
    const tollcall = await install(shop);
    const [port, adminPort] = [String(await freePort()), String(await freePort())];
    writeFileSync(join(shop.folder, 'policy.yaml'), REFUND_POLICY);
    const flags = ['--policy', 'policy.yaml', '--upstream', ollama.url, '--port', port, '--admin-port', adminPort];
    const stop = shop.start([tollcall, 'serve', ...flags]);

    await expectMainJob({
      url: `http://127.0.0.1:${port}`,
      adminUrl: `http://127.0.0.1:${adminPort}`,
      cli: (...args) => shop.run([tollcall, ...args, '--admin-port', adminPort]),
    });
    expect(await stop()).toBe(0);
  });
});
