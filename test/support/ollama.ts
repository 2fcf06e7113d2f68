import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { freePort } from './programs.ts';
import { buildModel, type Script } from './scripted-model.mjs';

export type { Script };

export interface RealOllama {
  url: string;
  stop(): Promise<void>;
}

/**
 * Starts the real `ollama serve` on loopback, with a home of its own, no cloud, and these scripted models.
 * `onPrompt` gets each prompt that a model is given, quoted as in Ollama's trace log.
 */
export async function startOllama(
  models: Record<string, Script>,
  onPrompt?: (prompt: string) => void,
): Promise<RealOllama> {
  const home = await mkdtemp(join(tmpdir(), 'tollcall-ollama-'));
  const url = `http://127.0.0.1:${await freePort()}`;
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    OLLAMA_HOST: url,
    OLLAMA_MODELS: join(home, 'models'),
    OLLAMA_NO_CLOUD: '1',
    OLLAMA_MAX_LOADED_MODELS: '8',
    OLLAMA_DEBUG: onPrompt ? '2' : '0',
  };
  const server = spawn('ollama', ['serve'], { env, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(server, 'exit');
  let log = '';
  createInterface(server.stderr).on('line', (line) => {
    log = `${log}${line}\n`.slice(-4000);
    const prompt = /level=TRACE \S+ msg="completion request" prompt=(.*)/.exec(line)?.[1];
    if (prompt) onPrompt?.(prompt);
  });
  // On SIGTERM, Ollama ends its runners before it leaves.
  const end = () => server.kill();
  process.once('exit', end);
  const stop = async () => {
    process.off('exit', end);
    end();
    await exited;
    await rm(home, { recursive: true, force: true });
  };

  try {
    const deadline = Date.now() + 60_000;
    while (!(await answers(url))) {
      if (server.exitCode !== null || Date.now() > deadline) throw new Error(`ollama serve did not start:\n${log}`);
      await sleep(50);
    }
    for (const [i, [name, script]] of Object.entries(models).entries()) {
      const cwd = join(home, `source-${i}`);
      const { gguf, modelfile } = buildModel(script);
      await mkdir(cwd);
      await writeFile(join(cwd, 'model.gguf'), gguf);
      await writeFile(join(cwd, 'Modelfile'), modelfile);
      await promisify(execFile)('ollama', ['create', name], { cwd, env });
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, stop };
}

async function answers(url: string): Promise<boolean> {
  try {
    return (await fetch(url, { method: 'HEAD' })).ok;
  } catch {
    return false;
  }
}
