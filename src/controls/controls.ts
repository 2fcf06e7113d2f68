import type { Amount } from '../budgets/amount.ts';
import { commitInTime } from '../store/commit.ts';
import { type Field, type Fields, type Read, type Store, StoreError, type Transaction } from '../store/store.ts';
import { digest } from '../text/digest.ts';
import { randomId } from '../text/id.ts';
import { covers, type Pause } from './pause.ts';

/** The version of everything in the store. */
const FORMAT = '1';
const KEY = 'controls';

export interface KeyInfo {
  id: string;
  tenant: string;
  createdAt: string;
  revokedAt?: string;
}

export class FormatError extends StoreError {}

/** What operators have set at run time, at one moment: pauses, budget limits and tenant keys. */
export class ControlState {
  readonly version: string | null;
  readonly pauses: Pause[] = [];
  /** By the digest of the key. Revoked keys stay, so that revoking the last one does not open the proxy to all. */
  readonly keys = new Map<string, KeyInfo>();
  readonly #fields: Fields;

  constructor(fields: Fields) {
    this.#fields = fields;
    this.version = fields.get('version') ?? null;
    for (const [field, value] of fields) {
      if (field.startsWith('pause ')) this.pauses.push(JSON.parse(value));
      if (field.startsWith('key ')) this.keys.set(field.slice('key '.length), JSON.parse(value));
    }
  }

  /** Makes a transaction fail unless this state is still the current one. */
  get unchanged(): Field {
    return [KEY, 'version', this.version];
  }

  isPaused(tenant: string, tool: string): boolean {
    return this.pauses.some((pause) => covers(pause, { tenant, tool }));
  }

  limit(tenant: string, budget: string): Amount | undefined {
    const limit = this.#fields.get(limitField(tenant, budget));
    return limit === undefined ? undefined : Number(limit);
  }

  get adminToken(): string | undefined {
    return this.#fields.get('token');
  }
}

/**
 * Each replica works from its own copy of the controls. Admission reads the version and dispatch expects it, so a
 * change is in force everywhere as soon as it is stored.
 */
export class Controls {
  static readonly version: Read = [KEY, 'version'];
  readonly #store: Store;
  #state = new ControlState(new Map());

  constructor(store: Store) {
    this.#store = store;
  }

  /** The state as last read. */
  get state(): ControlState {
    return this.#state;
  }

  /** The current state. Pass what a read of `Controls.version` answered to save the trip. */
  async refresh(seen?: Fields): Promise<ControlState> {
    const version = (seen ?? (await this.#store.read([Controls.version]))[0])?.get('version');
    if (version === this.#state.version) return this.#state;
    const [fields = new Map<string, string>()] = await this.#store.read([[KEY]]);
    const format = fields.get('format');
    if (format === undefined) {
      await this.#change([[KEY, 'format', FORMAT], this.#newToken()], { expect: [[KEY, 'format', null]] });
      return this.#state;
    }
    if (format !== FORMAT) {
      throw new FormatError(`the store has format ${format}, and this tollcall reads format ${FORMAT}: upgrade it`);
    }
    this.#state = new ControlState(fields);
    return this.#state;
  }

  async pause({ tenant, tool }: Pause): Promise<void> {
    await this.#change([[KEY, pauseField({ tenant, tool }), JSON.stringify({ tenant, tool })]]);
  }

  /** Lifts every pause within the scope, so that no scope lifts all. Answers those that it lifted. */
  async resume(scope: Pause): Promise<Pause[]> {
    const lifted = (await this.refresh()).pauses.filter((pause) => covers(scope, pause));
    await this.#change(lifted.map((pause) => [KEY, pauseField(pause), null]));
    return lifted;
  }

  /** With no limit, the policy's is in force again. */
  async setLimit(tenant: string, budget: string, limit: Amount | undefined): Promise<void> {
    await this.#change([[KEY, limitField(tenant, budget), limit === undefined ? null : `${limit}`]]);
  }

  /** Only the key's digest is stored. */
  async createKey(tenant: string): Promise<KeyInfo & { key: string }> {
    const key = `tc_${randomId(40)}`;
    const info = { id: randomId(8), tenant, createdAt: new Date(this.#store.now()).toISOString() };
    await this.#change([[KEY, `key ${digest(key)}`, JSON.stringify(info)]]);
    return { ...info, key };
  }

  async revokeKey(id: string): Promise<KeyInfo | undefined> {
    const [keyDigest, info] = [...(await this.refresh()).keys].find(([, key]) => key.id === id) ?? [];
    if (!info) return undefined;
    const revoked = { revokedAt: new Date(this.#store.now()).toISOString(), ...info };
    await this.#change([[KEY, `key ${keyDigest}`, JSON.stringify(revoked)]]);
    return revoked;
  }

  /** A store that has been emptied gets the token that operators already hold. */
  #newToken(): Field {
    return [KEY, 'token', this.#state.adminToken ?? randomId(40)];
  }

  async #change(writes: Field[], conditions: Transaction = {}): Promise<void> {
    await commitInTime(this.#store, () => ({ ...conditions, writes: [...writes, [KEY, 'version', randomId(12)]] }));
    await this.refresh(new Map());
  }
}

function pauseField(pause: Pause): string {
  return `pause ${digest(JSON.stringify([pause.tenant, pause.tool]))}`;
}

function limitField(tenant: string, budget: string): string {
  return `limit ${tenant} ${budget}`;
}
