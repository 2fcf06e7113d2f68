import { planStart } from '../guards/plans.ts';
import { Holdback } from '../repair/holdback.ts';

/** Sorts a model's text, as it comes, into what may be shown at once and what must wait for the reply's end. */
export class TextScreen {
  /** What may be shown, so far. */
  shown = '';
  /** From where a plan may start. */
  plan = '';
  readonly #holdback: Holdback;
  readonly #holdsPlans: boolean;

  constructor(toolNames: readonly string[], holdsPlans: boolean) {
    this.#holdback = new Holdback(toolNames);
    this.#holdsPlans = holdsPlans;
  }

  /** Answers the part that may be shown now. */
  push(text: string): string {
    const start = !this.#holdsPlans ? -1 : this.plan === '' ? planStart(text) : 0;
    if (start >= 0) this.plan += text.slice(start);
    return this.#show(start < 0 ? text : text.slice(0, start));
  }

  /** Says that the text is no plan. Answers the part that may be shown now. */
  noPlan(): string {
    const { plan } = this;
    this.plan = '';
    return this.#show(plan);
  }

  /** What may be a call written as text. */
  get held(): string {
    return this.#holdback.rest();
  }

  #show(text: string): string {
    const shown = text === '' ? '' : this.#holdback.push(text);
    this.shown += shown;
    return shown;
  }
}
