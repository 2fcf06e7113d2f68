import { setTimeout as sleep } from 'node:timers/promises';
import { objectsOf } from '../dialects/wire.ts';
import { tool, until } from '../support/proxy.ts';
import { chunk, startUpstream } from '../support/upstream.ts';
import { DIALECTS } from './dialects.ts';
import { seeded } from './random.ts';

export const SESSION_USD = 150;
export const ASK_ABOVE = 20;
export const DENY_ABOVE = 100;

/** `usd` and `calls` only count. `session-usd` and `stock` run out, so that replicas race for the last of them. */
export const policy = ({ stock = 1_000_000, limits = '{}' } = {}) => `
limits: ${limits}
approvals: { wait: 1s, expires: 2s }
tools:
  pay:
    risk: irreversible
    rules:
      - deny: args.amount > ${DENY_ABOVE}
      - allow: args.amount <= ${ASK_ABOVE}
    spends: { usd: args.amount }
  ship:
    risk: reversible
    rules:
      - deny: size(calls("ship")) > 1000
    spends: { parcels: args.amount }
budgets:
  usd: { unit: usd, per: tenant, limit: 1000000000 }
  calls: { unit: calls, per: tenant, limit: 1000000000 }
  stock: { unit: parcels, per: tenant, limit: ${stock} }
  session-usd: { unit: usd, per: session, limit: ${SESSION_USD} }
  run-calls: { unit: calls, per: run, limit: 100 }
  tokens: { unit: tokens, per: tenant, limit: 1000000000, window: 1h }
`;

const TOOLS = ['pay', 'ship'].map((name) => tool(name, { job: 'integer', amount: 'integer' }));

/** What the model proposes, attempt by attempt, as [tool, amount]. After the last it answers in words. */
const PLAYS = {
  words: () => [],
  pay: (n) => [[['pay', n]]],
  ship: (n) => [[['ship', n]]],
  parallel: (n) => [['pay', 'ship'].map((name) => [name, n])],
  denied: (n) => [[['pay', DENY_ABOVE + n]]],
  sibling: (n) => [[n, DENY_ABOVE + n].map((amount) => ['pay', amount])],
  corrected: (n) => [[['pay', 'plenty']], [['pay', n]]],
  asks: (n) => [[['pay', ASK_ABOVE + n]]],
};

/** An Ollama that plays the job in the user's message. A job's `mishap` strikes after its calls have been written. */
export async function startModel() {
  const model = await startUpstream(async ({ messages }, { response }) => {
    model.requests.length = model.seen.length = 0;
    const { job, play, amount, mishap } = JSON.parse(messages[0].content);
    const attempt = messages.filter(({ role }) => role === 'assistant').length;
    const calls = PLAYS[play](amount)[attempt]?.map(([name, amount]) => ({ name, arguments: { job, amount } }));
    await sleep(job % 20);
    if (mishap !== 'hangs' && mishap !== 'dies') return { content: `Working on job ${job}.`, calls };
    const begun = chunk({ content: 'Working', tool_calls: calls?.map((called) => ({ function: called })) });
    response.write(begun, () => mishap === 'dies' && response.destroy());
  });
  return model;
}

/**
 * Runs agents and an operator against `replicas`, which may be swapped meanwhile, until `stop`.
 * `jobs` holds what each agent asked for and what it received.
 */
export function startLoad({ replicas, seed, agents, pause, mishaps = true }) {
  const jobs = [];
  const inFlight = new Set();
  const approved = new Set();
  const random = seeded(seed);
  let running = true;

  async function agent() {
    for (; running; await sleep(pause)) {
      const job = {
        job: jobs.length,
        play: random.pick(Object.keys(PLAYS)),
        amount: 1 + random.below(ASK_ABOVE),
        mishap: mishaps && random.chance(0.12) ? random.pick(['hangs', 'dies', 'dies', 'leaves', 'leaves']) : undefined,
        leavesAfter: random.below(60),
        session: random.chance(0.7) ? `shared-${Math.floor(jobs.length / 60)}` : undefined,
        path: random.pick(Object.keys(DIALECTS)),
        stream: random.chance(0.5),
        replica: random.below(replicas.length),
        calls: [],
      };
      jobs.push(job);
      inFlight.add(job);
      await work(job, replicas[job.replica].url);
      inFlight.delete(job);
    }
  }

  /** Approves a third, declines a third and ignores the rest. */
  async function operator() {
    for (let round = 0; running; round++, await sleep(100)) {
      const { admin } = replicas[round % replicas.length];
      const { status, body } = await admin('/api/approvals').catch(() => ({}));
      for (const { id, arguments: args } of status === 200 ? body : []) {
        const answer = ['approve', 'decline'][args.job % 3];
        if (answer === 'approve') approved.add(args.job);
        if (answer) await admin(`/api/approvals/${id}/${answer}`, 'POST').catch(() => {});
      }
    }
  }

  const done = Promise.all([operator(), ...Array.from({ length: agents }, agent)]);
  return {
    jobs,
    approved,
    /** Notes that a fault has met the requests in flight: all of them, or those of one replica. */
    strike(replica) {
      for (const job of inFlight) if ((replica ?? job.replica) === job.replica) job.struck = true;
    },
    async stop() {
      running = false;
      await done;
    },
  };
}

/** Asks once and, if calls came, sends their results. */
async function work(job, url) {
  const { play, amount, mishap } = job;
  const messages = [{ role: 'user', content: JSON.stringify({ job: job.job, play, amount, mishap }) }];
  const first = await send(job, url, messages);
  job.status = first.status;
  job.text = first.status === 500 ? first.text : undefined;
  if (first.calls.length === 0) return;
  const padding = play === 'corrected' ? [{ role: 'assistant', content: 'Done.' }] : [];
  const second = await send(job, url, [...messages, ...DIALECTS[job.path].turn(first.calls), ...padding]);
  job.resultsStatus = second.status;
}

/** A call counts as received once its line has arrived, even if the connection then breaks. */
async function send(job, url, messages) {
  const { fields, callsIn } = DIALECTS[job.path];
  let text = '';
  let status;
  const signal = AbortSignal.timeout(job.mishap === 'leaves' ? job.leavesAfter : 30_000);
  try {
    const response = await fetch(url + job.path, {
      method: 'POST',
      headers: job.session ? { 'x-tollcall-session': job.session } : {},
      body: JSON.stringify({ model: 'm', stream: job.stream, ...fields(TOOLS, messages) }),
      signal,
    });
    status = response.status;
    for await (const part of response.body.pipeThrough(new TextDecoderStream())) text += part;
  } catch {
    text = text.slice(0, text.lastIndexOf('\n') + 1);
    if (signal.aborted) job[job.mishap === 'leaves' ? 'struck' : 'hung'] = true;
  }
  const calls = callsIn(objectsOf(text));
  job.calls.push(...calls.map(({ id, name, args }) => ({ id, tool: name, ...args })));
  return { status, text, calls };
}

/** One plain payment. Answers the calls that arrived. */
export async function payOnce(proxy, job = 0, options = {}) {
  const content = JSON.stringify({ job, play: 'pay', amount: 1 });
  const { message } = await proxy.chat({ tools: TOOLS, messages: [{ role: 'user', content }] }, options);
  return message.tool_calls ?? [];
}

/** Every `dispatched` record in the journal. */
export async function dispatched(proxy) {
  const records = [];
  for (let before = ''; ; before = `&before=${records.at(-1).id}`) {
    const body = await until(async () => {
      const page = await proxy.admin(`/api/decisions?event=dispatched&limit=1000${before}`);
      return page.status === 200 && page.body;
    });
    records.push(...body);
    if (body.length < 1000) return records;
  }
}
