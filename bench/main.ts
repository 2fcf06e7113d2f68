// CPU per request, throughput, latency and memory of the proxy, beside a bare pipe and any peers. See docs/performance.md.
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { compare, quantile, type Sample, type Target, warmUp } from './drive.ts';
import { fullPolicy, load } from './loads.ts';
import { setStage } from './stage.ts';
import { table } from './table.ts';
import { wide } from './wide.ts';

const { values } = parseArgs({
  options: {
    peer: { type: 'string', multiple: true, default: [] },
    'upstream-port': { type: 'string', default: '0' },
    seconds: { type: 'string', default: '9' },
    only: { type: 'string', default: '' },
    wide: { type: 'boolean', default: false },
  },
});
const seconds = Number(values.seconds);
const only = new RegExp(values.only);

function readPeer(text: string): Target {
  const [name, url, pid, ...headers] = text.split(',');
  if (!name || !url || !Number(pid)) throw new Error('write --peer NAME,URL,PID[,HEADER:VALUE...]');
  return { name, url, pid: Number(pid), headers: Object.fromEntries(headers.map((header) => header.split(/:(.*)/s))) };
}

const peers = values.peer.map(readPeer);
const loads = (['native', 'chat'] as const)
  .flatMap((dialect) => [
    load(`3 kB, ${dialect}`, { dialect }),
    load(`130 kB, ${dialect}`, { dialect, rounds: 25 }),
    load(`stream, ${dialect}`, { dialect, stream: true }),
  ])
  .filter(({ name }) => only.test(name));

console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0]?.model}`);
const stage = await setStage(Number(values['upstream-port']));
try {
  if (values.wide) await wide(stage, seconds, only);
  else await main();
} finally {
  await stage.close();
}

async function main(): Promise<void> {
  const proxy = await stage.proxy(fullPolicy());
  // Peers speak chat completions.
  const targetsFor = (dialect: string) => [stage.pipe, proxy, ...(dialect === 'chat' ? peers : [])];

  for (const target of targetsFor('chat').toReversed())
    await warmUp(target, load('', { dialect: peers.includes(target) ? 'chat' : 'native' }));

  // First, while Redis is small: rewriting its log takes a core.
  const alone = table(
    'One client: added to a direct request, in ms',
    'Load',
    'Through',
    'p50',
    'p99',
    'First byte, p50',
  );
  for (const one of loads) {
    const targets = targetsFor(one.dialect);
    const turns = { connections: 1, seconds: seconds / 2 };
    const [direct, ...samples] = (await compare([stage.direct, ...targets], one, turns)) as [Sample, ...Sample[]];
    for (const [i, sample] of samples.entries()) {
      const added = (field: 'latencies' | 'firstBytes', share: number) =>
        (quantile(sample[field], share) - quantile(direct[field], share)) / 1000;
      alone(
        one.name,
        `${targets[i]?.name}`,
        added('latencies', 0.5),
        added('latencies', 0.99),
        added('firstBytes', 0.5),
      );
    }
  }

  const busy = table(
    '16 connections',
    'Load',
    'Through',
    'CPU, µs',
    'Pipes',
    'Redis, µs',
    'Requests/s',
    'Memory, MB',
    'Wrong',
  );
  for (const one of loads) {
    const targets = targetsFor(one.dialect);
    const samples = await compare(targets, one, { connections: 16, seconds });
    for (const [i, { cpu, storeCpu, perSecond, megabytes, wrong }] of samples.entries()) {
      busy(
        one.name,
        `${targets[i]?.name}`,
        cpu,
        cpu / (samples[0] as Sample).cpu,
        storeCpu || '',
        perSecond,
        megabytes,
        wrong,
      );
    }
  }
}
