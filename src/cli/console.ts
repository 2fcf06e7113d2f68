import type { Command } from 'commander';
import { adminCommand, connect } from './admin-client.ts';
import { report } from './output.ts';

export function consoleCommand(): Command {
  return adminCommand('console', 'print a link that signs in to the console; it holds the admin token').action(
    async (_, command) => {
      const [client, options] = connect(command);
      await client.get('/api/status');
      // A browser sends no fragment to any server.
      const url = `${client.url}#token=${encodeURIComponent(client.token ?? '')}`;
      report(options, { url }, [url]);
    },
  );
}
