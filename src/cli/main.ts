#!/usr/bin/env node
import { Command } from 'commander';
import { VERSION } from '../server/version.ts';
import { print, printJson } from './output.ts';

/** Only the command that runs is loaded. `--help` loads them all, so each imports what is heavy only when it runs. */
const COMMANDS: Record<string, () => Promise<Command>> = {
  serve: async () => (await import('./serve.ts')).serveCommand(),
  init: async () => (await import('./init.ts')).initCommand(),
  check: async () => (await import('./check.ts')).checkCommand(),
  test: async () => (await import('./test.ts')).testCommand(),
  replay: async () => (await import('./replay.ts')).replayCommand(),
  doctor: async () => (await import('./doctor.ts')).doctorCommand(),
  schema: async () => (await import('./schema.ts')).schemaCommand(),
  console: async () => (await import('./console.ts')).consoleCommand(),
  approvals: async () => (await import('./approvals.ts')).approvalsCommand(),
  budget: async () => (await import('./budget.ts')).budgetCommand(),
  pause: async () => (await import('./pause.ts')).pauseCommand(),
  resume: async () => (await import('./pause.ts')).resumeCommand(),
  log: async () => (await import('./log.ts')).logCommand(),
  keys: async () => (await import('./keys.ts')).keysCommand(),
};

const program = new Command('tollcall').description('A gate for tool calls, in front of Ollama.').version(VERSION);
const chosen = Object.entries(COMMANDS).filter(([name]) => name === process.argv[2]);
for (const [, load] of chosen.length > 0 ? chosen : Object.entries(COMMANDS)) program.addCommand(await load());

// A reader that has had enough, such as `head`, is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
try {
  await program.parseAsync();
} catch (error) {
  const { message } = error as Error;
  if (process.argv.includes('--json')) printJson({ error: message }, 0);
  print(`tollcall: ${message}`.split('\n'), process.stderr);
  process.exitCode = 1;
}
