import { Command } from 'commander';
import type { Finding } from '../doctor/finding.ts';
import type { ServerOptions } from '../server/server.ts';
import { foundationOptions } from './flags.ts';
import { report } from './output.ts';
import { withProgress } from './progress.ts';

type Options = ServerOptions & { json?: boolean; strict?: boolean };

const MARKS = { ok: 'ok  ', warning: 'warn', failed: 'FAIL' };

export function doctorCommand(): Command {
  const command = new Command('doctor').description('check what the proxy stands on: Ollama, the store and the policy');
  for (const option of foundationOptions()) command.addOption(option);
  return command
    .option('--strict', 'exit with 1 on a warning too')
    .option('--json', 'print JSON')
    .action(async (options: Options) => {
      const checks = await withProgress((show) => examine(options, show));
      const count = (status: Finding['status']) => checks.filter((check) => check.status === status).length;
      const [failed, warnings] = [count('failed'), count('warning')];
      const ok = failed + (options.strict ? warnings : 0) === 0;
      report(options, { ok, failed, warnings, checks }, [
        ...checks.flatMap(describe),
        '',
        `Failed: ${failed}. Warnings: ${warnings}.`,
      ]);
      if (!ok) process.exitCode = 1;
    });
}

async function examine(options: Options, show: (status: string) => void): Promise<Finding[]> {
  const { checkPolicy } = await import('../doctor/policy.ts');
  const { checkProxy, checkUpstream } = await import('../doctor/addresses.ts');
  const { checkOllama } = await import('../doctor/ollama.ts');
  const { checkStore } = await import('../doctor/store.ts');
  show('Checking');
  const { policy, findings } = checkPolicy(options.policy);
  const [upstream, store, proxy] = await Promise.all([
    checkUpstream(options),
    checkStore(options),
    checkProxy(options),
  ]);
  // Ollama is not at that address, and to say that it does not answer would mislead.
  const ollama = upstream.status === 'failed' ? [] : await checkOllama(options.upstream, policy);
  return [upstream, ...ollama, ...store, ...findings, proxy];
}

function describe({ check, status, detail, fix }: Finding): string[] {
  const lines = [...detail.split('\n'), ...(fix ? [`Fix: ${fix}`] : [])];
  return lines.map((line, i) => (i === 0 ? `${MARKS[status]}  ${check}` : '').padEnd(16) + line);
}
