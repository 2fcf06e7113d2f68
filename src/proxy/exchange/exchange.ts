import { type Account, meterKey, Reservation, type Shortfall, shortfallOf } from '../../budgets/meters.ts';
import type { ControlState } from '../../controls/controls.ts';
import { limitInForce } from '../../controls/ledger.ts';
import type { Conversation, Message } from '../../conversation/conversation.ts';
import { type HistoryCall, historyCalls } from '../../conversation/history.ts';
import type { Situation } from '../../gate/decision.ts';
import { plansAsCalls } from '../../guards/plans.ts';
import type { Policy, Tenant } from '../../policy/policy.ts';
import { type Named, named } from '../../sessions/ids.ts';
import { type Anchor, leaveTicket } from '../../sessions/recognise.ts';
import { type LastReply, Session } from '../../sessions/session.ts';
import { commitInTime } from '../../store/commit.ts';
import { type Fields, merge, StoreError, type Transaction } from '../../store/store.ts';
import type { RequestTrace } from '../../telemetry/traces.ts';
import type { Client } from './client.ts';
import { type Offer, offerOf } from './offer.ts';
import type { Proposal, Resumption } from './proposal.ts';
import { noteStoreFailure, type Services } from './services.ts';

const NO_FIELDS: Fields = new Map();

export type Committed = { status: 'ok' } | { status: 'conflict' } | { status: 'exhausted'; shortfall: Shortfall };

/** One request on its way through the proxy: what its phases share. A queued call that falls due is one too. */
export class Exchange {
  readonly services: Services;
  readonly conversation: Conversation;
  /** Absent for a queued call. */
  readonly client: Client | undefined;
  /** The client's messages, with plans as calls. */
  readonly messages: readonly Message[];
  readonly history: readonly HistoryCall[];
  policy: Policy;
  tenant: Tenant;
  /** What its decisions rest on, and a dispatch expects. Other requests may move the replica's copy on meanwhile. */
  controls: ControlState;

  /** Throws if the request's key has been revoked, or its tenant removed. */
  checkKey = () => {};
  /** What the request's headers call its session and run. */
  given: { session?: string; run?: string } = {};
  anchor: Anchor | undefined;
  /** The fingerprint of the example replies that a new session opens with. */
  examples: string | undefined;
  session: Session;
  run: Named = named();
  /** Tool turns of the run so far. */
  turns = 0;
  /** Lets a retry of this request join its wait. */
  resumption: Resumption | undefined;
  /** Calls that are taken up again without asking the model: those of an earlier try, or those just confirmed. */
  resumed: Proposal | undefined;
  /** What a new session starts with, until a commit has stored it. */
  seed: ((slack: number) => Transaction) | undefined;
  /** Puts back the ticket that the request took. */
  ticketBack: Transaction | undefined;
  /** The store has failed, so `session` may hold only what is visible. */
  blind = false;

  /** Milliseconds spent on the model, previews and people: all that is not the proxy's own. */
  elsewhere = 0;
  /** A metric label, set once Ollama has accepted the model. */
  modelLabel = '';
  trace: RequestTrace | undefined;
  #deferred: Transaction | undefined;
  #offer: { policy: Policy; offer: Offer } | undefined;

  constructor(
    services: Services,
    parts: { policy: Policy; tenant: Tenant; conversation: Conversation; client?: Client },
  ) {
    this.services = services;
    this.policy = parts.policy;
    this.tenant = parts.tenant;
    this.controls = services.controls.state;
    this.conversation = parts.conversation;
    this.client = parts.client;
    this.messages = plansAsCalls(this.policy, this.conversation.messages);
    this.history = historyCalls(this.messages);
    this.session = new Session(named(), NO_FIELDS, this);
  }

  get enforces(): boolean {
    return this.tenant.mode === 'enforce';
  }

  get offer(): Offer {
    if (this.#offer?.policy !== this.policy) {
      this.#offer = { policy: this.policy, offer: offerOf(this.policy, this.conversation.tools) };
    }
    return this.#offer.offer;
  }

  /** What the gate needs. `offered` says whether the calls must be among the request's tools. */
  situation(offered: boolean): Situation {
    const { model, toolChoice, singleCall } = this.conversation;
    return {
      policy: this.policy,
      tenant: this.tenant,
      now: new Date(this.services.store.now()),
      model,
      toolChoice,
      singleCall,
      messages: this.messages,
      history: this.history,
      offered: offered ? this.offer : undefined,
      memory: this.session,
    };
  }

  /** Moves to the policy and the controls that the replica now has. */
  catchUp(): void {
    this.controls = this.services.controls.state;
    const policy = this.services.policy();
    if (policy === this.policy) return;
    this.policy = policy;
    this.tenant = policy.tenant(this.tenant.name);
    // Taint and calls are read from the history by the policy.
    this.session = this.session.after([]);
  }

  /** Charges for one transaction, against the limits in force. */
  reservation(slack: number): Reservation {
    return new Reservation({
      account: this.account,
      budgets: this.policy.budgets,
      limitOf: (budget) => limitInForce(this.controls, this.tenant, budget),
      now: this.services.store.now(),
      slack,
    });
  }

  /** Adds to the next commit something that need not be stored at once. */
  defer(part: Transaction): void {
    this.#deferred = this.#deferred ? merge(this.#deferred, part) : part;
  }

  /** Commits with whatever was deferred, and keeps the session alive. */
  async commit(build: (slack: number) => Transaction): Promise<Committed> {
    const { seed } = this;
    const deferred = this.#deferred;
    // If the answer is lost, the commit may have been applied: what was deferred must not be sent twice.
    this.#deferred = undefined;
    this.seed = undefined;
    let transaction: Transaction = {};
    const result = await commitInTime(this.services.store, (slack) => {
      transaction = merge(seed?.(slack) ?? {}, deferred ?? {}, build(slack), this.#upkeep());
      return transaction;
    });
    if (result.status !== 'ok' || transaction.dryRun) {
      this.#deferred = deferred;
      this.seed = seed;
    }
    return result.status === 'exhausted'
      ? { status: 'exhausted', shortfall: shortfallOf(transaction, result) }
      : result;
  }

  /** Stores `part` and what was deferred, if the store answers. The request goes on either way. */
  async save(part?: Transaction): Promise<void> {
    if (this.blind || (!part && !this.#deferred && !this.seed)) return;
    const seeds = this.seed !== undefined;
    try {
      await this.commit(() => part ?? {});
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      noteStoreFailure(this.services, error);
      // Without its seed, the session's budgets would start from nothing.
      this.blind = seeds;
    }
  }

  /** What lets the next request of the session go on from this reply. */
  replied(id: string, reply: Message, { taints = false, waits = false }): Transaction {
    const { session, given, anchor } = this;
    const calls = reply.tool_calls?.map((call) => call.function) ?? [];
    const last: LastReply = {
      id,
      session: session.name,
      run: this.run.name,
      turns: this.turns + (calls.length > 0 ? 1 : 0),
      time: this.services.store.now(),
      tools: calls.map((call) => call.name),
      streaks: session.streaksOf(calls),
      examples: session.last?.examples ?? this.examples,
    };
    const record: Transaction = { writes: session.replied(last) };
    // No ticket is needed where ids or a header will name the session, unless results must find their calls by it.
    if (calls.length > 0 ? anchor?.byId && reply.tool_calls?.[0]?.id : given.session !== undefined) return record;
    const scope = { tenant: this.tenant.name, session: given.session === undefined ? undefined : session.id };
    const wasBlank = anchor ? anchor.blank : session.isNew;
    const isBlank = wasBlank && !waits && calls.length === 0 && this.history.length === 0;
    const state = taints || session.tainted ? 'tainted' : isBlank ? 'blank' : '';
    const ticket = { session: session.id, reply: id, state, life: this.policy.limits.sessionIdle } as const;
    return merge(record, leaveTicket(scope, ticket, this.messages, reply));
  }

  get account(): Account {
    const sharedRun = this.given.run !== undefined && this.given.session === undefined;
    return { tenant: this.tenant.name, session: this.session.id, run: this.run.id, sharedRun };
  }

  /** A session and its meters live until it has been idle long enough, counted from its last queued call if later. */
  #upkeep(): Transaction {
    const queuedUntil = Number(this.session.get('queuedUntil') ?? 0);
    const life = this.policy.limits.sessionIdle + Math.max(0, queuedUntil - this.services.store.now());
    const keep: Transaction['keep'] = [[this.session.key, life]];
    for (const budget of this.policy.budgets)
      if (budget.per !== 'tenant') keep.push([meterKey(budget, this.account), life]);
    return { keep };
  }
}
