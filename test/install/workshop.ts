import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { onTestFailed, onTestFinished } from 'vitest';
import { provided } from '../support/programs.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Tests that download packages and build from nothing are slow, and run on request. */
export const installsWanted = () =>
  provided(Boolean(process.env.TOLLCALL_TEST_INSTALL), 'they install packages, and TOLLCALL_TEST_INSTALL is not set');

/** A user's environment: what `npm test` adds would lend a build this checkout's tools and hide that it lacks them. */
function userEnvironment() {
  const ours = /^(TOLLCALL_|VITEST|NODE_ENV$|INIT_CWD$|npm_(?!config_)|npm_config_(local_|global_)?prefix$)/;
  const PATH = process.env.PATH.split(delimiter).filter((folder) => !folder.endsWith(join('node_modules', '.bin')));
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !ours.test(name))),
    PATH: PATH.join(delimiter),
  };
}

/** A scratch folder outside the checkout, and processes in it. Both end with the running test. */
export function workshop() {
  const folder = mkdtempSync(join(tmpdir(), 'tollcall-install-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }), 60_000);
  const options = ({ cwd = folder, env = {} }) => ({
    cwd,
    env: { ...userEnvironment(), XDG_STATE_HOME: join(folder, 'state'), ...env },
  });

  /** Answers what the command printed. */
  async function run([program, ...args], where = {}) {
    try {
      return (await promisify(execFile)(program, args, options(where))).stdout.trim();
    } catch (error) {
      throw new Error(`${error.message}${error.stdout}`);
    }
  }

  /** Answers a function that sends a signal and awaits the exit code. */
  function start([program, ...args], where = {}) {
    const child = spawn(program, args, { ...options(where), stdio: ['ignore', 'pipe', 'pipe'] });
    const exited = once(child, 'exit');
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    const stop = async (signal = 'SIGTERM') => {
      child.kill(signal);
      return (await exited)[0];
    };
    onTestFailed(() => console.error(`${program}:\n${output.slice(-2000)}`));
    onTestFinished(async () => void (await stop()), 60_000);
    return stop;
  }

  /** The working tree as a fresh clone would have it, with nothing built or installed. */
  async function copyCheckout() {
    const copy = join(folder, 'checkout');
    const files = await run(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
    for (const file of files.split('\0')) {
      if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(copy, file));
    }
    return copy;
  }

  return { folder, run, start, copyCheckout };
}
