import { LRUCache } from 'lru-cache';
import { asText, isObject, tryParse } from '../json/json.ts';
import { OllamaError, type Upstream } from './upstream.ts';

/** How old the list of models may be: before it is fetched again, and before a name that it lacks is trusted. */
const FRESH = 500;
/** How long a model that was local is taken to be so while the list is fetched again. */
const STALE = 30_000;
/** Requests share one fetch of the list, so one that hangs must not hold them all for as long as a model may think. */
const SILENCE = 15_000;

export interface ModelName {
  /** The spelling of `/api/tags` in lower case, such as `qwen3:latest`. */
  name: string;
  cloud: boolean;
}

const names = new LRUCache<string, ModelName>({ max: 1000 });

/** Gives every spelling of a model one name, as Ollama does. It also reads globs. */
export function modelName(spelling: string): ModelName {
  let known = names.get(spelling);
  if (known) return known;
  // Go folds U+017F to "s", and trims U+0085.
  const lower = spelling.replaceAll('\u0085', ' ').replaceAll('\u017f', 's').trim().toLowerCase();
  const cloud = /[:-]\s*cloud(?:\s*:\s*local)?$/.test(lower) && lower.includes(':');
  const name = lower
    .replace(/\s*:\s*local$/, '')
    .replace(/^.*?:\/\//, '')
    .replace(/^registry\.ollama\.ai\/(?=.*\/)/, '')
    .replace(/^library\/(?!.*\/)/, '');
  const tagged = name.lastIndexOf(':') > name.lastIndexOf('/') || name.endsWith('*');
  known = { name: tagged ? name : `${name}:latest`, cloud };
  names.set(spelling, known);
  return known;
}

/** What has been learnt of Ollama's models, above all which innocent names are stored pointers to a remote one. */
export class ModelCatalog {
  /** Older Ollama leaves a model hung after a tool-call parse error, until it is unloaded. True once that has been seen. */
  hangsOnParseErrors = false;
  readonly #upstream: Upstream;
  #remote = new Map<string, boolean>();
  #fetchedAt = Number.NEGATIVE_INFINITY;
  #fetching: Promise<void> | undefined;

  constructor(upstream: Upstream) {
    this.#upstream = upstream;
  }

  isRemote(name: string): boolean | Promise<boolean> {
    const age = performance.now() - this.#fetchedAt;
    if (age < FRESH) return this.#remote.get(name) ?? false;
    this.#fetching ??= this.#fetch().finally(() => {
      this.#fetching = undefined;
    });
    if (age > STALE || this.#remote.get(name) !== false)
      return this.#fetching.then(() => this.#remote.get(name) ?? false);
    this.#fetching.catch(() => {});
    return false;
  }

  /** Call after the model store may have changed. */
  forget(): void {
    this.#fetchedAt = Number.NEGATIVE_INFINITY;
  }

  /** Whether Ollama has unloaded the model. */
  unload(model: string): Promise<boolean> {
    const body = JSON.stringify({ model, keep_alive: 0 });
    return this.#upstream.text({ path: '/api/chat', body, silence: 5000 }).then(
      () => true,
      () => false,
    );
  }

  async freeHungModel(model: string): Promise<boolean> {
    const unloaded = await this.unload(model);
    this.hangsOnParseErrors ||= unloaded;
    return unloaded;
  }

  async #fetch(): Promise<void> {
    const text = await this.#upstream
      .text({ path: '/api/tags', silence: Math.min(SILENCE, this.#upstream.silence) })
      .catch((error) => {
        // An upstream with no list has no pointers.
        if (error instanceof OllamaError && error.status === 404) return '';
        throw error;
      });
    const list = tryParse(text);
    const models = isObject(list) && Array.isArray(list.models) ? list.models.filter(isObject) : [];
    this.#remote = new Map(
      models.map((model) => [
        modelName(asText(model.name ?? model.model)).name,
        !!(model.remote_host || model.remote_model),
      ]),
    );
    this.#fetchedAt = performance.now();
  }
}
