import { planStart } from '../../guards/plans.ts';
import { Holdback } from '../../repair/holdback.ts';
import { append } from '../../text/append.ts';

const SETTLED_PLAN = 64;

/** Sorts a model's text, as it comes, into what may be shown at once and what must wait for the reply's end. */
export class TextScreen {
  /** What may be shown, so far. */
  shown = '';
  /** From where a plan may start. */
  plan = '';
  readonly toolNames: readonly string[];
  readonly #holdback: Holdback;
  readonly #holdsPlans: boolean;

  constructor(toolNames: readonly string[], holdsPlans: boolean) {
    this.toolNames = toolNames;
    this.#holdback = new Holdback(toolNames);
    this.#holdsPlans = holdsPlans;
  }

  /** Answers the part that may be shown now. */
  push(text: string): string {
    if (!this.#holdsPlans) return this.#show(text);
    // A backtick or a bracket at the end of a chunk may turn out to be prose, so a short start is judged again.
    const pending = append(this.plan, text);
    const start = this.plan.length > SETTLED_PLAN ? 0 : planStart(pending);
    this.plan = start < 0 ? '' : pending.slice(start);
    return this.#show(start < 0 ? pending : pending.slice(0, start));
  }

  /** Says that the text is no plan. Answers the part that may be shown now. */
  noPlan(): string {
    const { plan } = this;
    this.plan = '';
    return this.#show(plan);
  }

  get whole(): string {
    return this.shown + this.held + this.plan;
  }

  /** What may be a call written as text. */
  get held(): string {
    return this.#holdback.rest();
  }

  #show(text: string): string {
    const shown = text === '' ? '' : this.#holdback.push(text);
    this.shown = append(this.shown, shown);
    return shown;
  }
}
