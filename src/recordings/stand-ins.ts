import { createHash, randomBytes } from 'node:crypto';
import type { Call, Message } from '../conversation/conversation.ts';
import { redact } from '../guards/redact.ts';
import { isObject, type Json, type JsonObject } from '../json/json.ts';
import type { Policy } from '../policy/policy.ts';
import { MASK, maskSecrets } from '../text/secrets.ts';

/** How many secrets are also looked for in the text, and how long they must be not to match by chance. */
const MAX_SOUGHT = 32;
const MIN_SOUGHT = 4;

/**
 * Masks the messages of one recording. An argument that is a secret gets a random stand-in of its type and shape, and
 * equal secrets get the same one, so that schemas, grounding and comparisons mostly judge it as they did the original.
 */
export class StandIns {
  readonly #policy: Policy;
  /** Never stored, so that nobody can try guesses against a stand-in. */
  readonly #salt = randomBytes(16);
  readonly #sought = new Map<string, string>();

  constructor(policy: Policy) {
    this.#policy = { ...policy, redact: { secrets: true, patterns: policy.redact?.patterns ?? [] } };
  }

  /** Also drops images and thinking, which no decision reads. */
  mask(messages: readonly Message[]): Message[] {
    const bare = messages.map(({ images, thinking, ...message }) => message);
    const masked = redact(this.#policy, bare);
    masked.forEach((message, at) => {
      message.tool_calls?.forEach(({ function: call }, i) => {
        const original = messages[at]?.tool_calls?.[i]?.function as Call;
        call.arguments = this.#reshape(original.arguments, call.arguments) as JsonObject;
      });
    });
    // An argument's name can give away a secret that nothing marks in the user's words.
    for (const message of masked) {
      for (const [secret, standIn] of this.#sought) message.content = message.content.replaceAll(secret, standIn);
    }
    return masked;
  }

  #reshape(original: Json, masked: Json): Json {
    if (Array.isArray(original) && Array.isArray(masked)) {
      return masked.map((item, i) => this.#reshape(original[i] as Json, item));
    }
    if (isObject(original) && isObject(masked)) {
      const members = Object.entries(masked);
      return Object.fromEntries(
        members.map(([key, item]) => [
          key,
          Object.hasOwn(original, key) ? this.#reshape(original[key] as Json, item) : item,
        ]),
      );
    }
    if (masked !== MASK || original === MASK) return masked;
    const secret = String(original);
    const standIn = this.#standIn(secret);
    if (secret.length >= MIN_SOUGHT && this.#sought.size < MAX_SOUGHT) this.#sought.set(secret, standIn);
    return typeof original === 'number' ? Number(standIn) || 1 : standIn;
  }

  #standIn(secret: string): string {
    const noise = createHash('shake256', { outputLength: secret.length }).update(this.#salt).update(secret).digest();
    return secret.replace(/[^-_.@ ]/g, (character, at: number) => {
      const [first, count] = /\d/.test(character) ? [49, 9] : /[A-Z]/.test(character) ? [65, 26] : [97, 26];
      return String.fromCharCode(first + ((noise[at] as number) % count));
    });
  }
}

/** Only strings are masked: in a schema, what stands under `password` describes one and is none. */
export function maskSchema(schema: JsonObject): JsonObject {
  return JSON.parse(JSON.stringify(schema), (_, value: Json) =>
    typeof value === 'string' ? maskSecrets(value) : value,
  );
}
