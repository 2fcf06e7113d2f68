import { once } from 'node:events';
import { accessSync, constants } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { delimiter, join } from 'node:path';

/**
 * For `describe.skipIf(!provided(holds, 'what is missing'))`. An unmet precondition is announced, or is an
 * error when TOLLCALL_TEST_ALL is set, so that CI skips nothing.
 */
export function provided(holds: boolean, missing: string): boolean {
  if (holds) return true;
  if (process.env.TOLLCALL_TEST_ALL) throw new Error(`TOLLCALL_TEST_ALL forbids skipping tests, but ${missing}.`);
  // Not `console`: Vitest drops what a file logs when all its tests are skipped.
  process.stderr.write(`Skipping some tests: ${missing}.\n`);
  return false;
}

/** For `describe.skipIf(!needs('ollama'))`: whether all these programs are on PATH. */
export function needs(...programs: string[]): boolean {
  const absent = programs.filter((program) => !onPath(program));
  return provided(absent.length === 0, `they need ${absent.join(' and ')}, not found on PATH`);
}

function onPath(program: string): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => {
    try {
      accessSync(join(folder, program), constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** A loopback port that nothing listened on a moment ago. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
