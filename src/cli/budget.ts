import type { Command } from 'commander';
import { path } from '../admin/links.ts';
import type { TenantBudgets } from '../admin/shapes.ts';
import { describeScope, formatUnits, parseUnits, UNITS_HINT } from '../admin/wording.ts';
import type { BudgetUse, Scope } from '../controls/ledger.ts';
import { type AdminClient, adminCommand, connect } from './admin-client.ts';
import { report, table } from './output.ts';

type Options = Scope & { tenant?: string };

export function budgetCommand(): Command {
  const budget = adminCommand('budget', 'show budgets, change their limits, forget their use').option(
    '--tenant <name>',
    'default: the only tenant; for list, all',
  );
  const scoped = (command: Command) =>
    command
      .option('--session <name>', 'for session and run budgets, as "tollcall log" names it')
      .option('--run <name>', 'for run budgets');

  scoped(budget.command('list', { isDefault: true }))
    .description('show use against limit')
    .action((_, command) => list(command));
  budget
    .command('set <budget> <limit>')
    .description("set a limit that beats the policy's, on every replica at once")
    .action((name: string, text: string, _, command) => {
      const limit = parseUnits(text);
      if (limit === undefined) throw new Error(`"${text}" is not a limit. ${UNITS_HINT}`);
      return change(command, name, { method: 'PUT', body: { limit }, done: 'Limit set' });
    });
  budget
    .command('unset <budget>')
    .description("go back to the policy's limit")
    .action((name: string, _, command) =>
      change(command, name, { method: 'DELETE', done: "Back to the policy's limit" }),
    );
  scoped(budget.command('reset <budget>'))
    .description('forget what has been used')
    .action((name: string, _, command) => change(command, name, { method: 'POST', suffix: '/reset', done: 'Reset' }));
  return budget;
}

async function list(command: Command): Promise<void> {
  const [client, options] = connect<Options>(command);
  const { session, run } = options;
  let all: TenantBudgets[];
  if ((options.tenant ?? session ?? run) === undefined) {
    all = await client.get('/api/budgets');
  } else {
    const tenant = options.tenant ?? (await onlyTenant(client));
    all = [{ tenant, budgets: await client.get(path`/api/tenants/${tenant}/budgets`, { session, run }) }];
  }
  const uses = all.flatMap(({ tenant, budgets }) => budgets.map((use) => ({ tenant, ...use })));
  const rows = uses.map((use) => [
    use.tenant,
    use.name,
    isCounted(use, options) ? formatUnits(use.used) : '-',
    formatUnits(use.limit),
    use.unit,
    describeScope(use),
    use.overridden ? 'operator' : 'policy',
  ]);
  const header = ['TENANT', 'BUDGET', 'USED', 'LIMIT', 'UNIT', 'COUNTS', 'SET BY'];
  report(options, uses, rows.length > 0 ? table(header, rows) : ['The policy has no budgets.']);
}

async function change(
  command: Command,
  name: string,
  { method, suffix = '', body, done }: { method: string; suffix?: string; body?: object; done: string },
): Promise<void> {
  const [client, options] = connect<Options>(command);
  const tenant = options.tenant ?? (await onlyTenant(client));
  const query = { session: options.session, run: options.run };
  const use = await client.send<BudgetUse>(method, path`/api/tenants/${tenant}/budgets/${name}` + suffix, {
    query,
    body,
  });
  const used = isCounted(use, options) ? `; ${formatUnits(use.used)} used` : '';
  report(options, { tenant, ...use }, [
    `${done}: ${name} of ${tenant} allows ${formatUnits(use.limit)} ${use.unit} ${describeScope(use)}${used}.`,
  ]);
}

/** A session or run budget has a use only when one is named. */
function isCounted({ per }: BudgetUse, scope: Scope): boolean {
  return per === 'tenant' || scope[per] !== undefined;
}

async function onlyTenant(client: AdminClient): Promise<string> {
  const [first, ...others] = await client.get<string[]>('/api/tenants');
  if (first !== undefined && others.length === 0) return first;
  throw new Error(`there are ${others.length + 1} tenants: name one with --tenant, such as --tenant ${first}`);
}
