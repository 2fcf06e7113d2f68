import { execFileSync } from 'node:child_process';
import { compare, drive, quantile, type Sample, type Target, warmUp } from './drive.ts';
import { fullPolicy, type Load, load } from './loads.ts';
import { ADMIN_TOKEN, CLI, type Stage } from './stage.ts';
import { table } from './table.ts';

/** The loads that the main three leave out. The pipe carries the same bytes. */
export async function wide(stage: Stage, seconds: number, only: RegExp): Promise<void> {
  const proxy = await stage.proxy(fullPolicy());
  const demanding = fullPolicy({
    rules: '      - deny: size(calls("getOrder").filter(c, c.result.total < 1)) > 0',
    budgets: '  tokens: { unit: tokens, per: tenant, limit: 8000000000, window: 10s }',
  });
  const remembering = await stage.proxy(demanding);
  const cases: [Load, Target?, connections?: number][] = [
    [load('/v1/responses, 3 kB', { dialect: 'responses' })],
    [load('/v1/messages, 3 kB', { dialect: 'messages' })],
    [load('/v1/responses, stream', { dialect: 'responses', stream: true })],
    [load('/v1/messages, stream', { dialect: 'messages', stream: true })],
    [load('embedded store, 3 kB'), await stage.proxy(fullPolicy(), { embedded: true })],
    [load('1,000 tenants, 3 kB'), await stage.proxy(fullPolicy({ tenants: 1000 }), { tenants: 1000 })],
    [load('one named session for all, 3 kB'), { ...proxy, headers: { 'x-tollcall-session': 'shared' } }],
    [load('calls() and a token budget, 3 kB'), remembering],
    [load('calls() and a token budget, 130 kB', { rounds: 25 }), remembering],
    [load('the same, in a session that goes on', { rounds: 25, continued: true }), remembering],
    [load('128 tools', { tools: 128 })],
    [load('8 schemas never seen before', { freshSchemas: true })],
    [load('stream that looks like calls', { stream: true, model: 'lookalike' })],
    [load('130 kB history', { rounds: 25 })],
    [load('130 kB in a session that goes on', { rounds: 25, continued: true })],
    [load('130 kB of text never seen before', { rounds: 25, freshHistory: true })],
    [load('1.3 MB history', { rounds: 250 })],
    [load('2 MB image', { imageBytes: 2 * 2 ** 20 }), proxy, 2],
    [load('20 MB image', { imageBytes: 20 * 2 ** 20 }), proxy, 2],
  ];
  const warm = new Set<Target>();
  const row = table('Other loads', 'Load', 'Pipe, µs', 'tollcall, µs', 'Pipes', 'Redis, µs', 'Wrong');
  for (const [one, target = proxy, connections = 16] of cases.filter(([{ name }]) => only.test(name))) {
    for (const cold of [stage.pipe, target].filter((each) => !warm.has(each))) {
      await warmUp(cold, load(''));
      warm.add(cold);
    }
    const [pipe, ours] = (await compare([stage.pipe, target], one, { connections, seconds })) as [Sample, Sample];
    row(one.name, pipe.cpu, ours.cpu, ours.cpu / pipe.cpu, ours.storeCpu, ours.wrong);
  }
  if (only.test('operating')) await operating(stage);
}

/** Start-up, and what operators use, with 1,000 tenants and a full journal. */
async function operating(stage: Stage): Promise<void> {
  const row = table('Operating, wall time', 'Action', 'Redis, ms', 'Embedded, ms');
  const columns: Record<string, number>[] = [];
  for (const embedded of [false, true]) {
    const proxy = await stage.proxy(fullPolicy({ tenants: 1000 }), { embedded, tenants: 1000 });
    for (let records = 0, tries = 0; records < 100_000 && tries < 100; tries++)
      records += (await drive(proxy, load(''), 32, 2)).right;
    const get = (path: string) => async () => {
      const response = await fetch(proxy.adminUrl + path, { headers: { authorization: `Bearer ${ADMIN_TOKEN}` } });
      if (!response.ok) throw new Error(`${path} answered ${response.status}`);
      await response.text();
    };
    const cli =
      (...args: string[]) =>
      () =>
        execFileSync(process.execPath, [CLI, ...args, '--admin-url', `${proxy.adminUrl}`, '--token', ADMIN_TOKEN]);
    const actions = {
      'start to listening': () => stage.proxy(fullPolicy(), { embedded }),
      "the console's feed": get('/api/decisions?limit=100'),
      'a filter that matches nothing': get('/api/decisions?tool=absent'),
      "the console's budgets": get('/api/budgets'),
      'a scrape of /metrics': get('/metrics'),
      '`tollcall log`': cli('log'),
      '`tollcall budget list`': cli('budget', 'list', '--tenant', 'tenant7'),
    };
    const column: Record<string, number> = {};
    for (const [name, action] of Object.entries(actions)) column[name] = await median(action);
    columns.push(column);
  }
  for (const name of Object.keys(columns[0] ?? {})) row(name, ...columns.map((column) => column[name] as number));
}

async function median(action: () => unknown): Promise<number> {
  const times: number[] = [];
  while (times.length < 3) {
    const started = performance.now();
    await action();
    times.push(performance.now() - started);
  }
  return quantile(times, 0.5);
}
