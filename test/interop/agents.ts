import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { provided } from '../support/programs.ts';

const HERE = fileURLToPath(new URL('.', import.meta.url));

/** One conversation for one client. `url` is what that client would otherwise be given for Ollama. */
export interface Job {
  client: string;
  url: string;
  model: string;
  prompt: string;
  stream: boolean;
}

/** `ran` holds the order and amount of each refund that the agent carried out. */
export interface Result {
  ran: number[][];
  answer?: string;
  error?: string;
}

export const LANGUAGES = [
  {
    folder: 'js',
    target: 'node_modules',
    command: [process.execPath, 'agents.mjs'],
    clients: [
      'ollama',
      'openai (chat)',
      'openai (responses)',
      '@anthropic-ai/sdk',
      'LangChain',
      'Vercel AI SDK (Ollama)',
      'Vercel AI SDK (OpenAI)',
    ],
  },
  {
    folder: 'python',
    target: '.venv',
    command: ['.venv/bin/python', 'agents.py'],
    clients: ['ollama', 'langchain-ollama', 'Pydantic AI'],
  },
  {
    folder: 'java',
    target: 'target',
    command: ['java', '-XX:TieredStopAtLevel=1', '-cp', 'target/lib/*', 'Agents.java'],
    clients: ['LangChain4j'],
  },
];

type Language = (typeof LANGUAGES)[number];

export function installed({ folder, target }: Language): boolean {
  const missing = `the ${folder} clients are not installed (run test/interop/install.sh)`;
  return provided(existsSync(join(HERE, folder, target, 'installed')), missing);
}

/** Runs all the jobs at once, in one process. It inherits no key, proxy or tracing setting. */
export async function runAgents({ folder, command }: Language, jobs: Job[]): Promise<Result[]> {
  const env = {
    PATH: process.env.PATH,
    DO_NOT_TRACK: '1',
    LANGSMITH_TRACING: 'false',
    OTEL_SDK_DISABLED: 'true',
    PYDANTIC_AI_NO_BANNER: '1',
  };
  const [program, ...args] = command;
  const running = promisify(execFile)(program as string, args, { cwd: join(HERE, folder), env, timeout: 110_000 });
  running.child.stdin?.end(JSON.stringify(jobs));
  return JSON.parse((await running).stdout);
}
