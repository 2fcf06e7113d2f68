import type { Command } from 'commander';
import { path } from '../admin/links.ts';
import type { NewKey } from '../admin/shapes.ts';
import type { KeyInfo } from '../controls/controls.ts';
import { adminCommand, connect } from './admin-client.ts';
import { print, report, table } from './output.ts';

type Options = { tenant?: string };

export function keysCommand(): Command {
  const keys = adminCommand('keys', 'give tenants keys, with no edit of the policy').option(
    '--tenant <name>',
    'the tenant to create or list keys for',
  );
  keys
    .command('create [tenant]')
    .description('make a key, and the tenant if it is new')
    .action(async (named: string | undefined, _, command) => {
      const [client, options] = connect<Options>(command);
      const tenant = named ?? options.tenant;
      if (tenant === undefined) throw new Error('name the tenant: tollcall keys create TENANT');
      const key = await client.send<NewKey>('POST', '/api/keys', { body: { tenant } });
      // Only the key goes to standard output, for KEY=$(tollcall keys create acme).
      report(options, key, [key.key]);
      const notes = [
        `This is key ${key.id} of tenant ${tenant}. It is shown only this once.`,
        "Add /t/KEY to the agent's URL, or send the key as a Bearer token.",
        ...(key.first ? ['The first key ends anonymous access: a request with no key now gets 401.'] : []),
      ];
      print(notes, process.stderr);
    });
  keys
    .command('list', { isDefault: true })
    .description("show the keys made here; the policy's are not among them")
    .action(async (_, command) => {
      const [client, options] = connect<Options>(command);
      const all = (await client.get<KeyInfo[]>('/api/keys')).filter(
        (key) => key.tenant === (options.tenant ?? key.tenant),
      );
      const rows = all.map(({ id, tenant, createdAt, revokedAt }) => [id, tenant, createdAt, revokedAt ?? '-']);
      report(options, all, rows.length > 0 ? table(['ID', 'TENANT', 'CREATED', 'REVOKED'], rows) : ['No keys.']);
    });
  keys
    .command('revoke <id>')
    .description('revoke a key, on every replica at once')
    .action(async (id: string, _, command) => {
      const [client, options] = connect(command);
      // A key in a URL would reach the logs of whatever stands in between.
      if (id.startsWith('tc_')) throw new Error('that is a key; give its id, which "tollcall keys list" shows');
      const key = await client.send<KeyInfo>('DELETE', path`/api/keys/${id}`);
      report(options, key, [`Revoked key ${key.id} of tenant ${key.tenant}.`]);
    });
  return keys;
}
