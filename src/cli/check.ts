import { Command } from 'commander';
import type { Policy } from '../policy/policy.ts';
import { PolicyError } from '../policy/problems.ts';
import { plural } from '../text/plural.ts';
import { visible } from '../text/visible.ts';
import { flag } from './flags.ts';
import { inertJson } from './output.ts';

export function checkCommand(): Command {
  return new Command('check')
    .description('load a policy and report every problem in it')
    .argument('[file]', 'the policy file')
    .addOption(flag('--policy <file>', 'the policy file'))
    .option('--json', 'print JSON')
    .action(async (argument: string | undefined, options: { policy?: string; json?: boolean }) => {
      const file = argument ?? options.policy;
      if (!file) throw new Error('name the policy to check: tollcall check FILE, or set TOLLCALL_POLICY.');
      const { loadPolicy } = await import('../policy/load.ts');
      try {
        report(file, loadPolicy(file), options.json);
      } catch (error) {
        if (!options.json || !(error instanceof PolicyError)) throw error;
        console.log(inertJson({ ok: false, file, problems: error.problems }));
        process.exitCode = 1;
      }
    });
}

function report(file: string, { mode, unlisted, tools, budgets, tenants, warnings }: Policy, json = false): void {
  const rules = tools.reduce((total, tool) => total + tool.rules.length, 0);
  const counts = { tools: tools.length, rules, budgets: budgets.length, tenants: tenants.size };
  if (json) {
    console.log(inertJson({ ok: true, file, mode, unlisted, ...counts, warnings }));
    return;
  }
  for (const warning of warnings) console.error(`warning: ${warning}`);
  const parts = Object.entries(counts).map(([noun, count]) => plural(count, noun.slice(0, -1)));
  console.log(`${visible(file)} is valid: ${parts.join(', ')}. Mode: ${mode}. Unlisted tools: ${unlisted}.`);
}
