import type { BudgetUse } from '../../controls/ledger.ts';
import { path } from '../links.ts';
import { describeScope, formatSpan, formatUnits, parseUnits, UNITS_HINT } from '../wording.ts';
import { api, messageOf } from './api.ts';
import { Bar } from './bar.ts';
import { button, h, setText } from './dom.ts';

/** One budget of one tenant. Polling changes its figures, and never its editor. */
export class BudgetRow {
  readonly element: HTMLElement;
  readonly #target: string;
  readonly #changed: (use: BudgetUse) => void;
  readonly #bar = new Bar();
  readonly #scope = h('span', 'muted');
  readonly #used = h('span', 'figure');
  readonly #limit = button('', () => this.#edit(), 'limit');
  readonly #overridden = h('span', 'badge hold', 'overridden');
  readonly #input = h('input', { inputMode: 'decimal', ariaLabel: 'Limit', autocomplete: 'off' });
  readonly #unset = button("Use the policy's", () => this.#send('DELETE'), 'quiet');
  readonly #reset = button('', () => this.#confirmReset(), 'quiet');
  readonly #error = h('p', { className: 'error', role: 'alert' });
  readonly #editor = h('form', { className: 'editor', hidden: true });
  #use: BudgetUse;
  #resetAskedAt: number | undefined;

  constructor(tenant: string, use: BudgetUse, changed: (use: BudgetUse) => void) {
    this.#use = use;
    this.#changed = changed;
    this.#target = path`/api/tenants/${tenant}/budgets/${use.name}`;
    this.#limit.title = 'Change the limit';
    const cancel = button('Cancel', () => this.#close());
    this.#editor.append(this.#input, h('button', 'primary', 'Save'), cancel, this.#unset, this.#reset, this.#error);
    this.#editor.onsubmit = (event) => {
      event.preventDefault();
      const limit = parseUnits(this.#input.value);
      if (limit === undefined) setText(this.#error, UNITS_HINT);
      else void this.#send('PUT', '', { limit });
    };
    this.#editor.onkeydown = ({ key }) => {
      if (key === 'Escape') this.#close();
    };
    this.element = h(
      'div',
      { className: 'budget', role: 'group', ariaLabel: `${use.name} of ${tenant}` },
      h('div', 'about', h('span', '', h('b', '', use.name), this.#overridden), this.#scope),
      this.#bar.element,
      h('div', 'figures', this.#used, this.#limit),
      this.#editor,
    );
  }

  show(use: BudgetUse): void {
    this.#use = use;
    const counted = use.per === 'tenant';
    const resets = use.resetsAt ? ` · resets in ${formatSpan(Date.parse(use.resetsAt) - Date.now())}` : '';
    setText(this.#scope, describeScope(use) + resets);
    setText(this.#used, counted ? `${formatUnits(use.used)} of` : `each ${use.per}`);
    setText(this.#limit, `${formatUnits(use.limit)} ${use.unit}`);
    this.#bar.show(use).element.classList.toggle('uncounted', !counted);
    this.#overridden.hidden = !use.overridden;
    this.#unset.hidden = !use.overridden;
    this.#reset.hidden = !counted;
  }

  #edit(): void {
    this.#input.value = `${this.#use.limit}`;
    this.#resetAskedAt = undefined;
    setText(this.#reset, 'Reset use…');
    setText(this.#error, '');
    this.#editor.hidden = false;
    this.#input.select();
    this.#input.focus();
  }

  #close(): void {
    this.#editor.hidden = true;
    this.#limit.focus();
  }

  /** It cannot be undone, so it takes two presses that are no double click. */
  #confirmReset(): void {
    this.#resetAskedAt ??= Date.now();
    setText(this.#reset, `Really forget ${formatUnits(this.#use.used)} ${this.#use.unit}?`);
    if (Date.now() - this.#resetAskedAt > 400) void this.#send('POST', '/reset');
  }

  async #send(method: string, suffix = '', body?: object): Promise<void> {
    try {
      this.#changed(await api<BudgetUse>(method, this.#target + suffix, body));
      this.#close();
    } catch (error) {
      setText(this.#error, messageOf(error));
    }
  }
}
