import type { Json, JsonObject } from '../json/json.ts';
import { mapOf } from '../schemas/keywords.ts';
import { formatDuration } from '../text/duration.ts';
import { clip } from '../text/visible.ts';
import { type Definition, readDefinitions } from './definitions.ts';
import { httpTransport, stdioTransport } from './mcp-transport.ts';

const PROTOCOL = '2025-06-18';
const MAX_PAGES = 1000;
const MAX_TOOLS = 10_000;

export type McpServer = { command: string[] } | { url: URL; headers: Headers };

/** Asks an MCP server for its tools, page by page. It calls none of them. */
export async function listMcpTools(
  server: McpServer,
  options: { version: string; timeout: number },
): Promise<Definition[]> {
  const signal = AbortSignal.timeout(options.timeout);
  const transport =
    'url' in server ? httpTransport(server.url, server.headers, signal) : stdioTransport(server.command, signal);
  let id = 0;
  const request = async (method: string, params: JsonObject) => {
    const { error, result } = (await transport.send({ jsonrpc: '2.0', id: ++id, method, params })) ?? {};
    if (error)
      throw new Error(`the MCP server refused ${method}: ${clip(JSON.stringify(mapOf(error).message ?? error), 300)}`);
    return mapOf(result);
  };
  try {
    const clientInfo = { name: 'tollcall', version: options.version };
    await request('initialize', { protocolVersion: PROTOCOL, capabilities: {}, clientInfo });
    await transport.send({ jsonrpc: '2.0', method: 'notifications/initialized' });
    const tools: Definition[] = [];
    let cursor: Json | undefined;
    do {
      if (id > MAX_PAGES || tools.length > MAX_TOOLS) throw new Error("the MCP server's list of tools does not end");
      const page = await request('tools/list', cursor ? { cursor } : {});
      for (const tool of readDefinitions(page)) tools.push(tool);
      cursor = page.nextCursor;
    } while (cursor);
    return tools;
  } catch (error) {
    if (!signal.aborted) throw error;
    throw new Error(
      `the MCP server did not list its tools within ${formatDuration(options.timeout)}. Raise --timeout if it is slow to start`,
    );
  } finally {
    await transport.close();
  }
}
