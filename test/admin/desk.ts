import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';
import { CLI, spawnProxy, TOKEN, tool, until } from '../support/proxy.ts';
import { scoped } from '../support/rig.ts';
import { startUpstream } from '../support/upstream.ts';

export const POLICY = `
limits: { reasks: 0 }
tools:
  getOrder: { risk: read }
  refundOrder:
    risk: irreversible
    rules:
      - allow: args.amount <= 50
      - ask: args.amount > 50
        reason: Large refunds need approval.
    spends: { usd: args.amount }
  editFile: { risk: irreversible, preview: { diff: { old: before, new: after } } }
  sendEmail:
    risk: irreversible
    rules: [{ hold: "true", for: 1m }]
budgets:
  daily: { unit: usd, per: tenant, limit: 1000 }
  visit: { unit: usd, per: session, limit: 900 }
`;

const TOOLS = [
  tool('getOrder', { id: 'string' }),
  tool('refundOrder', { amount: 'number' }),
  tool('editFile', { path: 'string', before: 'string', after: 'string' }),
  tool('sendEmail', { to: 'string' }),
  tool('deleteCustomer'),
];

/** Text that would steer a terminal or a page, if either let it. */
export const HOSTILE = '\x1b[2J\u009b\u202e<img src=x onerror=alert(1)>';

/** `tollcall serve` as a process, in front of a scripted model that makes whichever call the agent names. */
export async function desk({ policy = POLICY, ...options } = {}) {
  const upstream = await scoped(startUpstream(({ messages }) => ({ calls: [JSON.parse(messages[0].content)] })));
  const proxy = await scoped(spawnProxy({ upstream: upstream.url, policy, ...options }));
  function agent(name, args = {}, sending = {}) {
    const messages = [
      { role: 'system', content: JSON.stringify({ name, arguments: args }) },
      { role: 'user', content: `Please see to it: ${name}.` },
    ];
    const reply = proxy.chat({ tools: TOOLS, messages }, sending);
    // A call may still be waiting when the proxy stops.
    reply.catch(() => {});
    return reply;
  }
  const env = {
    XDG_STATE_HOME: proxy.directory,
    TOLLCALL_ADMIN_PORT: new URL(proxy.adminUrl).port,
    USER: 'ops',
    TOLLCALL_ADMIN_TOKEN: TOKEN,
    ...options.env,
  };
  return { upstream, proxy, agent, env, tollcall: (...args) => run(args, env) };
}

export async function run(args, env) {
  const command = start(process.execPath, [CLI, ...args], env);
  const [code] = await command.closed;
  return { code, stdout: command.stdout, stderr: command.stderr };
}

/** A process with only the variables given, which ends with the test. */
export function start(program, args, env) {
  const child = spawn(program, args, { env: { PATH: process.env.PATH, ...env } });
  let read = 0;
  const command = {
    stdout: '',
    stderr: '',
    closed: once(child, 'close'),
    type: (keys) => child.stdin.write(keys),
    /** Waits for the text to appear after whatever was last waited for. */
    async prints(text) {
      await until(() => command.stdout.includes(text, read)).catch(() => {
        throw new Error(`never printed ${text}:\n${command.stdout}${command.stderr}`);
      });
      read = command.stdout.indexOf(text, read) + text.length;
    },
  };
  child.stdout.setEncoding('utf8').on('data', (text) => (command.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (command.stderr += text));
  onTestFinished(() => void child.kill('SIGKILL'));
  return command;
}
