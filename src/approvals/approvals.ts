import { commitInTime } from '../store/commit.ts';
import { merge, type Store, type Transaction, tenantKey } from '../store/store.ts';
import { type JournalRecord, journalEntry } from '../telemetry/journal.ts';
import type { Answer, Approval, ApprovalState } from './approval.ts';

/** Lists what waits. The shared record maps each id to its tenant, and a tenant's own to its expiry and places. */
const INDEX = 'approvals';
const PLACE = 16_000;

/** A large call counts as several, since the console and every scrape read all that waits. */
export function placesOf(call: Pick<Approval, 'arguments'>): number {
  return Math.ceil(JSON.stringify(call.arguments).length / PLACE);
}

export interface StoredApproval {
  approval: Approval;
  state: ApprovalState;
  answer?: Answer;
}

/** Approvals in the store. Each change of state expects the state before it, so of two racing changes one wins. */
export class Approvals {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async get(id: string): Promise<StoredApproval | undefined> {
    const [fields] = await this.#store.read([[key(id)]]);
    const approval = fields?.get('approval');
    if (!fields || !approval) return undefined;
    const answer = fields.get('answer');
    return {
      approval: JSON.parse(approval),
      state: fields.get('state') as ApprovalState,
      answer: answer ? JSON.parse(answer) : undefined,
    };
  }

  async states(ids: string[]): Promise<(string | undefined)[]> {
    return (await this.#store.read(ids.map((id) => [key(id), 'state']))).map((fields) => fields.get('state'));
  }

  /** What is waiting or held, oldest first. */
  async list(): Promise<Approval[]> {
    const stored = await Promise.all((await this.sweep()).map((id) => this.get(id)));
    return stored
      .flatMap((entry) => (entry?.state === 'waiting' ? [entry.approval] : []))
      .sort((a, b) => a.createdAt.localeCompare(b.createdAt));
  }

  /** Takes those that have expired off the lists, and answers the ids of the rest. */
  async sweep(): Promise<string[]> {
    const [index = new Map<string, string>()] = await this.#store.read([[INDEX]]);
    const ids = [...index.keys()];
    const states = ids.length > 0 ? await this.states(ids) : [];
    const writes = ids.flatMap((id, i) => (states[i] ? [] : (unlist(id, index.get(id) ?? '').writes ?? [])));
    if (writes.length > 0) await this.#store.commit({ writes });
    return ids.filter((_, i) => states[i]);
  }

  /** How many places a tenant's waiting calls take. */
  async placesTaken(tenant: string): Promise<number> {
    const [index] = await this.#store.read([[tenantKey(tenant, INDEX)]]);
    let taken = 0;
    for (const entry of index?.values() ?? []) {
      const [expiry = 0, places = 1] = entry.split(' ').map(Number);
      if (expiry > this.#store.now()) taken += places;
    }
    return taken;
  }

  /**
   * Approves or declines; approving a held call lets it go now. `decided` is false if someone was quicker.
   * Undefined if there is no such approval.
   */
  async decide(id: string, answer: Answer): Promise<(StoredApproval & { decided: boolean }) | undefined> {
    const stored = await this.get(id);
    if (stored?.state !== 'waiting') return stored && { ...stored, decided: false };
    const { approval } = stored;
    const state = answer.approve ? 'approved' : 'declined';
    const { tenant, session, run, model, tool, rule } = approval;
    const record: JournalRecord = {
      time: new Date(this.#store.now()).toISOString(),
      event: state,
      ...{ tenant, session, run, model, tool, rule, arguments: approval.arguments },
      verdict: approval.verdict,
      reason: state === 'declined' && approval.verdict === 'hold' ? 'recalled' : state,
      ...{ approval: id, by: answer.by, note: answer.note },
    };
    // An answer lasts as long again as its question could have.
    const life = Date.parse(approval.expiresAt) - Date.parse(approval.createdAt);
    const result = await commitInTime(this.#store, () =>
      merge(this.transition(stored, state), {
        writes: [[key(id), 'answer', JSON.stringify(answer)]],
        keep: approval.queued && answer.approve ? [] : [[key(id), life]],
        appends: [journalEntry(record)],
      }),
    );
    return result.status === 'ok' ? { approval, state, answer, decided: true } : this.decide(id, answer);
  }

  /** The part of a transaction that opens an approval. A queued call stays until it has been dealt with. */
  opening(approval: Approval): Transaction {
    const { id, tenant } = approval;
    const expiry = Date.parse(approval.expiresAt);
    return {
      writes: [
        [key(id), 'approval', JSON.stringify(approval)],
        [key(id), 'state', 'waiting'],
        [INDEX, id, tenant],
        [tenantKey(tenant, INDEX), id, `${expiry} ${placesOf(approval)}`],
      ],
      keep: approval.queued ? [] : [[key(id), expiry - this.#store.now()]],
    };
  }

  /** The part of a transaction that lets an approval be forgotten after `life` milliseconds. */
  expiring(id: string, life: number): Transaction {
    return { keep: [[key(id), life]] };
  }

  /** The part of a transaction that moves an approval on from the state in which it was read; null removes it. */
  transition({ approval, state }: StoredApproval, next: ApprovalState | null): Transaction {
    const { id, tenant } = approval;
    const change: Transaction = next ? { writes: [[key(id), 'state', next]] } : { deletes: [key(id)] };
    return merge({ expect: [[key(id), 'state', state]] }, change, unlist(id, tenant));
  }
}

function unlist(id: string, tenant: string): Transaction {
  return {
    writes: [
      [INDEX, id, null],
      [tenantKey(tenant, INDEX), id, null],
    ],
  };
}

function key(id: string): string {
  return `approval:${id}`;
}
