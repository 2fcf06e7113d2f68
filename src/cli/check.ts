import { Command, Option } from 'commander';
import type { Policy } from '../policy/policy.ts';
import { PolicyError } from '../policy/problems.ts';
import { visible } from '../text/visible.ts';

export function checkCommand(): Command {
  return new Command('check')
    .description('Load a policy and report every problem in it')
    .argument('[file]', 'the policy file')
    .addOption(new Option('--policy <file>', 'the policy file').env('TOLLCALL_POLICY'))
    .option('--json', 'print the result as JSON')
    .action(async (argument: string | undefined, options: { policy?: string; json?: boolean }) => {
      const file = argument ?? options.policy;
      if (!file) throw new Error('Name the policy to check: tollcall check FILE, or set TOLLCALL_POLICY.');
      const { loadPolicy } = await import('../policy/load.ts');
      try {
        report(file, loadPolicy(file), options.json);
      } catch (error) {
        if (!options.json || !(error instanceof PolicyError)) throw error;
        console.log(JSON.stringify({ ok: false, file, problems: error.problems }, null, 2));
        process.exitCode = 1;
      }
    });
}

function report(file: string, { mode, unlisted, tools, budgets, tenants, warnings }: Policy, json = false): void {
  const rules = tools.reduce((total, tool) => total + tool.rules.length, 0);
  const counts = { tools: tools.length, rules, budgets: budgets.length, tenants: tenants.size };
  if (json) {
    console.log(JSON.stringify({ ok: true, file, mode, unlisted, ...counts, warnings }, null, 2));
    return;
  }
  for (const warning of warnings) console.error(`warning: ${warning}`);
  const parts = Object.entries(counts).map(([noun, count]) => `${count} ${count === 1 ? noun.slice(0, -1) : noun}`);
  console.log(`${visible(file)} is valid: ${parts.join(', ')}. Mode: ${mode}. Unlisted tools: ${unlisted}.`);
}
