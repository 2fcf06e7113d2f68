import { describe, expect, test } from 'vitest';
import { startOllama } from '../support/ollama.ts';
import { needs } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { rig, scoped } from '../support/rig.ts';
import { call } from '../support/upstream.ts';
import { hasCorpus, readRows } from './trajectories.ts';

/** A value that fits `schema`, with every optional property filled in. */
function sample(schema) {
  if (schema.const !== undefined) return schema.const;
  if (schema.enum) return schema.enum[0];
  const alternatives = schema.anyOf ?? schema.oneOf;
  if (alternatives && !schema.properties) return sample(alternatives[0]);
  switch ([schema.type].flat()[0]) {
    case 'object':
      return Object.fromEntries(Object.entries(schema.properties ?? {}).map(([key, each]) => [key, sample(each)]));
    case 'array':
      return Array.from({ length: schema.minItems || 1 }, () => sample(schema.items ?? {}));
    case 'integer':
    case 'number':
      return schema.maximum ?? (schema.minimum ?? 0) + 1;
    case 'boolean':
      return true;
    case 'null':
      return null;
    default:
      // The one pattern among them is for a flight number.
      return schema.pattern ? 'BA123' : 'a'.repeat(schema.minLength || 1);
  }
}

describe.skipIf(!hasCorpus())('the 411 MCP schemas', () => {
  test('let a fitting call through, and stop one that lacks a required argument', async () => {
    const { upstream, proxy } = await rig();
    let count = 0;
    for (const { id, tools } of readRows('mcp-tools.jsonl.gz')) {
      for (const { name, parameters } of tools.map((tool) => tool.function)) {
        const args = sample({ ...parameters, type: 'object' });
        const [required] = parameters.required ?? [];
        const lacking = required ? [call(name, { ...args, [required]: undefined })] : [];
        upstream.play([...lacking, call(name, args)]);
        const { calls, reasons, content } = await proxy.chat({ tools });
        const expected = { calls: [{ name, arguments: args }], reasons: lacking.map(() => 'schema') };
        expect.soft({ calls, reasons }, `${id} ${content}`).toEqual(expected);
        count++;
      }
    }
    expect(count).toBe(411);
  });

  test.skipIf(!needs('ollama'))('are taken by real Ollama as the proxy sends them', async () => {
    const ollama = await scoped(startOllama({ m: { rules: [], otherwise: ['Hello.'] } }));
    const proxy = await scoped(startProxy({ upstream: ollama.url }));
    for (const { id, tools } of readRows('mcp-tools.jsonl.gz')) {
      // With no messages Ollama decodes the tools, and generates nothing.
      expect(await proxy.chat({ tools, messages: [] }), id).toMatchObject({
        status: 200,
        final: { done_reason: 'load' },
      });
    }
  });
});
