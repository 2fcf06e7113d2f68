import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import { isObject, type JsonObject, withinDepth } from '../json/json.ts';
import { registeredSchema, type Schema } from '../schemas/schema.ts';
import { compilePolicy } from './compile.ts';
import { readDocument } from './document.ts';
import { Findings, Place } from './place.ts';
import type { Policy } from './policy.ts';
import { PolicyError } from './problems.ts';
import { policyShape } from './shape.ts';
import { reportIssues } from './shape-problems.ts';
import type { Environment } from './variables.ts';

export { PolicyError };

const MAX_BYTES = 2 * 1024 * 1024;
const TOO_LARGE = 'it is larger than 2 MiB';
const UNREADABLE: Record<string, string> = { ENOENT: 'there is no such file', EACCES: 'permission is denied' };

export interface ParseOptions {
  /** Names the policy in messages. Schema files are looked for beside it. */
  file?: string;
  env?: Environment;
  /** Told of each schema file, before it is read. */
  onFile?: (path: string) => void;
}

/** Throws `PolicyError`. */
export function loadPolicy(path: string, env: Environment = process.env, onFile?: ParseOptions['onFile']): Policy {
  let text: string;
  try {
    text = readText(path);
  } catch (error) {
    throw new PolicyError([{ file: path, line: 1, column: 1, message: `cannot read the policy: ${causeOf(error)}.` }]);
  }
  return parsePolicy(text, { file: path, env, onFile });
}

/** Throws `PolicyError`, with every problem of the first stage that has any: syntax, then keys and types, then meaning. */
export function parsePolicy(text: string, { file = 'policy', env = process.env, onFile }: ParseOptions = {}): Policy {
  const findings = new Findings(file, text.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n'));
  if (text.length > MAX_BYTES) findings.add(0, `cannot read the policy: ${TOO_LARGE}.`);
  const entry = readDocument(findings, env);
  const root = new Place(findings, entry, entry);
  const shaped = policyShape.safeParse(entry.value);
  if (!isObject(entry.value)) root.problem('a policy is a mapping, with keys such as `tools` and `budgets`.');
  else if (shaped.error) reportIssues(shaped.error.issues, root);
  findings.throwIfAny();

  const policy = compilePolicy(shaped.data ?? {}, root, (source, place) => {
    if (typeof source !== 'string') return register(source, place);
    const path = resolve(dirname(file), source);
    onFile?.(path);
    const schema = readSchemaFile(path, `the schema file ${place.show(source)}`, place);
    return schema && register(schema, place);
  });
  findings.throwIfAny();
  return { ...policy, warnings: findings.warnings() };
}

/** The policy when there is no file: any offered tool may run, checked against its own schema. */
export function defaultPolicy(): Policy {
  const entry = { value: {}, start: 0, substituted: false };
  const root = new Place(new Findings('', ''), entry, entry);
  return { ...compilePolicy({ unlisted: 'allow' }, root, () => undefined), warnings: [] };
}

function readText(path: string): string {
  const stats = statSync(path);
  if (stats.isDirectory()) throw new Error('it is a folder');
  if (stats.size > MAX_BYTES) throw new Error(TOO_LARGE);
  return new TextDecoder().decode(readFileSync(path));
}

function causeOf(error: unknown): string {
  const { code, message } = error as NodeJS.ErrnoException;
  return code ? (UNREADABLE[code] ?? code) : (message.split('\n')[0] ?? '').replace(/:$/, '');
}

function readSchemaFile(path: string, shown: string, place: Place): JsonObject | undefined {
  try {
    const schema: unknown = parse(readText(path), { logLevel: 'error' });
    if (isObject(schema) && withinDepth(schema)) return schema;
    place.problem(`${shown} must hold a JSON Schema object, in JSON or YAML.`);
  } catch (error) {
    place.problem(`cannot read ${shown}: ${causeOf(error)}. Its path is relative to the policy.`);
  }
  return undefined;
}

function register(source: JsonObject, place: Place): Schema | undefined {
  try {
    return registeredSchema(source);
  } catch (error) {
    const { message } = error as Error;
    // The message starts with the dotted path of the fault, and may name a keyword there.
    const path = /^(\S+): /.exec(message)?.[1]?.match(/[^.[\]]+/g) ?? [];
    const keyword = /"([^"]+)"/.exec(message)?.[1] ?? '';
    const at = [...path, keyword].reduce((outer, key) => {
      const inner = outer.at(Array.isArray(outer.entry?.value) ? Number(key) : key);
      return inner.entry ? inner : outer;
    }, place);
    at.problem(`this is not a usable schema${at.detail(message)}.`);
    return undefined;
  }
}
