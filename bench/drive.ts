import { Pool } from 'undici';
import { CALL, CHUNKS, type Load, PATHS, tenantKey } from './loads.ts';
import { cpuOf, memoryOf } from './processes.ts';

export interface Target {
  name: string;
  url: string;
  pid: number;
  headers?: Record<string, string>;
  /** How many tenants' keys to use in turn. */
  tenants?: number;
  /** The process of its store. */
  storePid?: number;
}

/** Times are in microseconds. Only right answers count. */
export interface Sample {
  right: number;
  wrong: number;
  cpu: number;
  storeCpu: number;
  perSecond: number;
  megabytes: number;
  latencies: number[];
  firstBytes: number[];
}

let serial = 1e9;

/** Sends the load over `connections` for `seconds`, each as soon as its last answer has come. */
export async function drive(target: Target, load: Load, connections: number, seconds: number): Promise<Sample> {
  const url = new URL(target.url);
  if (!/^(127\.[\d.]+|localhost|\[::1\])$/.test(url.hostname)) throw new Error(`${target.name} is not on loopback`);
  const pool = new Pool(url.origin, { connections, headersTimeout: 30_000, bodyTimeout: 30_000 });
  const path = url.pathname.replace(/\/$/, '') + PATHS[load.dialect];
  const sample = { right: 0, wrong: 0, latencies: [] as number[], firstBytes: [] as number[] };
  const cpuNow = () => [cpuOf(target.pid), target.storePid ? cpuOf(target.storePid) : 0] as const;

  async function one(parts: Buffer[]): Promise<void> {
    const number = Buffer.from(`${serial++}`);
    const body = Buffer.concat(parts.flatMap((part, i) => (i === 0 ? [part] : [number, part])));
    const key = tenantKey(serial % (target.tenants ?? 1));
    const headers = { 'content-type': 'application/json', authorization: `Bearer ${key}`, ...target.headers };
    const sent = performance.now();
    let firstByte = 0;
    let text = '';
    try {
      for await (const data of (await pool.request({ method: 'POST', path, headers, body })).body) {
        firstByte ||= performance.now() - sent;
        text += data;
      }
    } catch {
      text = '';
    }
    if (!isRight(target, load, text)) {
      sample.wrong++;
      return;
    }
    sample.right++;
    sample.latencies.push((performance.now() - sent) * 1000);
    sample.firstBytes.push(firstByte * 1000);
  }

  const lanes = Array.from({ length: connections }, (_, lane) =>
    load.body
      .replaceAll('#lane#', `${lane}`.padStart(9, '0'))
      .split('#serial#')
      .map((part) => Buffer.from(part)),
  );
  const before = cpuNow();
  const started = performance.now();
  const loop = async (parts: Buffer[]) => {
    while (performance.now() - started < seconds * 1000) await one(parts);
  };
  await Promise.all(lanes.map(loop));
  const perSecond = sample.right / ((performance.now() - started) / 1000);
  const after = cpuNow();
  await pool.close();
  const [cpu, storeCpu] = [(after[0] - before[0]) / sample.right, (after[1] - before[1]) / sample.right];
  return { ...sample, cpu, storeCpu, perSecond, megabytes: memoryOf(target.pid) };
}

/** The answer holds the call with its arguments, and a stream holds its last word too. */
function isRight(target: Target, { stream, callAsText }: Load, text: string): boolean {
  if (callAsText && target.name === 'pipe') return text.includes('</tool_call>');
  const hasCall =
    /tool_calls|function_call|tool_use/.test(text) && text.includes(CALL.name) && text.includes(CALL.arguments.reason);
  return hasCall && (!stream || text.includes(`word${CHUNKS - 3}`));
}

export function quantile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN;
}

/** The compiler needs some thousands of requests to finish with a program. */
export async function warmUp(target: Target, load: Load): Promise<void> {
  for (let answered = 0, seconds = 0; answered < 15_000 && seconds < 12; seconds++) {
    answered += (await drive(target, load, 16, 1)).right;
  }
}

/** Many short rounds, so that a slow spell of the machine falls on all targets alike. */
const ROUNDS = 15;

/**
 * One sample for each target, from `seconds` of rounds in which the targets take turns: the median round by CPU, with
 * the latencies of all. Before them comes time for the compiler to catch up with the load.
 */
export async function compare(
  targets: Target[],
  load: Load,
  { connections, seconds }: { connections: number; seconds: number },
): Promise<Sample[]> {
  const turns = targets.map((target) => ({ target, samples: [] as Sample[] }));
  // Slow peers come last, and are warmed first: V8 drops the compiled code of a process that waits long for its turn.
  for (const { target, samples } of turns.toReversed()) {
    const trial = await drive(target, load, 1, 0.1);
    // One that fails gets no rounds: a flood of errors can bloat a peer, and so spoil its figures on the other loads.
    if (trial.right === 0) samples.push(trial);
    else await drive(target, load, connections === 1 ? 16 : connections, 4);
  }
  const able = turns.filter(({ samples }) => samples.length === 0);
  for (let round = 0; round < ROUNDS; round++) {
    for (const { target, samples } of able) samples.push(await drive(target, load, connections, seconds / ROUNDS));
  }
  return turns.map(({ samples }) => ({
    ...(samples.toSorted((a, b) => a.cpu - b.cpu)[samples.length >> 1] as Sample),
    latencies: samples.flatMap(({ latencies }) => latencies),
    firstBytes: samples.flatMap(({ firstBytes }) => firstBytes),
  }));
}
