import type { Approval } from '../../approvals/approval.ts';
import { describeDeadline } from '../wording.ts';
import { Call } from './call.ts';
import { argumentSummary } from './decision-row.ts';
import { arrange, button, h, setText } from './dom.ts';
import type { Idle } from './idle.ts';
import type { View } from './view.ts';

/** How long your own decision stays on screen when nothing else waits. */
const LINGER = 4000;

interface Entry {
  approval: Approval;
  row: HTMLButtonElement;
  deadline: HTMLElement;
  /** Built when it is first opened, and kept with its note. */
  call?: Call;
  gone?: boolean;
}

/**
 * The queue, and one call in full. Only the person changes which call is open: one that is decided elsewhere
 * stays, with its buttons off. New calls join the end of the queue.
 */
export class WaitingView implements View {
  readonly #queue = h('div', { className: 'queue', role: 'group', ariaLabel: 'Waiting calls' });
  readonly #idle: Idle;
  readonly element = h('div', 'waiting-view');
  readonly #entries = new Map<string, Entry>();
  readonly #now: () => number;
  #open: Entry | undefined;

  readonly keys = {
    j: () => this.#move(1),
    k: () => this.#move(-1),
    n: () => this.#open?.call?.note.focus(),
    A: () => this.#open?.call?.decide(true),
    D: () => this.#open?.call?.decide(false),
  };

  constructor(now: () => number, idle: Idle) {
    this.#idle = idle;
    this.#now = now;
    setInterval(() => this.#tick(), 250);
  }

  async refresh(): Promise<void> {
    await (this.#open?.call ?? this.#idle).refresh();
  }

  update(approvals: Approval[]): void {
    const ids = new Set(approvals.map(({ id }) => id));
    for (const approval of approvals) if (!this.#entries.has(approval.id)) this.#add(approval);
    for (const [id, entry] of this.#entries) {
      if (ids.has(id)) continue;
      entry.gone = true;
      void entry.call?.vanish();
      // No row moves while the pointer is among them.
      if (entry !== this.#open && !this.#queue.matches(':hover')) this.#entries.delete(id);
    }
    if (this.#isStale(this.#open?.call, approvals.length)) this.#show(undefined);
    if (!this.#open) this.#show(this.#firstWaiting());
    this.#draw();
  }

  /** Whether the open call is over and nobody can be about to answer it. */
  #isStale(call: Call | undefined, waiting: number): boolean {
    if (!call?.outcome) return false;
    if (call.decidedAt) return (waiting === 0 || document.hidden) && Date.now() - call.decidedAt > LINGER;
    return call.note.value === '' && !this.element.isConnected;
  }

  #add(approval: Approval): void {
    const deadline = h('span', 'muted due');
    const row = h(
      'button',
      { type: 'button', className: 'row', onclick: () => this.#show(entry) },
      h('span', 'line', h('b', 'tool', approval.tool), h('span', `badge ${approval.verdict}`, approval.verdict)),
      h('span', 'summary', argumentSummary(approval) || 'no arguments'),
      h('span', 'line', h('span', 'muted', approval.tenant), deadline),
    );
    const entry: Entry = { approval, row, deadline };
    this.#entries.set(approval.id, entry);
  }

  #firstWaiting(): Entry | undefined {
    return [...this.#entries.values()].find(isWaiting);
  }

  #move(by: 1 | -1): void {
    const entries = by === 1 ? [...this.#entries.values()] : [...this.#entries.values()].reverse();
    const next = entries.slice(this.#open ? entries.indexOf(this.#open) + 1 : 0).find(isWaiting);
    if (next || !isWaiting(this.#open)) this.#show(next ?? this.#firstWaiting());
    this.#open?.row.focus();
  }

  #show(entry: Entry | undefined): void {
    if (entry === this.#open || (entry?.gone && !entry.call)) return;
    this.#open = entry;
    if (entry) {
      const next = button('Continue', () => this.#move(1), 'next');
      entry.call ??= new Call(entry.approval, next, () => this.#draw());
      entry.call.arm();
      // The next poll reports a failure.
      entry.call.refresh().catch(() => {});
    }
    this.#draw();
  }

  #draw(): void {
    const entries = [...this.#entries.values()];
    for (const entry of entries) {
      entry.row.ariaCurrent = entry === this.#open ? 'true' : null;
      entry.row.classList.toggle('gone', !isWaiting(entry));
    }
    arrange(
      this.#queue,
      entries.map(({ row }) => row),
    );
    arrange(this.element, this.#open?.call ? [this.#queue, this.#open.call.element] : [this.#idle.element]);
    this.#tick();
  }

  #tick(): void {
    const now = this.#now();
    for (const entry of this.#entries.values()) {
      const short = describeDeadline(entry.approval, now).split(';')[0] ?? '';
      setText(entry.deadline, isWaiting(entry) ? short : 'no longer waits');
    }
    this.#open?.call?.tick(now);
  }
}

function isWaiting(entry: Entry | undefined): boolean {
  return !!entry && !entry.gone && !entry.call?.outcome;
}
