import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Decision } from '../admin/shapes.ts';
import { describeSpends, EVENTS, explain } from '../admin/wording.ts';
import type { JournalFilter } from '../telemetry/journal.ts';
import { clip } from '../text/visible.ts';
import { type AdminClient, adminCommand, connect, patiently } from './admin-client.ts';
import { print, printJson, report } from './output.ts';

type Options = JournalFilter & { limit: string; follow?: boolean };

const PAGE = 1000;

export function logCommand(): Command {
  return adminCommand('log', 'show the journal of decisions, oldest first')
    .option('--tenant <name>', 'only this tenant')
    .option('--session <name>', 'only this session')
    .option('--run <name>', 'only this run')
    .option('--tool <name>', 'only this tool')
    .option('--verdict <verdict>', 'allow, hold, confirm, ask or deny')
    .option('--event <event>', `one of ${EVENTS.join(', ')}`)
    .option('--reason <reason>', 'such as budget, schema or rule')
    .option('--approval <id>', 'only this approval')
    .option('-n, --limit <count>', 'how many of the latest to show', '50')
    .option('-f, --follow', 'keep printing; with --json, one object a line')
    .action(async (_, command) => {
      const [client, options] = connect<Options>(command);
      if (!/^[1-9]\d*$/.test(options.limit)) throw new Error('--limit must be a whole number above zero');
      const { tenant, session, run, tool, verdict, event, reason, approval } = options;
      const query = { tenant, session, run, tool, verdict, event, reason, approval, limit: `${PAGE}` };
      const count = Number(options.limit);
      if (count < PAGE && !options.follow) query.limit = options.limit;
      let { decisions, later } = await read(client, '/api/decisions', query, count);
      if (!options.follow) {
        return report(options, decisions, decisions.length > 0 ? decisions.flatMap(describe) : ['No decisions.']);
      }
      for (;;) {
        if (options.json) for (const decision of decisions) printJson(decision, 0);
        else print(decisions.flatMap(describe));
        await sleep(500);
        ({ decisions, later } = await patiently(() => read(client, later)));
      }
    });
}

/** The latest `count` decisions, oldest first, and where to ask for those that come later. */
async function read(client: AdminClient, target: string, query?: Record<string, string | undefined>, count = Infinity) {
  let page = await client.page<Decision>(target, query);
  const later = page.prev ?? target;
  const decisions = page.items;
  while (page.next && decisions.length < count) {
    page = await client.page<Decision>(page.next);
    decisions.push(...page.items);
  }
  return { decisions: decisions.slice(0, count).reverse(), later };
}

function describe(decision: Decision): string[] {
  const { time, event, tenant, tool, verdict, reason, rule, session, run, observed } = decision;
  const call = tool ? `${tool} ${clip(JSON.stringify(decision.arguments), 200)}` : '(the whole reply)';
  const spends = describeSpends(decision.spends);
  const facts = [
    `${verdict}/${reason}${observed ? ' (observed only)' : ''}`,
    rule,
    spends && event === 'dispatched' && `spent ${spends}`,
    `session ${session}`,
    `run ${run}`,
  ];
  const why = decision.message || decision.by || event !== 'dispatched' ? [`    ${explain(decision)}`] : [];
  return [`${time}  ${event.padEnd(10)}  ${tenant}  ${call}`, `    ${facts.filter(Boolean).join(', ')}`, ...why];
}
