import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { isOwnAddress, listenerUrl } from '../admin/address.ts';
import { parseLinks } from '../admin/links.ts';
import { findToken, parseToken } from '../admin/token.ts';
import { visible } from '../text/visible.ts';
import { flag } from './flags.ts';
import { print } from './output.ts';

const TIMEOUT = 20_000;

export interface AdminOptions {
  adminUrl?: string;
  adminHost: string;
  adminPort: string;
  token?: string;
  dataDir?: string;
  json?: boolean;
}

/** `status` is absent if nothing answered. */
export class AdminError extends Error {
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(visible(message));
    this.status = status;
  }

  /** Whether trying again later may help. */
  get passing(): boolean {
    return this.status === undefined || this.status >= 500;
  }
}

/** A command that talks to a running proxy. Its subcommands share these options. */
export function adminCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .configureHelp({ showGlobalOptions: true })
    .option('--json', 'print JSON')
    .optionsGroup('Reaching the proxy:')
    .addOption(flag('--admin-url <url>', 'the admin port as a URL'))
    .addOption(flag('--admin-host <host>', 'or its host').default('127.0.0.1'))
    .addOption(flag('--admin-port <port>', 'and port').default('11436'))
    .addOption(flag('--token <token>', 'the admin token; on its own machine it is found', 'TOLLCALL_ADMIN_TOKEN'))
    .addOption(flag('--data-dir <dir>', "the proxy's data directory, which holds the token"))
    .optionsGroup('Options:')
    .hook('preSubcommand', ({ args: [word], commands }, chosen) => {
      // The default subcommand would take a misspelt one for its argument.
      if (word === undefined || word.startsWith('-') || word === chosen.name()) return;
      throw new Error(
        `"${name}" has no command "${word}". Use one of: ${commands.map((one) => one.name()).join(', ')}`,
      );
    });
}

/** The client for an `adminCommand` or one of its subcommands, and all of its options. */
export function connect<Options = object>(command: Command): [AdminClient, Options & AdminOptions] {
  const options = command.optsWithGlobals<Options & AdminOptions>();
  const typed = (name: string) => command.getOptionValueSourceWithGlobals(name) === 'cli';
  // A flag beats a variable.
  const byParts = !typed('adminUrl') && (typed('adminHost') || typed('adminPort'));
  return [new AdminClient(byParts ? { ...options, adminUrl: undefined } : options), options];
}

type Query = Record<string, string | undefined>;

export class AdminClient {
  /** Ends in a slash. */
  readonly url: URL;
  readonly token: string | undefined;

  constructor(options: AdminOptions) {
    this.url = adminUrl(options);
    // A token that was saved for a port of this machine is never sent to another machine.
    const { hostname, port } = this.url;
    const isHere =
      ['localhost', '127.0.0.1', '0.0.0.0'].includes(hostname) || isOwnAddress(hostname.replace(/^\[|\]$/g, ''));
    const adminPort = isHere ? Number(port || 80) : undefined;
    this.token = parseToken(options.token) ?? findToken({ dataDir: options.dataDir, adminPort });
  }

  async get<T>(target: string, query?: Query): Promise<T> {
    return this.send('GET', target, { query });
  }

  async send<T>(method: string, target: string, parts: { query?: Query; body?: object } = {}): Promise<T> {
    return (await this.#request<T>(method, target, parts)).value;
  }

  /** One page of a list, and the targets in its Link header. */
  async page<T>(target: string, query?: Query): Promise<{ items: T[]; next?: string; prev?: string }> {
    const { value, links } = await this.#request<T[]>('GET', target, { query });
    return { items: value, ...links };
  }

  /** Every page of a list. */
  async *pages<T>(target: string, query?: Query): AsyncGenerator<T[]> {
    for (let page = await this.page<T>(target, query); ; page = await this.page<T>(page.next)) {
      yield page.items;
      if (!page.next) return;
    }
  }

  async #request<T>(method: string, target: string, { query = {}, body }: { query?: Query; body?: object }) {
    const url = new URL(`.${target}`, this.url);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, value);
    const { response, text } = await this.#exchange(method, url, body).catch((error) => {
      throw this.#unreachable(error);
    });
    const { statusCode: status = 0, headers } = response;
    // The agents' port and Ollama answer JSON too, but never with this header.
    if (!headers['content-security-policy'] || !headers['content-type']?.startsWith('application/json')) {
      const message = `${this.url.origin} is not tollcall's admin port (11436 by default): it answered ${status}`;
      throw new AdminError(message, status);
    }
    const value: unknown = JSON.parse(text);
    if (status < 300) return { value: value as T, links: parseLinks(`${headers.link ?? ''}`) };
    throw this.#refusal(status, (value as { error: string }).error);
  }

  /** Loading `fetch` would take longer than all the rest of a command, and from Node 22 `import 'node:http'` loads it. */
  async #exchange(method: string, url: URL, body: object | undefined) {
    const { request } = process.getBuiltinModule(url.protocol === 'https:' ? 'node:https' : 'node:http');
    const headers = {
      'content-type': 'application/json',
      ...(this.token && { authorization: `Bearer ${this.token}` }),
    };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, { method, headers, agent: false, signal: AbortSignal.timeout(TIMEOUT) }, resolve)
        .on('error', reject)
        .end(body && JSON.stringify(body));
    });
    let text = '';
    for await (const part of response.setEncoding('utf8')) text += part;
    return { response, text };
  }

  #unreachable(error: Error): AdminError {
    const cause = (error.cause ?? error) as NodeJS.ErrnoException;
    if (cause.code !== 'ECONNREFUSED') return new AdminError(`no answer from ${this.url.origin}: ${cause.message}`);
    return new AdminError(
      `tollcall is not running at ${this.url.origin}. Start it with "tollcall serve", or name its admin port with --admin-url.`,
    );
  }

  #refusal(status: number, error: string): AdminError {
    if (status !== 401) return new AdminError(error, status);
    const { origin } = this.url;
    const problem = this.token ? `${origin} refused the admin token` : `no admin token was found for ${origin}`;
    return new AdminError(`${problem}. Set TOLLCALL_ADMIN_TOKEN, or pass --token or the proxy's --data-dir.`, status);
  }
}

/** Tries `read` until it succeeds, so that a watcher outlasts a restart of the proxy. */
export async function patiently<T>(read: () => Promise<T>): Promise<T> {
  for (let failed = false; ; failed = true) {
    try {
      const value = await read();
      if (failed) print(['Connected again.'], process.stderr);
      return value;
    } catch (error) {
      if (!(error instanceof AdminError && error.passing)) throw error;
      if (!failed) print([error.message, 'Trying again until it answers.'], process.stderr);
      await sleep(1000);
    }
  }
}

function adminUrl({ adminUrl, adminHost, adminPort }: AdminOptions): URL {
  const url = adminUrl ? URL.parse(adminUrl) : listenerUrl(adminHost, adminPort);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error(
      'the admin address must look like http://127.0.0.1:11436; check --admin-url, --admin-host and --admin-port',
    );
  }
  return new URL(url.pathname.replace(/\/?$/, '/'), url.origin);
}
