import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { objectsOf } from '../dialects/wire.ts';
import { type RealOllama, startOllama } from '../support/ollama.ts';
import { needs } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { chunk, startUpstream } from '../support/upstream.ts';
import { installed, LANGUAGES, type Result, runAgents } from './agents.ts';
import { SCENES, SUPPORT } from './scenes.ts';

/** How long the operator takes: the proxy sends two keep-alives in this time. */
const PONDERING = 11_000;

const POLICY = `
tools:
  refund:
    risk: irreversible
    rules:
      - ask: args.amount > 80
      - allow: args.amount <= 80
    spends: { usd: args.amount }
budgets:
  run-refunds: { unit: usd, per: run, limit: 100 }
`;

// Each conversation has a tenant, so the admin API tells what the proxy did for it.
const languages = LANGUAGES.map((language) => ({
  ...language,
  jobs: language.clients
    .flatMap((client) => [false, true].flatMap((stream) => SCENES.map((scene) => ({ client, stream, ...scene }))))
    .map((job, i) => ({ ...job, tenant: `${language.folder}-${i}` })),
}));
const tenants = ['plain', ...languages.flatMap(({ jobs }) => jobs.map((job) => job.tenant))];
const keyOf = (tenant: string) => `interop-test-key-${tenant}`;

describe.skipIf(!needs('ollama'))('unmodified clients, with real Ollama behind the proxy', () => {
  let ollama: RealOllama;
  let proxy: Awaited<ReturnType<typeof startProxy>>;
  let failing: Awaited<ReturnType<typeof startUpstream>>;
  let beforeFailing: typeof proxy;
  let operator: Promise<void>;
  let working = true;
  const approved: string[] = [];
  const urlOf = (tenant: string) => `${proxy.url}/t/${keyOf(tenant)}`;

  async function approveSlowly() {
    const due = new Map<string, number>();
    while (working) {
      for (const { id, tenant } of (await proxy.admin('/api/approvals')).body) {
        if (!due.has(id)) due.set(id, Date.now() + PONDERING);
        if (Date.now() < (due.get(id) as number)) continue;
        approved.push(tenant);
        await proxy.admin(`/api/approvals/${id}/approve`, 'POST');
      }
      await sleep(200);
    }
  }

  beforeAll(async () => {
    ollama = await startOllama({ support: SUPPORT });
    const keys = Object.fromEntries(tenants.map((tenant) => [tenant, { key: keyOf(tenant) }]));
    proxy = await startProxy({ upstream: ollama.url, policy: `${POLICY}tenants: ${JSON.stringify(keys)}\n` });
    operator = approveSlowly();
    failing = await startUpstream((_body, { response }) => {
      response.end(`${chunk({ content: 'One moment' })}{"error":"the runner crashed"}\n`);
    });
    beforeFailing = await startProxy({ upstream: failing.url });
  });
  afterAll(async () => {
    working = false;
    try {
      await operator;
    } finally {
      await proxy?.stop();
      await ollama?.stop();
      await beforeFailing?.stop();
      await failing?.stop();
    }
  });

  for (const language of languages) {
    describe.skipIf(!installed(language)).concurrent(language.folder, () => {
      let results: Result[];
      beforeAll(async () => {
        const jobs = language.jobs.map(({ client, stream, prompt, tenant }) => {
          return { client, stream, prompt, model: 'support', url: urlOf(tenant) };
        });
        const doomed = { stream: true, prompt: 'Hello', model: 'm', url: beforeFailing.url };
        results = await runAgents(language, [...jobs, ...language.clients.map((client) => ({ ...doomed, client }))]);
      });

      for (const [i, { client, stream, scene, expected, tenant }] of language.jobs.entries()) {
        it(`${client} meets ${scene}, ${stream ? 'streamed' : 'unstreamed'}`, ({ expect }) => {
          expect(results[i]).toEqual(expected);
          expect(approved.filter((name) => name === tenant)).toHaveLength(scene.includes('wait') ? 1 : 0);
        });
      }

      for (const [i, client] of language.clients.entries()) {
        // This provider drops an error line, from Ollama too.
        if (client === 'Vercel AI SDK (Ollama)') continue;
        it(`${client} raises an error that comes in mid-stream`, ({ expect }) => {
          expect(results[language.jobs.length + i]).toEqual({ ran: [], error: expect.stringContaining('crashed') });
        });
      }
    });
  }

  it.concurrent('sends keep-alives in such a wait, streamed or not', async ({ expect }) => {
    const ask = async (stream: boolean) => {
      const parameters = { type: 'object' };
      const tools = [{ type: 'function', function: { name: 'refund', parameters } }];
      const body = JSON.stringify({ model: 'support', messages: [{ role: 'user', content: 'large' }], tools, stream });
      return (await fetch(`${urlOf('plain')}/api/chat`, { method: 'POST', body })).text();
    };
    const [whole, streamed] = await Promise.all([ask(false), ask(true)]);
    expect(whole).toMatch(/^ +\{.*"tool_calls"/);
    expect(objectsOf(streamed)[0]).toEqual(
      expect.objectContaining({ message: { role: 'assistant', content: '' }, done: false }),
    );
  });

  it.each([
    [['list'], /support:latest/],
    [['show', 'support'], /architecture\s+llama/],
    [['run', 'support', 'Hello'], /No rule matched\./],
  ])('the ollama CLI: %j', async (args, output) => {
    const env = { PATH: process.env.PATH, HOME: proxy.directory, OLLAMA_HOST: urlOf('plain'), OLLAMA_NO_CLOUD: '1' };
    const running = promisify(execFile)('ollama', args, { env, timeout: 30_000 });
    running.child.stdin?.end();
    expect((await running).stdout).toMatch(output);
  });
});
