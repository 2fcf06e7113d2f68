import type { Command } from 'commander';
import type { Change, Replay, Skip } from '../authoring/replay.ts';
import type { Judgement } from '../recordings/recording.ts';
import { groupBy } from '../text/group-by.ts';
import { plural } from '../text/plural.ts';
import { clip } from '../text/visible.ts';
import { adminCommand, connect } from './admin-client.ts';
import { report } from './output.ts';
import { withProgress } from './progress.ts';

interface Options {
  policy: string;
  tenant?: string;
  all?: boolean;
  exitCode?: boolean;
}

const EXAMPLES = 3;
const NOT_REPLAYED = 'Budgets, pauses and approvals are not replayed, nor what the model would have done next.';
const SKIPS: Record<Skip, string> = {
  masked: 'masking their secrets changed their verdict',
  too_large: 'they were too large to record',
  no_effect: 'the new policy previews them, and no effect was recorded',
};

export function replayCommand(): Command {
  return adminCommand('replay', 'show which recorded verdicts another policy would change')
    .requiredOption('--policy <file>', 'the policy to try')
    .option('--tenant <name>', "only this tenant's calls")
    .option('--all', `list every change, and not ${EXAMPLES} of each kind`)
    .option('--exit-code', 'exit with 2 if a verdict would change')
    .action(async (_, command) => {
      const [client, options] = connect<Options>(command);
      const { loadPolicy } = await import('../policy/load.ts');
      const { unpack } = await import('../recordings/recording.ts');
      const replay = new (await import('../authoring/replay.ts')).Replay(loadPolicy(options.policy));
      let recordings = 0;
      await withProgress(async (show) => {
        for await (const page of client.pages<{ packed: string }>('/api/recordings')) {
          for (const recording of page.map(({ packed }) => unpack(packed))) {
            if (options.tenant !== undefined && recording.tenant !== options.tenant) continue;
            replay.add(recording);
            show(`Replaying: ${++recordings} replies`);
          }
        }
      });
      if (recordings === 0) {
        throw new Error(
          `nothing has been recorded${options.tenant ? ` for ${options.tenant}` : ''}. Start the proxy with ` +
            '"tollcall serve --record" (or TOLLCALL_RECORD=1), let an agent make some calls, and try again.',
        );
      }
      const { replayed, skipped } = replay;
      const changes = replay.changes.sort((a, b) => a.time.localeCompare(b.time));
      const result = { recordings, replayed, changed: changes.length, skipped, budgetsReplayed: false, changes };
      report(options, result, describe(replay, options.all ? Number.POSITIVE_INFINITY : EXAMPLES));
      if (replayed === 0) process.exitCode = 1;
      else if (options.exitCode && changes.length > 0) process.exitCode = 2;
    });
}

function describe({ changes, replayed, skipped }: Replay, examples: number): string[] {
  const spell = ({ verdict, reason, rule }: Judgement) => `${verdict} (${rule ?? reason})`;
  const kinds = groupBy(changes, ({ tool, before, after }) => `${tool}: ${spell(before)} -> ${spell(after)}`);
  return [
    ...[...kinds]
      .sort(([, a], [, b]) => b.length - a.length)
      .flatMap(([kind, group]) => [
        `${kind}, ${plural(group.length, 'call')}`,
        ...group.slice(0, examples).flatMap(example),
        ...(group.length > examples ? [`  and ${group.length - examples} more; --all lists them`] : []),
        '',
      ]),
    `${changes.length} of ${plural(replayed, 'recorded verdict')} would change.`,
    ...Object.entries(skipped).map(([why, count]) => `Left out: ${count}, because ${SKIPS[why as Skip]}.`),
    NOT_REPLAYED,
  ];
}

function example({ time, tenant, arguments: args, after, abridged }: Change): string[] {
  const line = `  ${time.slice(0, 19)}Z  ${tenant}  ${clip(JSON.stringify(args), 160)}${abridged ? '  (abridged recording)' : ''}`;
  return after.verdict === 'deny' ? [line, `    ${clip(after.message, 160)}`] : [line];
}
