import { setTimeout as sleep } from 'node:timers/promises';
import { path } from '../admin/links.ts';
import type { ApprovalOutcome } from '../admin/shapes.ts';
import type { Answer, Approval } from '../approvals/approval.ts';
import { clip, visible } from '../text/visible.ts';
import { type AdminClient, AdminError, patiently } from './admin-client.ts';
import { describeApproval, describeOutcome } from './approval-text.ts';
import { Keyboard } from './keyboard.ts';
import { print, printJson } from './output.ts';

const POLL = 400;
/** How long the keyboard must rest before the next call is shown: longer if the last one vanished from the prompt. */
const REST = { answered: 500, withdrawn: 2000 };

interface Watch {
  client: AdminClient;
  list(): Promise<Approval[]>;
  by: string;
}

/** Prints each call once, as it starts to wait. */
export async function followApprovals({ list }: Watch, json: boolean | undefined): Promise<never> {
  for (let seen = new Set<string>(); ; await sleep(POLL)) {
    const waiting = await patiently(list);
    for (const approval of waiting.filter(({ id }) => !seen.has(id))) {
      if (json) printJson(approval, 0);
      else print([...describeApproval(approval), '']);
    }
    seen = new Set(waiting.map(({ id }) => id));
  }
}

/** Asks about each waiting call in turn. */
export async function promptApprovals(watch: Watch): Promise<never> {
  const keyboard = new Keyboard();
  const skipped = new Set<string>();
  print(['Watching for calls. Answer y, n (a note may follow either) or s to skip. Ctrl-C leaves.']);
  try {
    for (let rest = REST.answered; ; ) {
      await keyboard.quiet(rest);
      rest = REST.answered;
      const rested = Date.now();
      const approval = (await patiently(watch.list)).find(({ id }) => !skipped.has(id));
      if (!approval || keyboard.pressedSince(rested)) continue;
      print(['', ...describeApproval(approval)]);
      const settled = new AbortController();
      void awaitSettled(watch.client, approval, settled);
      const answer = await question(keyboard, approval, settled.signal);
      if (answer === undefined) {
        print([`${settled.signal.reason}`]);
        rest = REST.withdrawn;
      }
      settled.abort();
      if (answer === 'skip') skipped.add(approval.id);
      else if (answer) print([await send(watch, approval, answer)]);
    }
  } finally {
    keyboard.close();
  }
}

type Reply = Omit<Answer, 'by'>;

async function question(keyboard: Keyboard, approval: Approval, settled: AbortSignal) {
  const tool = visible(clip(approval.tool, 60));
  const prompt = approval.verdict === 'hold' ? `Send ${tool} now? No recalls it. [y/N] ` : `Approve ${tool}? [y/N] `;
  for (;;) {
    const line = await keyboard.ask(prompt, settled);
    if (line === undefined) return undefined;
    if (/^(s|skip)$/i.test(line)) return 'skip';
    const match = /^(?:(y|yes)|n|no|$)(?:[ ,:]+(.+))?$/i.exec(line);
    if (match) return { approve: match[1] !== undefined, note: match[2] } satisfies Reply;
    print(['Answer y, n or s.']);
  }
}

async function send({ client, by }: Watch, { id }: Approval, { approve, note }: Reply): Promise<string> {
  try {
    const target = path`/api/approvals/${id}/${approve ? 'approve' : 'decline'}`;
    return describeOutcome(await client.send<ApprovalOutcome>('POST', target, { body: { by, note } }));
  } catch (error) {
    if (error instanceof AdminError) return `Your answer was not confirmed: ${error.message}`;
    throw error;
  }
}

/** Aborts, with what happened as the reason, once the call no longer waits. */
async function awaitSettled(client: AdminClient, { id }: Approval, settled: AbortController): Promise<void> {
  while (!settled.signal.aborted) {
    await sleep(POLL);
    try {
      const outcome = await client.get<ApprovalOutcome>(path`/api/approvals/${id}`);
      if (outcome.state !== 'waiting') settled.abort(`Decided elsewhere. ${describeOutcome(outcome)}`);
    } catch (error) {
      if (error instanceof AdminError && error.status === 404) settled.abort('This call no longer waits.');
    }
  }
}
