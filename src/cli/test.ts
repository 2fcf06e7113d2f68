import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import type { Mismatch } from '../authoring/scenarios.ts';
import type { Policy } from '../policy/policy.ts';
import { report } from './output.ts';

interface Result {
  file: string;
  line: number;
  name: string;
  passed: boolean;
  mismatches: Mismatch[];
}

export function testCommand(): Command {
  return new Command('test')
    .description('check a policy against scenarios, with no model')
    .argument('<scenarios...>', 'YAML files of scenarios, or folders of them')
    .option('--policy <file>', 'the policy to test, in place of the one that each file names')
    .option('--json', 'print JSON')
    .action(async (paths: string[], options: { policy?: string; json?: boolean }) => {
      const results = await runFiles(paths.flatMap(filesIn), options.policy);
      const failed = results.filter(({ passed }) => !passed).length;
      const passed = results.length - failed;
      report(options, { passed, failed, scenarios: results }, [
        ...results.flatMap(describe),
        '',
        `${passed} passed, ${failed} failed`,
      ]);
      if (failed > 0) process.exitCode = 1;
    });
}

function filesIn(path: string): string[] {
  const entry = statSync(path, { throwIfNoEntry: false });
  if (!entry) throw new Error(`${path}: there is no such file or folder`);
  if (!entry.isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => /\.ya?ml$/.test(name));
  if (names.length === 0) throw new Error(`${path}: this folder has no .yaml files`);
  return names.sort().map((name) => join(path, name));
}

async function runFiles(files: string[], chosenPolicy: string | undefined): Promise<Result[]> {
  const { readScenarioFile } = await import('../authoring/scenario-file.ts');
  const { runScenario } = await import('../authoring/scenarios.ts');
  const { loadPolicy } = await import('../policy/load.ts');
  const policies = new Map<string, Policy>();
  return files.flatMap((file) => {
    const { policy: named, scenarios } = readScenarioFile(file);
    const path = chosenPolicy ?? named ?? process.env.TOLLCALL_POLICY;
    if (!path) throw new Error(`${file}: no policy to test. Add "policy: FILE" to it, or pass --policy.`);
    const policy = policies.get(path) ?? loadPolicy(path);
    policies.set(path, policy);
    return scenarios.map((scenario) => {
      const { line, name, tenant } = scenario;
      if (tenant !== undefined && policy.tenants.size > 0 && !policy.tenants.has(tenant)) {
        throw new Error(`${file}:${line}: ${path} has no tenant "${tenant}"`);
      }
      const mismatches = runScenario(policy, scenario);
      return { file, line, name, passed: mismatches.length === 0, mismatches };
    });
  });
}

function describe({ file, line, name, passed, mismatches }: Result): string[] {
  if (passed) return [`ok    ${name}`];
  return [
    `FAIL  ${name} (${file}:${line})`,
    ...mismatches.flatMap(({ subject, expected, actual }) => [
      `      ${subject}`,
      `        expected ${spell(expected)}`,
      `        got      ${spell(actual)}`,
    ]),
  ];
}

function spell({ verdict, ...details }: Mismatch['actual']): string {
  const known = Object.entries(details).filter(([, value]) => value && JSON.stringify(value) !== '{}');
  return [verdict, ...known.map(([key, value]) => `${key}: ${JSON.stringify(value)}`)].join(', ');
}
