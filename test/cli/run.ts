import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { CLI, TOKEN } from '../support/proxy.ts';

/** Runs the built CLI, with none of the caller's `TOLLCALL_*` variables. */
export function tollcall(...args) {
  const env = { PATH: process.env.PATH, TMPDIR: process.env.TMPDIR, TOLLCALL_ADMIN_TOKEN: TOKEN };
  return new Promise((resolve) => {
    execFile(process.execPath, [CLI, ...args], { env, maxBuffer: 1e8 }, (error, stdout, stderr) =>
      resolve({
        code: error?.code ?? 0,
        stdout,
        stderr,
        json: args.includes('--json') ? JSON.parse(stdout) : undefined,
      }),
    );
  });
}

/** A path in a folder that lasts for the test. The file exists only if it is given a text. */
export function scratch(name, text = undefined) {
  const folder = mkdtempSync(join(tmpdir(), 'tollcall-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  if (text !== undefined) writeFileSync(join(folder, name), text);
  return join(folder, name);
}
