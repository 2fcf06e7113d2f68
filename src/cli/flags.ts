import { InvalidArgumentError, Option } from 'commander';
import { stateDirectory } from '../admin/token.ts';
import { parseDuration } from '../text/duration.ts';

const MAX_TIMER = 2 ** 31 - 1;

/**
 * A flag that a `TOLLCALL_*` variable also sets. Scripts leave values empty by mistake, and an empty host means every
 * interface, so an empty variable counts as unset and an empty flag is refused.
 */
export function flag(flags: string, description: string, variable?: string): Option {
  const option = new Option(flags, description);
  const name = variable ?? `TOLLCALL_${option.name().toUpperCase().replaceAll('-', '_')}`;
  const value = process.env[name];
  // Commander takes any value of a switch's variable, even `false`, for on.
  if (value === undefined || (option.isBoolean() ? /^(1|true|yes|on)$/i.test(value) : value !== '')) option.env(name);
  return option.isBoolean() ? option : option.argParser(parseText);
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

function parseText(text: string): string {
  if (text === '') throw new InvalidArgumentError('It is empty.');
  return text;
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
  // Commander would repeat the argument of an InvalidArgumentError, and with it any password.
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('--upstream needs a URL such as http://127.0.0.1:11434');
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
  } catch {
    throw new Error('--upstream has a % in its user or password: write it as %25');
  }
  if (!hasScheme && !/:\d+(\/|$)/.test(text)) url.port = '11434';
  return url;
}
