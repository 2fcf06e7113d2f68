import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Ollama } from 'ollama';
import { pino } from 'pino';
import { isParseError } from '../../src/repair/parse-errors.ts';
import { startServer } from '../../src/server/server.ts';
import { type Case, GRADES, type Grade, grade, readCases } from './cases.ts';
import { constrainReask } from './constrain.ts';
import { startRecorder } from './recorder.ts';

const { values: flags } = parseArgs({
  options: {
    ollama: { type: 'string', default: 'http://127.0.0.1:11434' },
    model: { type: 'string' },
    cases: { type: 'string', default: '200' },
    seed: { type: 'string', default: '1' },
    threads: { type: 'string' },
    /** A folder that keeps the model's answers between runs. Empty it when the model changes. */
    answers: { type: 'string' },
  },
});
const { model } = flags;
const corpus = process.env.TOLLCALL_CORPUS;
if (!model || !corpus) {
  console.error(
    'Usage: TOLLCALL_CORPUS=DIR npm run bench:model -- --model NAME [--ollama URL] [--cases N] [--seed N] [--threads N] [--answers DIR]',
  );
  process.exit(2);
}

const cases = readCases(corpus).slice(0, Number(flags.cases));
const options = {
  seed: Number(flags.seed),
  temperature: 0.2,
  num_predict: 128,
  ...(flags.threads && { num_thread: Number(flags.threads) }),
};
const scratch = mkdtempSync(join(tmpdir(), 'tollcall-bench-'));

const gradeAll = async (host: string): Promise<Grade[]> => {
  const client = new Ollama({ host });
  const ask = async (row: Case) => {
    const { messages, tools } = row;
    const { message } = await client.chat({ model, messages, tools, think: false, options });
    const calls = (message.tool_calls ?? []).map((call) => call.function);
    return grade(row, calls);
  };
  const grades: Grade[] = [];
  for (const row of cases) grades.push(await ask(row).catch(missingIfUnparsed));
  return grades;
};

/** Directly, a call that Ollama cannot parse is an error, and the agent gets no call. */
function missingIfUnparsed(error: Error): Grade {
  if (isParseError(error.message)) return 'missing';
  throw error;
}

async function pass(route: 'direct' | 'proxy' | 'proxy, constrained re-asks') {
  const alter = route === 'proxy, constrained re-asks' ? constrainReask : undefined;
  const recorder = await startRecorder(flags.ollama, flags.answers ?? join(scratch, 'answers'), alter);
  const proxy = route === 'direct' ? undefined : await startProxy(recorder.url);
  try {
    const grades = await gradeAll(proxy?.url ?? recorder.url);
    return { route, grades, extraCalls: recorder.calls() - cases.length };
  } finally {
    await proxy?.close();
    recorder.close();
  }
}

function startProxy(upstream: string) {
  const listeners = { host: '127.0.0.1', port: 0, adminHost: '127.0.0.1', adminPort: 0 };
  const access = { allowAnonymous: false, allowedHosts: [], origins: [] };
  const timeouts = { upstreamTimeout: 600_000, drainTimeout: 200 };
  const dataDir = mkdtempSync(join(scratch, 'proxy-'));
  return startServer(
    { upstream: new URL(upstream), dataDir, ...listeners, ...access, ...timeouts },
    pino({ level: 'error' }),
  );
}

try {
  const direct = await pass('direct');
  const failed = direct.grades.flatMap((each, index) => (each === 'invalid' || each === 'missing' ? index : []));
  const rows = [direct, await pass('proxy'), await pass('proxy, constrained re-asks')].map(
    ({ route, grades, extraCalls }) => ({
      route,
      ...Object.fromEntries(GRADES.map((name) => [name, grades.filter((each) => each === name).length])),
      [`made right, of ${failed.length}`]: failed.filter((index) => grades[index] === 'right').length,
      'extra model calls': extraCalls,
    }),
  );
  console.log(`${model}, ${cases.length} cases, seed ${flags.seed}`);
  console.table(rows);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
