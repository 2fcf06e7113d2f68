import { readFileSync, statSync } from 'node:fs';
import { text as readStream } from 'node:stream/consumers';
import { isObject, type Json, type JsonObject, MAX_DEPTH, withinDepth } from '../json/json.ts';
import { mapOf } from '../schemas/keywords.ts';

/** The most that is read of one source of tools. */
export const MAX_BYTES = 32 * 1024 * 1024;

/** A tool as its maker describes it. */
export interface Definition {
  name: string;
  description: string;
  parameters?: JsonObject;
  /** Its schema was not kept. */
  tooLarge?: true;
  /** MCP's hints, which nothing vouches for. */
  annotations?: JsonObject;
}

/** The tools in a JSON file, or on standard input for `-`. */
export async function readToolsFile(path: string): Promise<Definition[]> {
  const stats = path === '-' ? undefined : statSync(path, { throwIfNoEntry: false });
  if (path !== '-' && (!stats || stats.isDirectory())) throw new Error(`${path}: there is no such file`);
  if (stats && stats.size > MAX_BYTES) throw new Error(`${path}: it is larger than 32 MiB`);
  const text = stats ? new TextDecoder().decode(readFileSync(path)) : await readStream(process.stdin);
  try {
    return readDefinitions(JSON.parse(text));
  } catch (error) {
    throw new Error(`${path}: ${error instanceof SyntaxError ? 'this is not JSON: ' : ''}${(error as Error).message}`);
  }
}

/** Reads an array of tools, or an object with one under `tools`, in the shape of Ollama, OpenAI, Anthropic or MCP. */
export function readDefinitions(json: Json): Definition[] {
  const list = Array.isArray(json) ? json : (mapOf(json).tools ?? mapOf(mapOf(json).result).tools);
  if (!Array.isArray(list)) throw new Error('expected an array of tools, or an object with one under "tools"');
  return list.map((entry, i) => {
    if (!withinDepth(entry)) throw new Error(`tools[${i}] nests more than ${MAX_DEPTH} deep`);
    const tool = mapOf(mapOf(entry).function ?? entry);
    const { name, description, annotations } = tool;
    if (typeof name !== 'string' || name === '') throw new Error(`tools[${i}] has no name`);
    const parameters = tool.parameters ?? tool.input_schema ?? tool.inputSchema ?? undefined;
    if (parameters !== undefined && !isObject(parameters))
      throw new Error(`the schema of tools[${i}] is not an object`);
    return {
      name,
      description: typeof description === 'string' ? description : '',
      parameters,
      annotations: isObject(annotations) ? annotations : undefined,
    };
  });
}
