import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

/** Where tollcall keeps what belongs to this user on this machine. Also the default `--data-dir`. */
export function stateDirectory(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'tollcall');
}

/** A token as a person gave it, such as from a file that ends in a line break. Throws if no header could carry it. */
export function parseToken(text = ''): string | undefined {
  const token = text.trim();
  if (/[^ -~]/.test(token)) throw new Error('the admin token must be printable ASCII');
  return token || undefined;
}

/** Leaves the token where this user's CLI looks for it. A folder that cannot be written is passed over. */
export function saveToken(token: string, { dataDir, adminPort }: { dataDir: string; adminPort: number }): void {
  for (const file of [inDataDirectory(dataDir), byPort(adminPort)]) {
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      // A new file, because writing to an old one would keep its wider permissions.
      const draft = `${file}.${process.pid}`;
      writeFileSync(draft, `${token}\n`, { mode: 0o600, flag: 'wx' });
      renameSync(draft, file);
    } catch {}
  }
}

/** What `saveToken` left in the data directory, if one is named, or else for the port. */
export function findToken({ dataDir, adminPort }: { dataDir?: string; adminPort?: number }): string | undefined {
  for (const file of [dataDir && inDataDirectory(dataDir), adminPort && byPort(adminPort)]) {
    try {
      if (file) return readFileSync(file, 'utf8').trim();
    } catch {}
  }
  return undefined;
}

function inDataDirectory(dataDir: string): string {
  return join(dataDir, 'admin-token');
}

function byPort(port: number): string {
  return join(stateDirectory(), `admin-token-${port}`);
}
