import type { Call, Tool } from '../conversation/conversation.ts';
import { Failure } from '../conversation/failure.ts';
import { canonical, isObject, type JsonObject } from '../json/json.ts';
import {
  exactCase,
  invalid,
  LIMITS,
  quote,
  readEach,
  readInside,
  readObject,
  readString,
  requireString,
  under,
} from './fields.ts';

const toolFields = exactCase('type', 'items', 'function');
const toolCallFields = exactCase('id', 'function');
const functionFields = exactCase('name', 'description', 'parameters');
const schemaFields = exactCase('type', '$defs', 'items', 'required', 'properties');
const propertyFields = exactCase('anyOf', 'type', 'items', 'description', 'enum', 'properties', 'required');

/** The `tools` of a request, in the form that `/api/chat` and chat completions share. */
export function readTools(body: JsonObject): Tool[] {
  return distinct(readEach(body, 'tools', LIMITS.tools, readTool));
}

/** Makes a reader of a message's `tool_calls`, which those two share but for how a call's arguments are spelt. */
export function toolCallReader(readCall: (from: JsonObject) => Call) {
  return (from: JsonObject): { id?: string; function: Call } => {
    toolCallFields(from);
    const id = readString(from, 'id', LIMITS.callId);
    const call = readInside(from, 'function', readCall);
    return id ? { id, function: call } : { function: call };
  };
}

function readTool(tool: JsonObject): Tool {
  toolFields(tool);
  // Ollama pays no heed to the type of a tool that has a function.
  const type = readString(tool, 'type');
  if (type && type !== 'function' && (type.startsWith('web_search') || !tool.function)) throw serverSide(type);
  return readInside(tool, 'function', readFunction);
}

/** A tool from an object that holds its name, its description and, at `schemaKey`, its schema. */
export function readFunction(from: JsonObject, schemaKey = 'parameters'): Tool {
  functionFields(from);
  const definition: Tool['function'] = { name: requireString(from, 'name', LIMITS.name) };
  const description = readString(from, 'description');
  if (description) definition.description = description;
  const parameters = readObject(from, schemaKey);
  if (parameters) {
    try {
      schemaFields(parameters);
      checkProperties(parameters);
    } catch (error) {
      throw under(schemaKey, error);
    }
    definition.parameters = parameters;
  }
  return { type: 'function', function: definition };
}

/** Visits the parts of a schema that Ollama decodes, so that the model is shown the schema that is enforced. */
function checkProperties({ properties }: JsonObject): void {
  if (!isObject(properties)) return;
  for (const name in properties) {
    try {
      checkProperty(properties[name]);
    } catch (error) {
      throw under(`properties[${quote(name)}]`, error);
    }
  }
}

function checkProperty(property: unknown): void {
  if (!isObject(property)) return;
  propertyFields(property);
  checkProperties(property);
  if (Array.isArray(property.anyOf)) property.anyOf.forEach(checkProperty);
}

export function serverSide(type: string): Failure {
  return new Failure(
    'forbidden',
    `type is ${quote(type)}, a tool that the server would run itself, out of tollcall's sight. ` +
      'Remove it, or offer a function that the agent runs.',
  );
}

/** One tool for each name. A name with two definitions is refused, since a call could be checked against either. */
export function distinct(tools: Tool[]): Tool[] {
  if (tools.length > LIMITS.tools) throw invalid(`tools has ${tools.length} items; the limit is ${LIMITS.tools}`);
  if (tools.length < 2) return tools;
  const byName = new Map<string, Tool>();
  for (const tool of tools) {
    const { name } = tool.function;
    const first = byName.get(name);
    if (!first) byName.set(name, tool);
    else if (canonical(first.function) !== canonical(tool.function)) {
      throw invalid(`tools defines ${quote(name)} twice, in different ways`);
    }
  }
  return byName.size === tools.length ? tools : [...byName.values()];
}
