import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { freePort } from '../test/support/programs.ts';

const started: ChildProcess[] = [];

export interface Started {
  url: string;
  adminUrl?: string;
  pid: number;
}

/** Runs Node on a program that prints its addresses as one line of JSON. */
export async function startNode(args: string[], env: NodeJS.ProcessEnv = {}): Promise<Started> {
  const child = spawn(process.execPath, args, {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, ...env },
  });
  started.push(child);
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), once(child, 'exit')]);
  if (typeof line !== 'string' || !line.includes('"url"')) throw new Error(`node ${args.join(' ')} did not start`);
  return { ...JSON.parse(line), pid: child.pid };
}

/** Redis as the manual says to run it: with its append-only log on. */
export async function startRedis(directory: string): Promise<Started> {
  const port = await freePort();
  const flags = ['--port', `${port}`, '--bind', '127.0.0.1', '--dir', directory, '--save', '', '--appendonly', 'yes'];
  const child = spawn('redis-server', flags, { stdio: ['ignore', 'pipe', 'inherit'] });
  started.push(child);
  await new Promise((resolve, reject) => {
    child.stdout.on('data', (data) => /Ready to accept/.test(data) && resolve(undefined));
    child.on('error', () => reject(new Error('the benchmark needs redis-server on PATH')));
  });
  return { url: `redis://127.0.0.1:${port}`, pid: child.pid as number };
}

export async function stopAll(): Promise<void> {
  await Promise.all(
    started.splice(0).map((child) => child.exitCode === null && child.kill('SIGINT') && once(child, 'exit')),
  );
}

/** User and system time of a process with all its threads and children, in microseconds. Linux only. */
export function cpuOf(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /s, '')
    .split(' ');
  // With children that have ended, such as the one with which Redis rewrites its log.
  const own = fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0);
  return childrenOf(pid).reduce((sum, child) => sum + cpuOf(child), own * 10_000);
}

/** Resident memory of a process and its children, in megabytes. */
export function memoryOf(pid: number): number {
  const kilobytes = Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]);
  return childrenOf(pid).reduce((sum, child) => sum + memoryOf(child), kilobytes / 1024);
}

function childrenOf(pid: number): number[] {
  const ofThread = (thread: string) => {
    try {
      return readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
    } catch {
      // The thread has ended.
      return [];
    }
  };
  return readdirSync(`/proc/${pid}/task`).flatMap(ofThread);
}
