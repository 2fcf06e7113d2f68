import { existsSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import type { Command } from 'commander';
import type { Decision, Status } from '../admin/shapes.ts';
import type { Definition } from '../authoring/definitions.ts';
import type { Draft, Evidence } from '../authoring/draft.ts';
import type { McpServer } from '../authoring/mcp.ts';
import { RISKS } from '../authoring/risk.ts';
import { VERSION } from '../server/version.ts';
import { type AdminClient, AdminError, adminCommand, connect } from './admin-client.ts';
import { parseTimeout } from './flags.ts';
import { print, printJson } from './output.ts';
import { withProgress } from './progress.ts';

interface Options {
  tools?: string[];
  mcp?: string | true;
  header?: string[];
  timeout?: number;
  tenant?: string;
  out?: string;
  force?: boolean;
}

const EXAMPLES = `
Examples:
  tollcall init --out policy.yaml                  from what the running proxy has seen
  tollcall init --tools tools.json
  tollcall init --mcp http://127.0.0.1:3000/mcp
  tollcall init --mcp -- node server.js --flag`;

export function initCommand(): Command {
  const collect = (value: string, earlier: string[] = []) => [...earlier, value];
  return adminCommand('init', 'draft a policy from traffic, a file of tools or an MCP server')
    .argument('[command...]', 'with --mcp: the command that starts the server, after --')
    .option('--tools <file>', 'from a JSON file of tools, or - for standard input; may be repeated', collect)
    .option('--mcp [server]', 'from an MCP server: its URL, or the command that starts it')
    .option('--header <header>', 'for an MCP URL, such as "Authorization: Bearer KEY"; may be repeated', collect)
    .option('--timeout <duration>', 'how long the MCP server may take (default: 1m)', parseTimeout)
    .option('--tenant <name>', "from traffic: only this tenant's calls")
    .option('-o, --out <file>', 'write the draft here, and not to standard output')
    .option('--force', 'let --out replace a file')
    .addHelpText('after', EXAMPLES)
    .action(init);
}

async function init(words: string[], _: unknown, command: Command): Promise<void> {
  const [client, options] = connect<Options>(command);
  const { out, force, json } = options;
  if (words.length > 0 && !options.mcp) throw new Error(`say what "${words[0]}" is: --tools FILE, or --mcp -- COMMAND`);
  if (out && !force && existsSync(out))
    throw new Error(`${out} exists. Pass --force to replace it, or choose another name`);
  const draft = await withProgress(async (show) => {
    const evidence =
      options.tools || options.mcp
        ? await fromDefinitions(options, words, show)
        : await fromTraffic(client, options, show);
    const { draftPolicy } = await import('../authoring/draft.ts');
    return draftPolicy(evidence, (done, total) => show(`Drafting: ${done} of ${total} tools`));
  });
  if (out) writeFileSync(out, draft.text, { flag: force ? 'w' : 'wx' });
  if (json) {
    const { text, calls, verified, warnings } = draft;
    const tools = draft.tools.map(({ name, risk, untrusted, grounded, parameters }) => {
      return { name, risk, untrusted, grounded, schema: parameters !== undefined };
    });
    const budgets = draft.budgets.map(({ name, budget }) => ({ name, ...budget }));
    return printJson({ file: out, policy: text, tools, budgets, calls, verified, warnings });
  }
  if (!out) process.stdout.write(draft.text);
  print(summary(draft, out), process.stderr);
}

async function fromDefinitions(options: Options, words: string[], show: (status: string) => void): Promise<Evidence> {
  const { tools: files = [], mcp, timeout = 60_000 } = options;
  const { readToolsFile } = await import('../authoring/definitions.ts');
  const lists = await Promise.all(files.map(readToolsFile));
  const sources = files.map((file) => (file === '-' ? 'standard input' : basename(file)));
  if (mcp) {
    show('Asking the MCP server for its tools');
    const { listMcpTools } = await import('../authoring/mcp.ts');
    lists.push(await listMcpTools(mcpServer(options, words), { version: VERSION, timeout }));
    // Its URL or command may hold a key.
    sources.push('an MCP server');
  }
  const definitions = lists.flat();
  const source = sources.join(' and ');
  if (definitions.length === 0) throw new Error(`there are no tools in ${source}`);
  return { source, definitions, calls: [], warnings: [] };
}

function mcpServer({ mcp, header = [] }: Options, words: string[]): McpServer {
  const given = typeof mcp === 'string' ? mcp : '';
  if (!/^https?:\/\//i.test(given)) {
    // One string is split at spaces, with quotes to keep words together.
    const parts = existsSync(given) ? [given] : (given.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []);
    const command = [...parts.map((part) => part.replace(/"([^"]*)"|'([^']*)'/g, '$1$2')), ...words];
    if (command.length === 0) throw new Error('name the MCP server: --mcp URL, or --mcp -- COMMAND');
    return { command };
  }
  const url = URL.parse(given);
  if (!url || url.username || url.password)
    throw new Error('--mcp needs a URL with no password. Pass a key with --header');
  const headers = new Headers();
  for (const line of header) {
    const [, name, value] = /^([\w-]+):([ -~]*)$/.exec(line) ?? [];
    if (!name) throw new Error('write --header as "Name: value"');
    headers.append(name, value ?? '');
  }
  return { url, headers };
}

async function fromTraffic(
  client: AdminClient,
  { tenant }: Options,
  show: (status: string) => void,
): Promise<Evidence> {
  const elsewhere = 'Or draft from --tools FILE or --mcp SERVER.';
  const { policy } = await client.get<Status>('/api/status').catch((error) => {
    throw error instanceof AdminError && error.status === undefined
      ? new Error(`${error.message}\n${elsewhere}`)
      : error;
  });
  const definitions: Definition[] = [];
  for await (const page of client.pages<Definition>('/api/tools')) definitions.push(...page);
  const calls: Decision[] = [];
  for await (const page of client.pages<Decision>('/api/decisions', { event: 'dispatched', tenant, limit: '1000' })) {
    show(`Reading the journal: ${calls.push(...page)} calls`);
  }
  if (definitions.length + calls.length === 0) {
    throw new Error(`the proxy has seen no tools yet. Point an agent at it, let it work, and try again.\n${elsewhere}`);
  }
  const warnings = [
    policy.tenants > 0 && 'The policy in force has tenants. Copy them into the draft, or their keys stop working.',
    policy.tools.length + policy.budgets.length > 0 &&
      'Nothing is carried over from the policy in force, and no `grounded` is proposed for the tools that it lists.',
    policy.models && 'The policy in force limits the models. Copy `models` into the draft.',
  ].filter((warning) => typeof warning === 'string');
  return { source: 'the traffic that the proxy has seen', definitions, calls, warnings };
}

function summary({ tools, budgets, calls, verified, warnings }: Draft, out: string | undefined): string[] {
  const risks = RISKS.flatMap((risk) => {
    const count = tools.filter((tool) => tool.risk === risk).length;
    return count > 0 ? `${count} ${risk}` : [];
  });
  const cut =
    calls > verified ? ` ${calls - verified} more could not be tried, since the journal masks or cuts them.` : '';
  return [
    ...warnings.map((warning) => `warning: ${warning}`),
    `Tools: ${risks.join(', ') || 'none'}. Budgets: ${budgets.length}.`,
    calls > 0
      ? `The draft loads, and denies none of the calls that it was tried on: ${verified}.${cut}`
      : 'The draft loads.',
    `Check its risks, then run: tollcall serve --policy ${out ?? 'FILE'}`,
  ];
}
