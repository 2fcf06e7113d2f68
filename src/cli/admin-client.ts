import { networkInterfaces } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, Option } from 'commander';
import { parseLinks } from '../admin/links.ts';
import { findToken } from '../admin/token.ts';
import { visible } from '../text/visible.ts';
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
  const option = (flags: string, help: string, variable: string) => new Option(flags, help).env(`TOLLCALL_${variable}`);
  return new Command(name)
    .description(description)
    .configureHelp({ showGlobalOptions: true })
    .option('--json', 'print JSON')
    .optionsGroup('Reaching the proxy:')
    .addOption(option('--admin-url <url>', 'the admin port as a URL', 'ADMIN_URL'))
    .addOption(option('--admin-host <host>', 'or its host', 'ADMIN_HOST').default('127.0.0.1'))
    .addOption(option('--admin-port <port>', 'and port', 'ADMIN_PORT').default('11436'))
    .addOption(option('--token <token>', 'the admin token; on its own machine it is found', 'ADMIN_TOKEN'))
    .addOption(option('--data-dir <dir>', "the proxy's data directory, which holds the token", 'DATA_DIR'))
    .optionsGroup('Options:');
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
    const adminPort = isThisMachine(this.url.hostname) ? Number(this.url.port || 80) : undefined;
    this.token = options.token?.trim() || findToken({ dataDir: options.dataDir, adminPort });
    if (this.token && !/^[ -~]+$/.test(this.token)) throw new Error('the admin token must be printable ASCII');
  }

  async get<T>(target: string, query?: Query): Promise<T> {
    return this.send('GET', target, { query });
  }

  async send<T>(method: string, target: string, parts: { query?: Query; body?: object } = {}): Promise<T> {
    return (await this.#request<T>(method, target, parts)).value;
  }

  /** One page of a list, and the targets in its Link header. */
  async page<T>(target: string, query?: Query): Promise<{ items: T[]; next?: string; prev?: string }> {
    const { value, headers } = await this.#request<T[]>('GET', target, { query });
    return { items: value, ...parseLinks(headers.get('link')) };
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
    let response: Response;
    let text: string;
    try {
      response = await fetch(url, {
        method,
        headers: { 'content-type': 'application/json', ...(this.token && { authorization: `Bearer ${this.token}` }) },
        body: body && JSON.stringify(body),
        redirect: 'manual',
        signal: AbortSignal.timeout(TIMEOUT),
      });
      text = await response.text();
    } catch (error) {
      throw this.#unreachable(error as Error);
    }
    // The agents' port and Ollama answer JSON too, but never with this header.
    const isAdmin = response.headers.has('content-security-policy');
    if (!isAdmin || response.headers.get('content-type')?.startsWith('application/json') !== true) {
      const message = `${this.url.origin} is not tollcall's admin port (11436 by default): it answered ${response.status}`;
      throw new AdminError(message, response.status);
    }
    const value: unknown = JSON.parse(text);
    if (response.ok) return { value: value as T, headers: response.headers };
    throw this.#refusal(response.status, (value as { error: string }).error);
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
  const host = /^(0\.0\.0\.0|::)?$/.test(adminHost) ? '127.0.0.1' : adminHost;
  const text = adminUrl || `http://${/^[^[].*:|^:/.test(host) ? `[${host}]` : host}:${adminPort}`;
  const url = /^https?:\/\//.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (!url || url.username || url.password) {
    throw new Error(
      'the admin address must look like http://127.0.0.1:11436; check --admin-url, --admin-host and --admin-port',
    );
  }
  return new URL(url.pathname.replace(/\/?$/, '/'), url.origin);
}

function isThisMachine(hostname: string): boolean {
  const own = Object.values(networkInterfaces()).flatMap((addresses) => addresses?.map(({ address }) => address) ?? []);
  return ['localhost', '127.0.0.1', '0.0.0.0', ...own].includes(hostname.replace(/^\[|\]$/g, ''));
}
