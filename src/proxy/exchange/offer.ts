import { LRUCache } from 'lru-cache';
import type { Conversation, Tool } from '../../conversation/conversation.ts';
import type { JsonObject } from '../../json/json.ts';
import type { Policy, Tenant } from '../../policy/policy.ts';
import { forOllama, withNotes } from '../../schemas/notes.ts';
import { offeredSchema, type Schema } from '../../schemas/schema.ts';
import { matchesGlob } from '../../text/glob.ts';

/** The tools of a request. An agent offers the same ones turn after turn, so the work is done once. */
export class Offer {
  readonly tools: readonly Tool[];
  readonly names: readonly string[];
  readonly #policy: Policy;
  readonly #schemas = new Map<string, Schema>();
  readonly #shown: (string | undefined)[] = [];
  #allShown: string | undefined;

  constructor(policy: Policy, tools: readonly Tool[]) {
    this.#policy = policy;
    this.tools = tools;
    this.names = tools.map((tool) => tool.function.name);
  }

  schema(name: string): Schema | undefined {
    const tool = this.#schemas.has(name) ? undefined : this.tools[this.names.indexOf(name)];
    if (tool) this.#schemas.set(name, offeredSchema(tool.function.parameters));
    return this.#schemas.get(name);
  }

  /** The JSON of the tools as the model is shown them. It is the same from turn to turn, so Ollama's cache hits. */
  shown(tenant: Tenant, choice: Conversation['toolChoice']): string {
    const policy = this.#policy;
    const hides = policy.unlisted === 'hide' && tenant.mode === 'enforce';
    if (!hides && (choice === undefined || choice === 'required')) {
      this.#allShown ??= this.#list(() => true);
      return this.#allShown;
    }
    return this.#list((name) => {
      if (choice === 'none' || (typeof choice === 'object' && choice.name !== name)) return false;
      return !hides || (!!policy.tool(name) && (tenant.tools?.some((glob) => matchesGlob(glob, name)) ?? true));
    });
  }

  #list(isShown: (name: string) => boolean): string {
    const policy = this.#policy;
    const texts = this.tools.flatMap((tool, i) => {
      const { name } = tool.function;
      if (!isShown(name)) return [];
      this.#shown[i] ??= JSON.stringify(
        forOllama(policy.notes ? withNotes(tool, policy.tool(name)?.parameters) : tool),
      );
      return this.#shown[i];
    });
    return `[${texts.join(',')}]`;
  }
}

interface Version {
  offer: Offer;
  size: number;
}

/** By the tools' names. Comparing the definitions costs far less than spelling them out as a key would. */
const offers = new WeakMap<Policy, LRUCache<string, Version[]>>();
const VERSIONS = 4;

export function offerOf(policy: Policy, tools: readonly Tool[]): Offer {
  let cache = offers.get(policy);
  if (!cache) {
    const sizeCalculation = (versions: Version[]) => versions.reduce((sum, { size }) => sum + size, 0);
    cache = new LRUCache({ max: 256, maxSize: 4_000_000, sizeCalculation });
    offers.set(policy, cache);
  }
  const names = tools.map((tool) => tool.function.name).join();
  const versions = cache.get(names) ?? [];
  const known = versions.find(({ offer }) => isSame(offer.tools, tools));
  if (known) return known.offer;
  const offer = new Offer(policy, tools);
  cache.set(names, [{ offer, size: JSON.stringify(tools).length }, ...versions.slice(0, VERSIONS - 1)]);
  return offer;
}

/** Whether two values would be spelt the same as JSON. The order of keys counts, since the model sees it. */
function isSame(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || a === null || typeof b !== 'object' || b === null) return a === b;
  if (Array.isArray(a) || Array.isArray(b)) {
    if (!Array.isArray(a) || !Array.isArray(b) || a.length !== b.length) return false;
    for (let i = 0; i < a.length; i++) if (!isSame(a[i], b[i])) return false;
    return true;
  }
  const keys = Object.keys(b);
  let at = 0;
  for (const key in a) if (key !== keys[at++] || !isSame((a as JsonObject)[key], (b as JsonObject)[key])) return false;
  return at === keys.length;
}
