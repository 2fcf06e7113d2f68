import { h } from './dom.ts';

/** How full a budget is, from 0. A limit of zero has no room. */
export function fullness({ used, limit }: { used: number; limit: number }): number {
  return limit > 0 ? used / limit : 1;
}

/** Use against a limit, with what one more call would add. */
export class Bar {
  readonly #used = h('i', 'used');
  readonly #added = h('i', 'added');
  readonly element = h('div', { className: 'bar', role: 'meter', ariaValueMin: '0' }, this.#used, this.#added);

  show({ name, used, limit }: { name: string; used: number; limit: number }, added = 0): this {
    const share = Math.min(1, fullness({ used, limit }));
    const total = fullness({ used: used + added, limit });
    this.#used.style.width = `${share * 100}%`;
    this.#added.style.width = `${(Math.min(1, total) - share) * 100}%`;
    this.element.dataset.tone = total >= 1 ? 'bad' : total >= 0.8 ? 'warn' : 'calm';
    Object.assign(this.element, { ariaLabel: name, ariaValueMax: `${limit}`, ariaValueNow: `${used}` });
    return this;
  }
}
