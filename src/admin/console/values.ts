import type { Json } from '../../json/json.ts';
import type { DiffLine } from '../diff.ts';
import { h, multiline } from './dom.ts';

/** A longer diff is one block of text, which a browser lays out much faster. */
const MAX_DIFF_ROWS = 2000;

/** Named values in full. Quotes tell the text "5" from the number 5. */
export function valueList(entries: [string, Json][]): HTMLElement {
  const list = h('dl', 'values');
  for (const [name, value] of entries) list.append(h('dt', '', name), h('dd', '', valueText(value)));
  return list;
}

export function anyValue(value: Json): HTMLElement {
  const isRecord = typeof value === 'object' && value !== null && !Array.isArray(value);
  return valueList(isRecord && Object.keys(value).length > 0 ? Object.entries(value) : [['value', value]]);
}

function valueText(value: Json): HTMLElement {
  if (typeof value === 'string' && value.includes('\n')) return h('pre', 'prose', multiline(value));
  if (typeof value === 'string') return h('pre', 'string', multiline(`"${value}"`));
  const flat = JSON.stringify(value);
  return h('pre', typeof value, multiline(flat.length <= 70 ? flat : JSON.stringify(value, null, 2)));
}

export function diffBlock(lines: DiffLine[]): HTMLElement {
  if (lines.length > MAX_DIFF_ROWS) {
    return h('pre', 'diff', multiline(lines.map(({ sign, text }) => `${sign} ${text}`).join('\n')));
  }
  const tags = { ' ': 'div', '-': 'del', '+': 'ins' } as const;
  const rows = lines.map(({ sign, text }) =>
    h(tags[sign], '', h('span', 'sign', sign), h('span', '', multiline(text))),
  );
  return h('div', 'diff', ...rows);
}

export function section(title: string, content: Node): HTMLElement {
  return h('section', 'part', h('h3', '', title), content);
}

/** The time of day, with the date unless it is today. */
export function clock(time: string): HTMLElement {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString([], {
    ...(today ? { second: '2-digit' } : { month: 'short', day: 'numeric' }),
    ...{ hour: '2-digit', minute: '2-digit', hourCycle: 'h23' },
  });
  return h('time', { dateTime: time, title: date.toLocaleString() }, text);
}
