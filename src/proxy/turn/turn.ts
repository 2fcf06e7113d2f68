import type { Message } from '../../conversation/conversation.ts';
import type { Delta, DispatchedCall, Outcome, Refusal, Reply } from '../../conversation/reply.ts';
import type { Ruling } from '../../gate/decision.ts';
import { screenInput } from '../../guards/input.ts';
import { planAnswer, readPlan } from '../../guards/plans.ts';
import type { Json } from '../../json/json.ts';
import { newReplyId } from '../../sessions/ids.ts';
import { merge, type Transaction } from '../../store/store.ts';
import type { Clearance } from '../clearing/clearance.ts';
import { Clearing } from '../clearing/clearing.ts';
import { asking, confirmedCalls, statement } from '../clearing/confirm.ts';
import type { Client } from '../exchange/client.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Proposal } from '../exchange/proposal.ts';
import { count, entryFor, recordRefusal } from '../exchange/record.ts';
import { NO_MODEL, reserveAllowance } from './allowance.ts';
import { apology } from './apology.ts';
import { type Finding, inspect } from './inspect.ts';
import { Questioner } from './questioner.ts';
import { afterBroken, afterCalls, toolName } from './reask.ts';
import { labelsOf } from './usage.ts';

/** One admitted chat request, from its first question to the one reply that the agent sees. */
export class Turn {
  readonly #exchange: Exchange;
  readonly #client: Client;
  readonly #clearing: Clearing;
  readonly #questioner: Questioner;
  readonly #refusals: Refusal[] = [];
  readonly #approvals: string[] = [];
  /** What is said of calls that have been queued. */
  readonly #queued = new Set<string>();
  /** The refusals of the latest attempt. */
  #latest: Refusal[] = [];
  #steppedIn = false;

  constructor(exchange: Exchange, client: Client) {
    this.#exchange = exchange;
    this.#client = client;
    this.#clearing = new Clearing(exchange);
    this.#questioner = new Questioner(exchange, client);
  }

  /** Writes the reply, and answers its outcome. */
  async run(): Promise<Outcome> {
    let outcome: Outcome | undefined;
    try {
      outcome = await this.#converse();
      return outcome;
    } catch (error) {
      // The retry must not take the ticket of another conversation. One that joins a wait takes none.
      const exchange = this.#exchange;
      if (exchange.ticketBack && !exchange.resumption?.waiting) exchange.defer(exchange.ticketBack);
      throw error;
    } finally {
      await this.#clearing.close(outcome === undefined || outcome === 'awaiting_approval');
    }
  }

  async #converse(): Promise<Outcome> {
    const exchange = this.#exchange;
    exchange.resumed ??= await confirmedCalls(exchange);
    const stopped = exchange.resumed ? undefined : await this.#stopEarly();
    if (stopped) return stopped;

    for (let reasks = 0; ; reasks++) {
      const finding = await this.#find();
      if (finding === 'gave_up' || finding === 'over_budget') return this.#giveUp(finding === 'over_budget');
      if (finding.kind === 'answer') {
        const { content, attempt } = finding;
        const logprobs = this.#refusals.length === 0 ? attempt.safeLogprobs : undefined;
        const doneReason = attempt.doneReason || 'length';
        return this.#answer('answered', { content, thinking: attempt.thinking }, { doneReason, logprobs });
      }

      let feedback: Message[];
      if (finding.kind === 'broken') {
        this.#refused([{ ...finding.ruling, tool: '' }]);
        feedback = afterBroken(finding.attempt.text.whole, finding.ruling);
      } else {
        const { proposal, clearance } = await this.#clearing.clear(finding.proposal);
        // The calls may now be those of a twin whose wait was joined, but a stream has begun with its own words.
        const said = exchange.conversation.stream ? finding.proposal : proposal;
        const outcome = await this.#conclude(proposal, clearance, said);
        if (outcome) return outcome;
        feedback = afterCalls(proposal, clearance.decisions, clearance.kind === 'queued' ? clearance.queued : []);
      }

      if (reasks >= exchange.policy.limits.reasks) return this.#giveUp();
      const reason = this.#latest.find((refusal) => refusal.reason !== 'sibling')?.reason ?? 'queued';
      exchange.services.metrics.reasks.inc({ ...labelsOf(exchange), reason });
      await exchange.save();
      this.#questioner.tell(feedback);
    }
  }

  /** The calls that are taken up again, or else what the model says. */
  async #find(): Promise<Finding | 'gave_up' | 'over_budget'> {
    const exchange = this.#exchange;
    if (exchange.resumed) return { kind: 'calls', proposal: exchange.resumed };
    const attempt = await this.#questioner.ask();
    return typeof attempt === 'string' ? attempt : inspect(exchange, attempt);
  }

  #refused(rulings: (Ruling & { tool: string })[]): void {
    this.#latest = rulings.map(({ tool, reason, message }) => ({ tool: toolName(tool), reason, message }));
    this.#refusals.push(...this.#latest);
    this.#steppedIn = true;
  }

  /** Input rules and the turn limit answer without the model. */
  async #stopEarly(): Promise<Outcome | undefined> {
    const exchange = this.#exchange;
    const { policy, messages, turns } = exchange;
    const screened = screenInput(policy, messages);
    let ruling: Ruling | undefined;
    if (screened?.refused) {
      ruling = { verdict: 'deny', reason: 'input', message: screened.reply, rule: screened.rule };
    } else if (!screened && turns >= policy.limits.turns && messages.length > 0) {
      const message = `I stopped because this task reached its limit of ${policy.limits.turns} tool turns. Send a new message to go on.`;
      ruling = { verdict: 'deny', reason: 'turn_limit', message, rule: 'limits.turns' };
    }
    if (ruling) recordRefusal(exchange, ruling, exchange.enforces);
    const words = screened?.reply ?? ruling?.message;
    if (words === undefined || !exchange.enforces) return undefined;
    await reserveAllowance(exchange, NO_MODEL);
    if (ruling) this.#refused([{ ...ruling, tool: '' }]);
    return this.#say(ruling?.reason === 'turn_limit' ? 'turn_limit' : ruling ? 'refused' : 'answered', words);
  }

  /** Ends the turn, unless the model is to be told and asked again. */
  async #conclude(proposal: Proposal, clearance: Clearance, said: Delta): Promise<Outcome | undefined> {
    const exchange = this.#exchange;
    const { decisions } = clearance;
    const repairs = proposal.calls.flatMap((call) => call.repairs);
    for (const kind of repairs) exchange.services.metrics.repairs.inc({ ...labelsOf(exchange), kind });
    switch (clearance.kind) {
      case 'dispatched': {
        this.#steppedIn ||=
          repairs.length > 0 || decisions.some(({ approval, reason }) => approval || reason === 'confirmed');
        const plan = proposal.plan === undefined ? undefined : readPlan(exchange.policy, proposal.plan);
        const words = plan?.kind === 'calls' ? { content: plan.write(clearance.calls), thinking: said.thinking } : said;
        return this.#write('dispatched', this.#questioner.finish(words), {
          calls: plan ? [] : clearance.calls,
          repairs,
        });
      }
      case 'refused':
        this.#refused(decisions.map((decision) => ({ ...decision, tool: decision.call.name })));
        return clearance.final ? this.#giveUp() : undefined;
      case 'queued':
        this.#refused([]);
        for (const approval of clearance.queued) {
          if (!approval || this.#approvals.includes(approval.id)) continue;
          this.#approvals.push(approval.id);
          this.#queued.add(
            `${toolName(approval.tool)} is queued, and will run at ${approval.dueAt} unless it is recalled.`,
          );
        }
        return undefined;
      case 'confirm': {
        for (const decision of decisions.filter(({ verdict }) => verdict === 'confirm')) {
          count(exchange, decision.call.name, decision);
          exchange.defer({ appends: [entryFor(exchange, 'waiting', decision.call, decision)] });
        }
        const words = statement(exchange, decisions);
        return this.#say(
          'awaiting_approval',
          words,
          asking(exchange, proposal, decisions, [words, planAnswer(exchange.policy, words)]),
        );
      }
      case 'awaiting': {
        this.#approvals.push(...clearance.approvals);
        const tools = new Set(
          decisions.filter(({ verdict }) => verdict !== 'allow').map(({ call }) => toolName(call.name)),
        );
        return this.#say(
          'awaiting_approval',
          `This is waiting for approval, and has not been run: ${[...tools].join(', ')}. Ask me again once it has been approved.`,
        );
      }
    }
  }

  #giveUp(outOfTokens = false): Promise<Outcome> {
    const latest = this.#latest;
    const queued = [...this.#queued];
    if (latest.length === 0) return this.#say('answered', queued.join(' '));
    const fallback = latest[0]?.reason === 'answer' ? this.#exchange.policy.answers?.fallback : undefined;
    const exhausted = outOfTokens || latest.some(({ reason }) => reason === 'budget');
    return this.#say(exhausted ? 'budget_exhausted' : 'refused', [...queued, fallback ?? apology(latest)].join(' '));
  }

  /** Replies in the proxy's own words. */
  #say(outcome: Outcome, words: string, along?: Transaction): Promise<Outcome> {
    this.#steppedIn = true;
    this.#questioner.startOver();
    return this.#answer(outcome, { content: planAnswer(this.#exchange.policy, words), thinking: '' }, { along });
  }

  /** Replies with no calls. The session is saved first, so that the agent's next request finds it. */
  async #answer(
    outcome: Outcome,
    last: Delta,
    more: { along?: Transaction; doneReason?: string; logprobs?: Json[] },
  ): Promise<Outcome> {
    const exchange = this.#exchange;
    const words = this.#questioner.finish(last);
    const waits = outcome === 'awaiting_approval';
    const resumption = this.#client.gone ? undefined : exchange.resumption;
    // A question in the chat comes `along`, and is answered by a new message and not by the same request again.
    const over = waits && !more.along ? resumption?.told(2 * exchange.policy.approvals.expires) : resumption?.ending;
    const reply = { role: 'assistant', content: words.content };
    const replied = exchange.messages.length > 0 ? exchange.replied(newReplyId(), reply, { waits }) : {};
    this.#client.flush();
    await exchange.save(merge(replied, over ?? {}, more.along ?? {}));
    return this.#write(outcome, words, more);
  }

  #write(
    outcome: Outcome,
    words: Delta,
    more: { calls?: DispatchedCall[]; repairs?: string[]; doneReason?: string; logprobs?: Json[] },
  ): Outcome {
    const { calls = [], repairs = [], doneReason = 'stop', logprobs } = more;
    const reply: Reply = {
      content: words.content,
      thinking: words.thinking,
      calls,
      doneReason,
      usage: this.#questioner.usage,
      logprobs,
    };
    if (this.#steppedIn) {
      reply.report = { outcome, refusals: this.#refusals, repairs };
      if (this.#approvals.length > 0) reply.report.approvals = this.#approvals;
    }
    this.#client.end(reply);
    return outcome;
  }
}
