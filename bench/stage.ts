import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Target } from './drive.ts';
import { startNode, startRedis, stopAll } from './processes.ts';

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
export const CLI = here('../dist/cli/main.js');
export const ADMIN_TOKEN = 'bench-admin-token';

export type Stage = Awaited<ReturnType<typeof setStage>>;

/** The upstream, the pipe and Redis, and a way to start proxies between them. */
export async function setStage(upstreamPort: number) {
  const directory = mkdtempSync(join(tmpdir(), 'tollcall-bench-'));
  const redis = await startRedis(directory);
  const upstream = await startNode(['--import', 'tsx', here('upstream.ts'), `${upstreamPort}`]);
  const pipe = await startNode([here('pipe.mjs'), upstream.url]);
  let proxies = 0;
  return {
    direct: { name: 'direct', ...upstream } satisfies Target,
    pipe: { name: 'pipe', ...pipe } satisfies Target,
    async proxy(
      policy: string,
      options: { embedded?: boolean; tenants?: number } = {},
    ): Promise<Target & { adminUrl?: string }> {
      const file = join(directory, `policy-${++proxies}.yaml`);
      writeFileSync(file, policy);
      const store = options.embedded ? [] : ['--redis', redis.url];
      const flags = [
        '--json',
        '--log-level',
        'warn',
        '--port',
        '0',
        '--admin-port',
        '0',
        '--data-dir',
        directory,
        '--upstream',
        upstream.url,
      ];
      const node = process.env.BENCH_NODE_FLAGS?.split(' ') ?? [];
      const started = await startNode([...node, CLI, 'serve', '--policy', file, ...flags, ...store], {
        TOLLCALL_ADMIN_TOKEN: ADMIN_TOKEN,
      });
      return {
        name: 'tollcall',
        ...started,
        tenants: options.tenants,
        storePid: options.embedded ? undefined : redis.pid,
      };
    },
    async close(): Promise<void> {
      await stopAll();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
