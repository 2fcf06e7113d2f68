import type { BudgetUse } from '../../controls/ledger.ts';
import type { TenantBudgets } from '../shapes.ts';
import { formatUnits } from '../wording.ts';
import { api } from './api.ts';
import { fullness } from './bar.ts';
import { BudgetRow } from './budget-row.ts';
import { arrange, button, emptyState, h, setText } from './dom.ts';
import { openPause } from './pauses.ts';
import type { View } from './view.ts';

/** Tenants drawn at first, and added by each "Show more". */
const PAGE = 20;
const REFRESH = 2500;

interface Card {
  element: HTMLElement;
  header: HTMLElement;
  rows: Map<string, BudgetRow>;
}

/** Each tenant's budgets. The order is set when the person searches or sorts, and polling leaves it alone. */
export class BudgetsView implements View {
  readonly #search = h('input', { type: 'search', placeholder: 'Find a tenant', ariaLabel: 'Find a tenant' });
  readonly #sort = h(
    'select',
    { ariaLabel: 'Order' },
    h('option', { value: 'fullest' }, 'Fullest first'),
    h('option', { value: 'name' }, 'By name'),
  );
  readonly #summary = h('span', 'muted');
  readonly #list = h('div', 'tenants');
  readonly #more = button('Show more', () => this.#draw(this.#shown + PAGE), 'quiet more');
  readonly #none = emptyState('No budgets', 'Add some under ', h('code', '', 'budgets'), ' in the policy file.');
  readonly #noMatch = emptyState('No tenant has that name', 'Try a part of it.');
  readonly element = h(
    'div',
    'budgets-view',
    h('div', { className: 'toolbar', oninput: () => this.#reorder() }, this.#search, this.#sort, this.#summary),
    this.#list,
  );
  readonly keys = { '/': () => this.#search.focus() };
  #budgets = new Map<string, BudgetUse[]>();
  #order = new Set<string>();
  #cards = new Map<string, Card>();
  #shown = PAGE;
  #readAt = 0;
  #edits = 0;

  async refresh(): Promise<void> {
    if (Date.now() - this.#readAt < REFRESH) return;
    const edits = this.#edits;
    const all = await api<TenantBudgets[]>('GET', '/api/budgets');
    // An answer from before an edit would show the old limit again.
    if (edits !== this.#edits) return;
    const returned = Date.now() - this.#readAt > 4 * REFRESH && !this.#list.querySelector('form:not([hidden])');
    this.#readAt = Date.now();
    this.#budgets = new Map(all.filter(({ budgets }) => budgets.length > 0).map((each) => [each.tenant, each.budgets]));
    if (returned) this.#order.clear();
    this.#draw();
  }

  #reorder(): void {
    this.#order.clear();
    this.#draw(PAGE);
  }

  #draw(count = this.#shown): void {
    this.#shown = count;
    const ranked = Array.from(this.#budgets, ([tenant, uses]) => ({
      tenant,
      peak: Math.max(0, ...uses.filter(({ per }) => per === 'tenant').map(fullness)),
    }));
    if (this.#sort.value === 'fullest') ranked.sort((a, b) => b.peak - a.peak);
    for (const { tenant } of ranked) this.#order.add(tenant);
    const wanted = this.#search.value.trim().toLowerCase();
    const found = [...this.#order].filter((name) => this.#budgets.has(name) && name.toLowerCase().includes(wanted));

    const tenants = `${formatUnits(found.length)} ${found.length === 1 ? 'tenant' : 'tenants'}`;
    const near = ranked.filter(({ peak }) => peak >= 0.8).length;
    setText(this.#summary, near > 0 && !wanted ? `${tenants} · ${near} at 80% or more of a budget` : tenants);

    this.#cards = new Map(found.slice(0, count).map((tenant) => [tenant, this.#card(tenant)]));
    const empty = this.#budgets.size === 0 ? this.#none : this.#noMatch;
    const end = found.length === 0 ? [empty] : found.length > count ? [this.#more] : [];
    arrange(this.#list, [...Array.from(this.#cards.values(), ({ element }) => element), ...end]);
  }

  #card(tenant: string): Card {
    const card = this.#cards.get(tenant) ?? newCard(tenant);
    const uses = this.#budgets.get(tenant) ?? [];
    card.rows = new Map(
      uses.map((use) => {
        const row = card.rows.get(use.name) ?? new BudgetRow(tenant, use, (changed) => this.#replace(tenant, changed));
        row.show(use);
        return [use.name, row];
      }),
    );
    arrange(card.element, [card.header, ...Array.from(card.rows.values(), ({ element }) => element)]);
    return card;
  }

  #replace(tenant: string, changed: BudgetUse): void {
    this.#edits++;
    const uses = this.#budgets.get(tenant) ?? [];
    this.#budgets.set(
      tenant,
      uses.map((use) => (use.name === changed.name ? changed : use)),
    );
    this.#draw();
  }
}

function newCard(tenant: string): Card {
  const pause = button('Pause…', () => openPause(tenant), 'quiet');
  return { element: h('section', 'card'), header: h('header', '', h('h2', '', tenant), pause), rows: new Map() };
}
