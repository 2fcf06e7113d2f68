import { createHash, randomBytes } from 'node:crypto';
import type { Message } from '../conversation/conversation.ts';
import { redact } from '../guards/redact.ts';
import { isObject, type Json, type JsonObject } from '../json/json.ts';
import type { Policy } from '../policy/policy.ts';
import { MASK, maskSecrets } from '../text/secrets.ts';

/** How many secrets can be looked for in every text, and how long they must be not to match by chance. */
const MAX_SOUGHT = 128;
const MIN_SOUGHT = 4;
/** Where a mask may end within a secret, when the text before it, such as `password: `, is what gave it away. */
const BREAKS = /[\s"'`\\,;&]/g;
const MAX_BREAKS = 4;

/**
 * Masks the messages of one recording, and drops their images and thinking, which no decision reads. An argument that
 * is a secret gets a random stand-in of its type and shape wherever it stands, so that schemas, grounding and
 * comparisons mostly judge it as they did the original. Undefined if there are too many secrets to look for.
 */
export function maskMessages(policy: Policy, messages: readonly Message[]): Message[] | undefined {
  const bare = messages.map(({ images, thinking, ...message }) => message);
  const masked = redact({ ...policy, redact: { secrets: true, patterns: policy.redact?.patterns ?? [] } }, bare);
  const calls = masked.flatMap(({ tool_calls = [] }, at) =>
    tool_calls.map((call, i) => ({ call: call.function, original: bare[at]?.tool_calls?.[i]?.function.arguments })),
  );
  const changeArguments = (change: Change) => {
    for (const { call, original } of calls) call.arguments = mapScalars(call.arguments, original, change) as JsonObject;
  };
  const isSecret = (value: Json, original: Json) => value === MASK && original !== MASK;

  const secrets = new Set<string>();
  changeArguments((value, original) => {
    if (isSecret(value, original) && `${original}`.length >= MIN_SOUGHT) secrets.add(`${original}`);
    return value;
  });
  if (secrets.size > MAX_SOUGHT) return undefined;

  // An argument's name can give away a secret that nothing marks in the user's words, or in another argument.
  const standIns = new StandIns(secrets);
  changeArguments((value, original) => {
    if (!isSecret(value, original) && !secrets.has(`${value}`)) {
      return typeof value === 'string' ? standIns.within(value, `${original}`) : value;
    }
    const standIn = standIns.of(`${original}`);
    return typeof original === 'number' ? Number(standIn) || 1 : standIn;
  });
  return masked.map((message, at) => ({
    ...message,
    content: standIns.within(message.content, bare[at]?.content ?? ''),
  }));
}

type Change = (value: Json, original: Json) => Json;

/** Changes each string and number of `masked`, given what stood in its place. Under a masked key, that is not known. */
function mapScalars(masked: Json, original: Json | undefined, change: Change): Json {
  if (typeof masked === 'string' || typeof masked === 'number') return change(masked, original ?? masked);
  if (Array.isArray(masked)) {
    return masked.map((item, i) => mapScalars(item, Array.isArray(original) ? original[i] : undefined, change));
  }
  if (!isObject(masked)) return masked;
  const under = (key: string) => (isObject(original) && Object.hasOwn(original, key) ? original[key] : undefined);
  return Object.fromEntries(Object.entries(masked).map(([key, item]) => [key, mapScalars(item, under(key), change)]));
}

class StandIns {
  /** Never stored, so that nobody can try guesses against a stand-in. */
  readonly #salt = randomBytes(16);
  /** Longest first, since one may hold another. */
  readonly #sought: [secret: string, standIn: string][];

  constructor(secrets: Set<string>) {
    const spellings = [...secrets].flatMap((secret) => {
      const standIn = this.of(secret);
      const inJson = JSON.stringify(secret).slice(1, -1);
      return [...new Set([secret, inJson])].map((spelling): [string, string] => [spelling, standIn]);
    });
    this.#sought = spellings.sort(([a], [b]) => b.length - a.length);
  }

  of(secret: string): string {
    const noise = createHash('shake256', { outputLength: secret.length }).update(this.#salt).update(secret).digest();
    return secret.replace(/[^-_.@ ]/g, (character, at: number) => {
      const [first, count] = /\d/.test(character) ? [49, 9] : /[A-Z]/.test(character) ? [65, 26] : [97, 26];
      return String.fromCharCode(first + ((noise[at] as number) % count));
    });
  }

  /** `masked` with a stand-in for each secret that `original` holds. */
  within(masked: string, original: string): string {
    let text = masked;
    for (const [secret, standIn] of this.#sought) {
      if (!original.includes(secret)) continue;
      text = text.replaceAll(secret, standIn);
      const breaks = [...secret.slice(0, 256).matchAll(BREAKS)].slice(0, MAX_BREAKS);
      for (const { index } of breaks) text = text.replaceAll(MASK + secret.slice(index), MASK);
    }
    return text;
  }
}

/** Only strings are masked: in a schema, what stands under `password` describes one and is none. */
export function maskSchema(schema: JsonObject): JsonObject {
  return JSON.parse(JSON.stringify(schema), (_, value: Json) =>
    typeof value === 'string' ? maskSecrets(value) : value,
  );
}
