import type { Context } from 'hono';
import { z } from 'zod';
import type { LogEntry, LogName } from '../store/store.ts';
import { type AdminDeps, type Route, route } from './route.ts';
import { cursor } from './shapes.ts';

const query = z.strictObject({
  before: cursor.optional().describe('Only entries older than this id.'),
  limit: z.coerce.number().int().min(1).max(200).default(100),
});

const definition = z.object({
  id: z.string(),
  name: z.string(),
  description: z.string().describe('Its start.'),
  parameters: z.record(z.string(), z.unknown()).optional(),
  tooLarge: z.literal(true).optional().describe('The schema was not kept.'),
});

const recording = z.object({
  id: z.string(),
  packed: z.string().describe('JSON, compressed with Brotli, in base64.'),
});

/** What `tollcall init` and `tollcall replay` read. */
export function trafficRoutes({ store }: AdminDeps): Route[] {
  async function page(log: LogName, range: z.output<typeof query>, c: Context): Promise<LogEntry[]> {
    const entries = await store.readLog(log, range);
    const last = entries[range.limit - 1];
    if (last) c.header('link', `</api/${log}?limit=${range.limit}&before=${last.id}>; rel="next"`);
    return entries;
  }
  const paged = 'newest first. In the Link header, "next" is the older page';
  return [
    route(
      {
        method: 'get',
        path: '/api/tools',
        name: 'listTools',
        summary: `The tool definitions that agents have offered, ${paged}`,
        query,
        answer: z.array(definition),
      },
      async ({ query }, c) => (await page('tools', query, c)).map(({ id, text }) => ({ id, ...JSON.parse(text) })),
    ),
    route(
      {
        method: 'get',
        path: '/api/recordings',
        name: 'listRecordings',
        summary: `What "serve --record" has kept, ${paged}`,
        query,
        answer: z.array(recording),
      },
      async ({ query }, c) => (await page('recordings', query, c)).map(({ id, text }) => ({ id, packed: text })),
    ),
  ];
}
