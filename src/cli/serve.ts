import { setFlagsFromString } from 'node:v8';
import { Command } from 'commander';
import { parseToken } from '../admin/token.ts';
import type { RunningServer, ServerOptions } from '../server/server.ts';
import { flag, foundationOptions, parseList, parsePort, parseTimeout } from './flags.ts';

type Flags = ServerOptions & { logLevel: string; json?: boolean };

export function serveCommand(): Command {
  const command = new Command('serve').description('run the proxy');
  for (const option of foundationOptions()) command.addOption(option);
  return command
    .addOption(flag('--admin-host <address>', 'where the console, admin API and metrics listen').default('127.0.0.1'))
    .addOption(flag('--admin-port <port>', 'the admin port').argParser(parsePort).default(11436))
    .addOption(
      flag('--allow-anonymous', 'serve clients with no key beyond loopback, while there are no tenants').default(false),
    )
    .addOption(flag('--record', 'keep the latest conversations that led to calls, for `tollcall replay`'))
    .addOption(
      flag('--allowed-hosts <names>', 'more Host names to accept, with commas between')
        .argParser(parseList)
        .default([], 'none'),
    )
    .addOption(
      flag('--origins <origins>', 'more web origins to accept, with commas between')
        .argParser(parseList)
        .default([], 'none'),
    )
    .addOption(
      flag('--upstream-timeout <duration>', 'how long Ollama may stay silent')
        .argParser(parseTimeout)
        .default(3_600_000, '1h'),
    )
    .addOption(
      flag('--drain-timeout <duration>', 'how long requests may finish after SIGTERM')
        .argParser(parseTimeout)
        .default(30_000, '30s'),
    )
    .addOption(
      flag('--log-level <level>', 'the least severe log lines to write')
        .choices(['debug', 'info', 'warn', 'error', 'silent'])
        .default('info'),
    )
    .option('--json', 'print the addresses as JSON')
    .action(serve);
}

async function serve(flags: Flags): Promise<void> {
  // V8 takes what outlasts one wait for the model to be long-lived, and then needs full collections to be rid of it.
  setFlagsFromString('--no-allocation-site-pretenuring');
  const { startServer } = await import('../server/server.ts');
  const { createLog } = await import('../telemetry/log.ts');
  const log = createLog(flags.logLevel);
  const server = await startServer({ ...flags, adminToken: parseToken(process.env.TOLLCALL_ADMIN_TOKEN) }, log);
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, async () => {
      log.info('stopping: requests in progress may finish');
      await server.close();
      process.exit(0);
    });
  }
  // Left alone, V8 lets garbage grow to three times what is in use, which for many long streams is hundreds of MB.
  setFlagsFromString('--heap-growing-percent=80');
  process.on('SIGHUP', server.reloadPolicy);
  process.on('unhandledRejection', (error) => log.error({ err: error }, 'a promise failed that nothing waited for'));

  const { upstream, store } = server.services;
  console.log(
    flags.json ? JSON.stringify({ url: server.url, adminUrl: server.adminUrl }) : await greeting(server, flags),
  );
  if (!(await upstream.isUp())) {
    const news = `Ollama is not answering at ${upstream.url}. Start it with \`ollama serve\`; tollcall works as soon as it is there.`;
    if (flags.json) log.warn(news);
    else console.log(news);
  }
  for (const warning of (await store.describe().catch(() => undefined))?.warnings ?? []) log.warn(warning);
}

async function greeting({ url, adminUrl, services }: RunningServer, flags: Flags): Promise<string> {
  const { hasTenants } = await import('../proxy/exchange/access.ts');
  const keyed = hasTenants(services.policy(), services.controls.state);
  return [
    `tollcall is in front of Ollama at ${services.upstream.url}`,
    `  Point your agent at  ${url}${keyed ? '/t/KEY' : ''}`,
    `  Console and metrics  ${adminUrl}  (\`tollcall console\` prints a link that signs you in)`,
    `  Policy               ${flags.policy || 'none: offered tools are checked against their own schemas'}`,
    `  Store                ${flags.redis ? 'Redis' : flags.dataDir}`,
  ].join('\n');
}
