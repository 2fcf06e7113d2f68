import type { Approval } from '../../approvals/approval.ts';
import type { BudgetUse } from '../../controls/ledger.ts';
import { path } from '../links.ts';
import type { ApprovalOutcome } from '../shapes.ts';
import {
  describeDeadline,
  describeScope,
  describeSpends,
  fateOf,
  formatUnits,
  sentence,
  splitArguments,
} from '../wording.ts';
import { ApiError, api, messageOf, query } from './api.ts';
import { Bar } from './bar.ts';
import { button, h, multiline, setText, whenChanged } from './dom.ts';
import { operatorName } from './settings.ts';
import { Timeline } from './timeline.ts';
import { anyValue, diffBlock, section, valueList } from './values.ts';

/** A call cannot be decided until it has been on screen this long, so a press meant for another never lands on it. */
const ARMING = 600;

/** One waiting call in full. It is built once, and only its clock and its outcome change. */
export class Call {
  readonly approval: Approval;
  readonly element: HTMLElement;
  readonly note = h('input', { placeholder: 'Note (optional)', ariaLabel: 'Note', maxLength: 2000 });
  /** What became of it, once it no longer waits. */
  outcome: string | undefined;
  /** When it was decided on this page. */
  decidedAt: number | undefined;
  readonly #deadline = h('span', 'deadline');
  readonly #remaining = h('i', '');
  readonly #message = h('p', { className: 'message', role: 'status' });
  readonly #buttons: HTMLButtonElement[];
  readonly #timeline: Timeline;
  readonly #budgets = h('div', 'impact');
  readonly #showBudgets = whenChanged<BudgetUse[]>(this.#budgets, (uses) => this.#impact(uses));
  readonly #changed: () => void;
  #armed = false;
  #arming: number | undefined;
  #sending = false;

  constructor(approval: Approval, next: HTMLElement, changed: () => void) {
    this.approval = approval;
    this.#changed = changed;
    this.#timeline = new Timeline(approval);
    const held = approval.verdict === 'hold';
    this.#buttons = [
      decisionButton(held ? 'Recall' : 'Decline', 'D', 'danger', () => this.decide(false)),
      decisionButton(held ? 'Send now' : 'Approve', 'A', 'go', () => this.decide(true)),
    ];
    const { tool, tenant, model } = approval;
    const title = h('div', '', h('h2', 'tool', tool), h('p', 'muted', `${tenant} · ${model}`));
    const card = h(
      'article',
      `card call ${approval.verdict}`,
      h('header', '', title, this.#deadline, h('div', 'remaining', this.#remaining)),
      h('div', 'body', ...describe(approval)),
      h('footer', '', h('div', 'result', this.#message, next), this.note, ...this.#buttons),
    );
    const context = h('aside', 'context', this.#budgets, section('This run so far', this.#timeline.element));
    this.element = h('div', 'open-call', card, context);
  }

  /** Call whenever it comes on screen. */
  arm(): void {
    this.#armed = false;
    clearTimeout(this.#arming);
    this.#arming = window.setTimeout(() => {
      this.#armed = true;
      this.#enable();
    }, ARMING);
    this.#enable();
  }

  tick(now: number): void {
    const [start, end] = [Date.parse(this.approval.createdAt), Date.parse(this.approval.dueAt)];
    setText(this.#deadline, this.outcome ? 'no longer waits' : describeDeadline(this.approval, now));
    this.#remaining.style.width = `${this.outcome ? 0 : Math.max(0, Math.min(1, (end - now) / (end - start))) * 100}%`;
  }

  async refresh(): Promise<void> {
    const { tenant, session, run } = this.approval;
    const target = path`/api/tenants/${tenant}/budgets` + query({ session, run });
    // The tenant may have left the policy since.
    const budgets = api<BudgetUse[]>('GET', target).catch(() => []);
    await Promise.all([this.#timeline.refresh(), budgets.then((uses) => this.outcome ?? this.#showBudgets(uses))]);
  }

  async decide(approve: boolean): Promise<void> {
    if (!this.#decidable) return;
    this.#sending = true;
    this.#enable();
    try {
      const target = path`/api/approvals/${this.approval.id}/${approve ? 'approve' : 'decline'}`;
      const outcome = await api<ApprovalOutcome>('POST', target, { by: operatorName(), note: this.note.value });
      this.decidedAt = Date.now();
      this.#settle(sentence(fateOf(outcome)), approve ? 'approved' : 'declined');
    } catch (error) {
      const late = error instanceof ApiError && [404, 409].includes(error.status);
      if (late) this.#settle(`Your answer came too late. ${messageOf(error)}`);
      else this.#say(`${messageOf(error)} Your answer was not confirmed.`, 'declined');
    } finally {
      this.#sending = false;
      this.#enable();
    }
  }

  /** It has left the list of waiting calls. */
  async vanish(): Promise<void> {
    if (this.outcome || this.#sending) return;
    this.#settle('This call no longer waits.');
    const outcome = await api<ApprovalOutcome>('GET', path`/api/approvals/${this.approval.id}`).catch(() => undefined);
    if (outcome) this.#settle(sentence(`${fateOf(outcome)}${outcome.by ? ` by ${outcome.by}` : ''}`));
  }

  get #decidable(): boolean {
    return this.#armed && !this.#sending && !this.outcome;
  }

  #enable(): void {
    // Not `disabled`, which would drop the focus.
    for (const each of this.#buttons) each.ariaDisabled = `${!this.#decidable}`;
  }

  #settle(outcome: string, tone = ''): void {
    this.outcome = outcome;
    this.element.classList.add('settled');
    this.#say(outcome, tone);
    this.#enable();
    this.#changed();
  }

  #say(message: string, tone: string): void {
    this.#message.className = `message ${tone}`;
    setText(this.#message, message);
  }

  #impact(uses: BudgetUse[]): HTMLElement[] {
    const spends = new Map([['calls', 1], ...Object.entries(this.approval.spends)]);
    const rows = uses.flatMap((use) => {
      const added = spends.get(use.unit);
      if (!added) return [];
      const figures = `${formatUnits(use.used)} + ${formatUnits(added)} of ${formatUnits(use.limit)} ${use.unit}`;
      const heading = h('p', 'line', h('b', '', use.name), h('span', '', figures));
      return [h('div', '', heading, new Bar().show(use, added).element, h('p', 'muted', describeScope(use)))];
    });
    return rows.length > 0 ? [section('Budgets, if it goes', h('div', 'rows', ...rows))] : [];
  }
}

function decisionButton(label: string, key: string, tone: string, onclick: () => unknown): HTMLButtonElement {
  const element = Object.assign(button(label, onclick, tone), { ariaKeyShortcuts: `Shift+${key}` });
  element.append(h('kbd', { ariaHidden: 'true' }, `⇧${key}`));
  return element;
}

function describe(approval: Approval): (HTMLElement | false)[] {
  const { reason, rule, request, effect, verdict } = approval;
  const { listed, diff } = splitArguments(approval);
  const spends = describeSpends(approval.spends);
  const why = verdict === 'hold' ? 'Why it is held' : 'Why it asks';
  return [
    section(why, h('p', 'reason', multiline(reason), !!rule && h('code', '', rule))),
    !!request && section('The user asked', h('blockquote', '', multiline(request))),
    (listed.length > 0 || !diff) &&
      section('Arguments', listed.length > 0 ? valueList(listed) : h('p', 'muted', 'None.')),
    !!diff && section(`Change from ${approval.diff?.old} to ${approval.diff?.new}`, diffBlock(diff)),
    effect !== null && section('Effect, as previewed', anyValue(effect)),
    !!spends && section('Spends', h('p', 'spends', spends)),
  ];
}
