import { clip } from '../../text/visible.ts';
import type { Decision } from '../shapes.ts';
import { explain } from '../wording.ts';
import { h } from './dom.ts';
import { clock } from './values.ts';

/** A decision in a feed. Only one that is out of the ordinary says why. */
export function decisionRow(decision: Decision, onclick: () => void): HTMLElement {
  const routine = decision.event === 'dispatched' && ['risk', 'rule'].includes(decision.reason) && !decision.observed;
  const call = h('span', 'summary', toolName(decision), ` ${argumentSummary(decision)}`);
  return h(
    'button',
    { type: 'button', className: 'row', onclick },
    clock(decision.time),
    eventBadge(decision),
    h('span', 'what', call, !routine && h('span', 'why', explain(decision).replaceAll('\n', ' '))),
    h('span', 'muted tenant', decision.tenant),
  );
}

export function eventBadge({ event, observed, verdict }: Decision): HTMLElement {
  return observed ? h('span', 'badge observed', `would ${verdict}`) : h('span', `badge ${event}`, event);
}

export function toolName({ tool }: Decision): HTMLElement {
  return tool ? h('b', 'tool', tool) : h('b', '', 'The whole reply');
}

/** The arguments on one line. */
export function argumentSummary({ arguments: values }: { arguments: Decision['arguments'] }): string {
  const parts = Object.entries(values).map(([name, value]) => `${name}: ${clip(JSON.stringify(value), 80)}`);
  return clip(parts.join(', '), 200);
}
