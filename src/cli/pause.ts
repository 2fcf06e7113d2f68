import type { Command } from 'commander';
import type { Resumed } from '../admin/shapes.ts';
import { describePause } from '../admin/wording.ts';
import { covers, type Pause } from '../controls/pause.ts';
import { adminCommand, connect } from './admin-client.ts';
import { print, report } from './output.ts';

export function pauseCommand(): Command {
  return scoped('pause', 'refuse tool calls until "tollcall resume", on every replica at once')
    .option('--list', 'only show what is paused')
    .action(async (_, command) => {
      const [client, { tenant, tool, list, json }] = connect<Pause & { list?: boolean }>(command);
      const pauses = await (list
        ? client.get<Pause[]>('/api/pauses')
        : client.send<Pause[]>('POST', '/api/pauses', { body: { tenant, tool } }));
      report({ json }, { pauses }, inForce('Paused', pauses));
    });
}

export function resumeCommand(): Command {
  return scoped('resume', 'lift the pauses of a tenant or a tool; with neither, all pauses').action(
    async (_, command) => {
      const [client, { tenant, tool, json }] = connect<Pause>(command);
      const resumed = await client.send<Resumed>('DELETE', '/api/pauses', { query: { tenant, tool } });
      const { lifted, pauses } = resumed;
      report({ json }, resumed, [
        ...lifted.map((pause) => `Resumed: ${describePause(pause)}.`),
        ...inForce('Still paused', pauses),
      ]);
      // What was asked for has not happened while a wider pause covers all of it.
      if (!pauses.some((pause) => covers(pause, { tenant, tool }))) return;
      print(['tollcall: a wider pause still covers this; resume that one'], process.stderr);
      process.exitCode = 1;
    },
  );
}

function scoped(name: string, description: string): Command {
  return adminCommand(name, description)
    .option('--tenant <name>', 'only this tenant')
    .option('--tool <name>', 'only this tool; a glob will do');
}

function inForce(label: string, pauses: Pause[]): string[] {
  return pauses.length > 0 ? pauses.map((pause) => `${label}: ${describePause(pause)}.`) : ['Nothing is paused.'];
}
