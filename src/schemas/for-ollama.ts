import type { Tool } from '../conversation/conversation.ts';
import { isObject, type Json, type JsonObject } from '../json/json.ts';
import { requiredKeys, typeNamed } from './keywords.ts';

/**
 * Ollama decodes a schema into fixed fields, and answers 400 if one has another shape. This rewrites those forms only,
 * and returns `tool` itself if it has none. Calls are still checked against the original.
 */
export function forOllama(tool: Tool): Tool {
  const { parameters } = tool.function;
  if (!parameters) return tool;
  const rootType = parameters.type ?? 'object';
  const fitted = fit(typeof rootType === 'string' ? parameters : { ...parameters, type: 'object' });
  return fitted === parameters ? tool : { ...tool, function: { ...tool.function, parameters: fitted } };
}

const isString = (value: Json) => typeof value === 'string';

function fit(schema: Json): JsonObject {
  if (!isObject(schema)) {
    if (schema === false) return { description: 'Leave this out.' };
    const type = typeNamed(schema);
    return type ? { type } : {};
  }
  // Go matches field names whatever their case.
  const entries = Object.entries(schema).map(([key, value]) => [
    key,
    value === null ? null : field(key.toLowerCase(), value),
  ]);
  const isSame = entries.every(([key, value]) => value === schema[key as string]);
  if (isSame) return schema;
  const required = requiredKeys(schema);
  const fitted = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  return required.length > 0 ? { ...fitted, required: [...new Set(required)] } : fitted;
}

/** `value` itself if Ollama takes it; otherwise what to send instead, or undefined for nothing. */
function field(name: string, value: Json): Json | undefined {
  const list = Array.isArray(value) ? value : undefined;
  switch (name) {
    case 'type':
      return isString(value) || list?.every(isString) ? value : list?.flatMap((type) => typeNamed(type) ?? []);
    case 'description':
      return isString(value) ? value : undefined;
    case 'enum':
      return list;
    case 'required':
      return list?.every(isString) ? list : undefined;
    case 'anyof': {
      const branches = list?.filter((branch) => branch !== false).map(fit);
      return list?.every((branch, index) => branch === branches?.[index]) ? list : branches;
    }
    case 'properties': {
      if (!isObject(value)) return undefined;
      const members = Object.entries(value).map(([key, member]) => [key, fit(member)] as const);
      return members.every(([key, member]) => member === value[key]) ? value : Object.fromEntries(members);
    }
    default:
      return value;
  }
}
