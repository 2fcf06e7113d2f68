import type { Decision } from '../shapes.ts';
import { EVENTS, REASONS } from '../wording.ts';
import { messageOf } from './api.ts';
import { decisionRow } from './decision-row.ts';
import { arrange, button, emptyState, fill, h, setText, toast } from './dom.ts';
import { Journal } from './journal.ts';
import { suggestTenants } from './pauses.ts';
import { Timeline } from './timeline.ts';
import type { View } from './view.ts';

const SIZE = 100;
/** The feed holds still for this long after the pointer has moved over it. */
const STILL = 3000;

/** The live feed, and the timeline of the run that a decision belongs to. */
export class DecisionsView implements View {
  readonly #filters = {
    tool: field('Tool', 'tool-names'),
    tenant: field('Tenant', 'tenant-names'),
    event: choice('Event', EVENTS),
    reason: choice('Reason', Object.keys(REASONS).sort()),
  };
  readonly #feed = h('div', 'card feed');
  readonly #news = button('', () => this.#catchUp(), 'primary news');
  readonly #older = button('Show older', () => this.#read(this.#journal.readOlder()), 'quiet more');
  readonly #panel = h('aside', { className: 'card run', ariaLabel: 'Run', hidden: true });
  readonly #none = emptyState('No decisions yet', 'Each tool call that passes through the proxy appears here.');
  readonly #noMatch = emptyState('Nothing fits these filters', 'Tool and tenant names must match exactly.');
  readonly element: HTMLElement;
  #journal = new Journal({}, SIZE);
  #rows = new Map<string, HTMLElement>();
  #timeline: Timeline | undefined;
  /** The id of the decision whose run is open. */
  #selected = '';
  #pointedAt = 0;

  readonly keys = {
    '/': () => this.#filters.tool.focus(),
    j: () => this.#move(1),
    k: () => this.#move(-1),
    Escape: () => this.#close(),
  };

  constructor() {
    let typing: number | undefined;
    const oninput = () => {
      clearTimeout(typing);
      typing = window.setTimeout(() => this.#filter(), 300);
    };
    this.#filters.tenant.onfocus = suggestTenants;
    this.#news.hidden = true;
    this.#feed.onpointermove = () => {
      this.#pointedAt = Date.now();
    };
    const toolbar = h('div', { className: 'toolbar', oninput }, ...Object.values(this.#filters));
    this.element = h('div', 'decisions-view', toolbar, h('div', 'split', this.#feed, this.#panel), this.#news);
  }

  async refresh(): Promise<void> {
    await Promise.all([this.#journal.poll(), this.#timeline?.refresh()]);
    const reading = scrollY > 80 || (this.#feed.matches(':hover') && Date.now() - this.#pointedAt < STILL);
    if (!reading || this.#rows.size === 0) return this.#draw();
    const shown = this.#journal.decisions.findIndex(({ id }) => this.#rows.has(id));
    const count = shown < 0 ? this.#journal.decisions.length : shown;
    setText(this.#news, `Show ${count}${shown < 0 ? ' or more' : ''} new`);
    this.#news.hidden = count === 0;
  }

  #catchUp(): void {
    scrollTo(0, 0);
    this.#draw();
  }

  #filter(): void {
    const values = Object.entries(this.#filters).map(([name, { value }]) => [name, value.trim()]);
    this.#journal = new Journal(Object.fromEntries(values), SIZE);
    this.#read(this.#journal.poll());
  }

  #read(reading: Promise<void>): void {
    reading.then(
      () => this.#draw(),
      (error) => toast(messageOf(error)),
    );
  }

  #draw(): void {
    const { decisions, hasOlder, loaded } = this.#journal;
    if (!loaded) return;
    this.#news.hidden = true;
    const row = (decision: Decision) => this.#rows.get(decision.id) ?? decisionRow(decision, () => this.open(decision));
    this.#rows = new Map(decisions.map((decision) => [decision.id, row(decision)]));
    const filtered = Object.values(this.#filters).some(({ value }) => value !== '');
    const end = decisions.length === 0 ? [filtered ? this.#noMatch : this.#none] : hasOlder ? [this.#older] : [];
    arrange(this.#feed, [...this.#rows.values(), ...end]);
    this.#select(this.#selected);
  }

  #move(by: 1 | -1): void {
    const rows = [...this.#rows.values()];
    const row = rows[Math.max(0, [...this.#rows.keys()].indexOf(this.#selected) + by)];
    row?.focus();
    row?.click();
  }

  /** Shows the timeline of the decision's run. */
  open(decision: Decision): void {
    this.#select(decision.id);
    const timeline = new Timeline(decision, decision.id);
    this.#timeline = timeline;
    const title = h(
      'div',
      '',
      h('h2', '', 'Why did it do that?'),
      h('p', 'muted', 'Every decision of this run, in order.'),
    );
    const names = (['tenant', 'session', 'run'] as const).flatMap((name) => [
      h('dt', '', name),
      h('dd', '', decision[name]),
    ]);
    fill(this.#panel, [
      h(
        'header',
        '',
        title,
        button('Close', () => this.#close(), 'quiet'),
      ),
      h('dl', 'facts', ...names),
      timeline.element,
    ]);
    this.#panel.hidden = false;
    timeline.refresh().then(
      () => timeline.element.querySelector('[open]')?.scrollIntoView({ block: 'nearest' }),
      (error) => toast(messageOf(error)),
    );
  }

  #close(): void {
    this.#rows.get(this.#selected)?.focus();
    this.#select('');
    this.#timeline = undefined;
    this.#panel.hidden = true;
  }

  #select(selected: string): void {
    this.#selected = selected;
    for (const [id, row] of this.#rows) row.ariaCurrent = id === selected ? 'true' : null;
  }
}

function field(label: string, suggestions: string): HTMLInputElement {
  const input = h('input', { type: 'search', placeholder: label, ariaLabel: label, maxLength: 256 });
  input.setAttribute('list', suggestions);
  return input;
}

function choice(label: string, values: readonly string[]): HTMLSelectElement {
  const any = h('option', { value: '' }, `Any ${label.toLowerCase()}`);
  return h('select', { ariaLabel: label }, any, ...values.map((value) => h('option', { value }, value)));
}
