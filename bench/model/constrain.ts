import type { Tool } from '../../src/conversation/conversation.ts';
import type { JsonObject } from '../../src/json/json.ts';

/**
 * An experiment: binds a re-ask by Ollama's `format` to spell a valid call, which the proxy then reads as a call
 * written as text. A re-ask is told from a first attempt by `truncate: false`.
 */
export function constrainReask(body: JsonObject): JsonObject {
  if (body.truncate !== false) return body;
  const anyOf = (body.tools as unknown as Tool[]).map(({ function: { name, parameters } }) => ({
    type: 'object',
    properties: { name: { const: name }, arguments: { ...parameters, additionalProperties: false } },
    required: ['name', 'arguments'],
  }));
  return { ...body, format: { anyOf } };
}
