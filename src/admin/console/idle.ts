import type { Decision } from '../shapes.ts';
import { decisionRow } from './decision-row.ts';
import { arrange, emptyState, h } from './dom.ts';
import { Journal } from './journal.ts';
import { section } from './values.ts';

/** What the first tab shows while nothing waits: that all is well, and the latest decisions. */
export class Idle {
  readonly #journal = new Journal({}, 6);
  readonly #feed = h('div', 'card feed');
  readonly #latest = Object.assign(section('Latest decisions', this.#feed), { hidden: true });
  readonly element = h(
    'div',
    'idle',
    emptyState('Nothing is waiting', 'A call that asks or is held appears here.'),
    this.#latest,
  );
  readonly #explain: (decision: Decision) => void;
  #rows = new Map<string, HTMLElement>();

  constructor(explain: (decision: Decision) => void) {
    this.#explain = explain;
  }

  async refresh(): Promise<void> {
    await this.#journal.poll();
    if (this.#feed.matches(':hover, :focus-within')) return;
    const row = (decision: Decision) =>
      this.#rows.get(decision.id) ?? decisionRow(decision, () => this.#explain(decision));
    this.#rows = new Map(this.#journal.decisions.map((decision) => [decision.id, row(decision)]));
    arrange(this.#feed, [...this.#rows.values()]);
    this.#latest.hidden = this.#rows.size === 0;
  }
}
