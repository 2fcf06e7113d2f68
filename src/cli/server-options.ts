import { InvalidArgumentError, Option } from 'commander';
import { stateDirectory } from '../admin/token.ts';
import { parseDuration } from '../text/duration.ts';

const MAX_TIMER = 2 ** 31 - 1;

/** A flag that its `TOLLCALL_*` variable also sets. */
export function flag(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`TOLLCALL_${option.name().toUpperCase().replaceAll('-', '_')}`);
}

/** The flags that say what a proxy stands on. `serve` and `doctor` share them. */
export function foundationOptions(): Option[] {
  return [
    flag('--policy <file>', 'the policy; with none, offered tools are checked against their own schemas'),
    flag('--upstream <url>', 'where Ollama listens')
      .argParser(parseUpstream)
      .default(new URL('http://127.0.0.1:11434'), 'http://127.0.0.1:11434'),
    flag('--host <address>', 'where agents connect').default('127.0.0.1'),
    flag('--port <port>', 'the port for agents').argParser(parsePort).default(11435),
    flag('--redis <url>', 'keep state in Redis, shared by any number of replicas'),
    flag('--data-dir <dir>', 'where the embedded store lives').default(stateDirectory(), '~/.local/state/tollcall'),
  ];
}

export function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65535)
    throw new InvalidArgumentError('A port is a number from 0 to 65535.');
  return Number(text);
}

export function parseTimeout(text: string): number {
  const milliseconds = parseDuration(text);
  if (!milliseconds || milliseconds > MAX_TIMER)
    throw new InvalidArgumentError('Write a duration such as 30s or 10m, of at most 24d.');
  return milliseconds;
}

export function parseList(text: string): string[] {
  return text.split(',').flatMap((item) => item.trim() || []);
}

/** Reads `host:port` as Ollama's own clients do: without a scheme, the default port is Ollama's. */
function parseUpstream(text: string): URL {
  const hasScheme = text.includes('://');
  const url = URL.parse(hasScheme ? text : `http://${text.replace(/^:/, '127.0.0.1:')}`);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new InvalidArgumentError('Write a URL such as http://127.0.0.1:11434.');
  if (!hasScheme && !/:\d+(\/|$)/.test(text)) url.port = '11434';
  return url;
}
