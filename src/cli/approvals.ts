import type { Command } from 'commander';
import { path } from '../admin/links.ts';
import type { ApprovalOutcome } from '../admin/shapes.ts';
import type { Approval } from '../approvals/approval.ts';
import { adminCommand, connect } from './admin-client.ts';
import { describeApproval, describeOutcome } from './approval-text.ts';
import { followApprovals, promptApprovals } from './approvals-watch.ts';
import { print, report } from './output.ts';

type Options = { tenant?: string; watch?: boolean; by: string; note?: string };

export function approvalsCommand(): Command {
  const approvals = adminCommand('approvals', 'list and decide the calls that wait').option(
    '--by <name>',
    'who decides, for the journal',
    process.env.USER || process.env.USERNAME || 'cli',
  );
  approvals
    .command('list', { isDefault: true })
    .description('show the calls that are waiting or held')
    .option('--tenant <name>', 'only this tenant')
    .option('-w, --watch', 'keep watching; in a terminal, ask [y/N] for each call')
    .action((_, command) => show(command));
  approvals.addHelpText('after', '\nTo be asked about each call as it comes: tollcall approvals --watch');

  const verbs = { approve: 'let a call go; a held one goes now', decline: 'refuse a call, or recall a held one' };
  for (const [verb, description] of Object.entries(verbs)) {
    approvals
      .command(`${verb} <id>`)
      .description(description)
      .option('--note <text>', 'journalled; the model reads the note of a no')
      .action(async (id: string, _, command) => {
        const [client, { by, note, json }] = connect<Options>(command);
        const outcome = await client.send<ApprovalOutcome>('POST', path`/api/approvals/${id}/${verb}`, {
          body: { by, note },
        });
        report({ json }, outcome, [describeOutcome(outcome)]);
      });
  }
  return approvals;
}

async function show(command: Command): Promise<void> {
  const [client, { tenant, watch, by, json }] = connect<Options>(command);
  const list = () => client.get<Approval[]>('/api/approvals', { tenant });
  // Also before watching, so that a wrong address or token fails at once.
  const waiting = await list();
  if (!watch) {
    const lines = waiting.flatMap((approval) => ['', ...describeApproval(approval)]).slice(1);
    return report({ json }, waiting, lines.length > 0 ? lines : ['No calls are waiting.']);
  }
  if (!json && process.stdin.isTTY && process.stdout.isTTY) return promptApprovals({ client, list, by });
  if (!json) print(['This is no terminal, so calls are listed and not asked about.'], process.stderr);
  return followApprovals({ client, list, by }, json);
}
