import { execFileSync } from 'node:child_process';
import { devNull } from 'node:os';
import { ROOT } from '../install/workshop.ts';

/** The stack as Compose itself reads it on a machine with no settings, with these override files and variables. */
export function composeConfig(overrides = [], variables = {}) {
  const files = ['docker-compose.yml', ...overrides].flatMap((file) => ['--file', file]);
  const args = [...files, '--env-file', devNull, '--profile', '*', 'config', '--no-env-resolution', '--format', 'json'];
  const env = { PATH: process.env.PATH, ...variables };
  return JSON.parse(execFileSync('docker-compose', args, { cwd: ROOT, env, encoding: 'utf8' }));
}
