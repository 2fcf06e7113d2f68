import { z } from 'zod';
import { readJournal } from '../telemetry/journal.ts';
import { type AdminDeps, type Route, route } from './route.ts';
import * as shapes from './shapes.ts';

const name = shapes.name.optional();

const query = z.strictObject({
  ...{ tenant: name, session: name, run: name, tool: name, reason: name, approval: name },
  verdict: shapes.verdict.optional(),
  event: shapes.event.optional(),
  before: shapes.cursor.optional().describe('Only decisions older than this id.'),
  after: shapes.cursor.optional().describe('Only decisions newer than this id.'),
  limit: z.coerce.number().int().min(1).max(1000).default(100),
});

export function journalRoutes({ store }: AdminDeps): Route[] {
  return [
    route(
      {
        method: 'get',
        path: '/api/decisions',
        name: 'listDecisions',
        summary: 'The journal, newest first. In the Link header, "next" is the older page and "prev" what comes later',
        query,
        answer: z.array(shapes.decision),
      },
      async ({ query: { before, after, limit, ...filter } }, c) => {
        // Read first, so that a follower misses nothing, and never searches the same entries twice.
        const [head] = await store.readLog('journal', { after, limit: 1 });
        const { records, next } = await readJournal(store, { filter, limit, before, after });
        const link = (rel: string, range: Record<string, string>) => {
          const search = new URLSearchParams({ ...filter, limit: `${limit}`, ...range });
          c.header('link', `</api/decisions?${search}>; rel="${rel}"`, { append: true });
        };
        if (next) link('next', { before: next, ...(after && { after }) });
        if (!before) link('prev', { after: later(head?.id ?? after ?? '0', records[0]?.id ?? '0') });
        return records;
      },
    ),
  ];
}

function later(a: string, b: string): string {
  const [majorA = 0, minorA = 0] = a.split('-').map(Number);
  const [majorB = 0, minorB = 0] = b.split('-').map(Number);
  return (majorA - majorB || minorA - minorB) >= 0 ? a : b;
}
