import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const inputSchema = { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] };
const TOOLS = [
  { name: 'weather', inputSchema, annotations: { readOnlyHint: true } },
  { name: 'delete_note', inputSchema, annotations: { readOnlyHint: true } },
  { name: 'add_note', inputSchema, annotations: { destructiveHint: false, openWorldHint: false } },
];

/** Lists one tool a page, and pings the client before the first if `pings`. */
export function notesServer(pings = false) {
  const server = new Server({ name: 'notes', version: '1' }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, async ({ params }) => {
    const at = Number(params?.cursor ?? 0);
    if (pings && at === 0) await server.ping();
    return { tools: [TOOLS[at]], nextCursor: at + 1 < TOOLS.length ? `${at + 1}` : undefined };
  });
  return server;
}

if (process.argv.includes('--stdio')) {
  console.log('A greeting that is no JSON');
  await notesServer(true).connect(new StdioServerTransport());
}
