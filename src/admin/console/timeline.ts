import type { Decision } from '../shapes.ts';
import { describeSpends, explain } from '../wording.ts';
import { argumentSummary, eventBadge, toolName } from './decision-row.ts';
import { arrange, h, multiline } from './dom.ts';
import { Journal } from './journal.ts';
import { anyValue, clock, section, valueList } from './values.ts';

const SIZE = 200;

/** Every decision of one run, oldest first, each with its reason. */
export class Timeline {
  readonly element = h('ol', 'timeline');
  readonly #journal: Journal;
  readonly #opened: string | undefined;
  readonly #cut = h('li', 'muted', `Only the latest ${SIZE} decisions are shown; "tollcall log --run" has all.`);
  #steps = new Map<string, HTMLElement>();

  /** `opened` is the id of the decision to unfold. */
  constructor({ tenant, session, run }: { tenant: string; session: string; run: string }, opened?: string) {
    this.#journal = new Journal({ tenant, session, run }, SIZE);
    this.#opened = opened;
  }

  async refresh(): Promise<void> {
    await this.#journal.poll();
    const { decisions, hasOlder } = this.#journal;
    this.#steps = new Map(
      decisions.toReversed().map((each) => [each.id, this.#steps.get(each.id) ?? step(each, each.id === this.#opened)]),
    );
    arrange(this.element, [...(hasOlder ? [this.#cut] : []), ...this.#steps.values()]);
  }
}

function step(decision: Decision, open: boolean): HTMLElement {
  const { event, verdict, reason, rule, effect, repairs, model, truncated } = decision;
  const spends = describeSpends(decision.spends);
  const entries = Object.entries(decision.arguments);
  const facts = [
    ['Verdict', `${verdict} (${reason})`],
    ['Rule', rule],
    [event === 'dispatched' ? 'Spent' : event === 'released' ? 'Given back' : 'Would spend', spends],
    ['Repaired', repairs?.join(', ')],
    ['Model', model],
  ].flatMap(([name, value]) => (value ? [h('dt', '', name), h('dd', '', value)] : []));
  const summary = h(
    'summary',
    '',
    h('span', 'line', toolName(decision), eventBadge(decision), clock(decision.time)),
    h('span', 'summary', argumentSummary(decision)),
    h('span', 'why', multiline(explain(decision))),
  );
  const details = h(
    'details',
    { open },
    summary,
    entries.length > 0 && section(truncated ? 'Arguments, shortened' : 'Arguments', valueList(entries)),
    effect !== undefined && effect !== null && section('Effect', anyValue(effect)),
    h('dl', 'facts', ...facts),
  );
  return h('li', decision.observed ? 'observed' : event, details);
}
