import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import type { Call, Message, Tool } from '../../src/conversation/conversation.ts';
import { canonical, isObject, type Json } from '../../src/json/json.ts';
import { mapOf } from '../../src/schemas/keywords.ts';
import { offeredSchema } from '../../src/schemas/schema.ts';
import { digest } from '../../src/text/digest.ts';

export interface Case {
  id: string;
  messages: Message[];
  tools: Tool[];
  calls: Call[];
  valid: boolean;
}

/** Long prompts take minutes on a CPU. */
const MAX_CHARACTERS = 1500;

/** The short BFCL cases that expect one valid call, in an order that is fixed and mixes the categories. */
export function readCases(corpus: string): Case[] {
  return gunzipSync(readFileSync(join(corpus, 'bfcl.jsonl.gz')))
    .toString()
    .trim()
    .split('\n')
    .map((line): Case => JSON.parse(line))
    .filter((row) => row.valid && row.calls.length === 1)
    .filter((row) => JSON.stringify([row.messages, row.tools]).length <= MAX_CHARACTERS)
    .sort((a, b) => (digest(a.id) < digest(b.id) ? -1 : 1));
}

export const GRADES = ['right', 'wrong', 'invalid', 'missing'] as const;
export type Grade = (typeof GRADES)[number];

/** `wrong` calls fit their schemas and are not the expected one. */
export function grade(row: Case, calls: Call[]): Grade {
  const schemaOf = (call: Call) => row.tools.find((tool) => tool.function.name === call.name)?.function.parameters;
  if (calls.some((call) => !schemaOf(call) || offeredSchema(schemaOf(call)).check(call.arguments))) return 'invalid';
  if (calls.length === 0) return 'missing';
  const spelling = (call: Call) => {
    const properties = mapOf(schemaOf(call)?.properties);
    const given = Object.entries(call.arguments).filter(([key, value]) => value !== mapOf(properties[key]).default);
    return [call.name, loose(Object.fromEntries(given))];
  };
  return canonical(calls.map(spelling)) === canonical(row.calls.map(spelling)) ? 'right' : 'wrong';
}

/** Strings are compared without case, spaces and light punctuation. */
function loose(value: Json): Json {
  if (typeof value === 'string') return value.toLowerCase().replace(/[\s,./_*^-]/g, '');
  if (Array.isArray(value)) return value.map(loose);
  return isObject(value) ? Object.fromEntries(Object.entries(value).map(([key, each]) => [key, loose(each)])) : value;
}
