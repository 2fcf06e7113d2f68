import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './programs.ts';

/** A real Redis that writes its log on every change, so that `kill` and `start` lose nothing. */
export async function startRedis(extra = []) {
  const port = await freePort();
  const directory = mkdtempSync(join(tmpdir(), 'tollcall-redis-'));
  const flags = ['--port', `${port}`, '--bind', '127.0.0.1', '--dir', directory, '--save', '', '--appendonly', 'yes'];
  const redis = {
    port,
    url: `redis://127.0.0.1:${port}`,
    process: undefined,
    async start() {
      redis.process = spawn('redis-server', [...flags, ...extra], { stdio: ['ignore', 'pipe', 'inherit'] });
      await new Promise((resolve, reject) => {
        redis.process.stdout.on('data', (data) => /Ready to accept/.test(data) && resolve());
        redis.process.on('exit', () => reject(new Error('redis-server ended before it was ready')));
      });
    },
    async kill() {
      if (redis.process.exitCode === null && redis.process.kill('SIGKILL')) await once(redis.process, 'exit');
    },
    async stop() {
      if (redis.process.signalCode === null) await redis.kill();
      rmSync(directory, { recursive: true, force: true });
    },
  };
  await redis.start();
  return redis;
}
