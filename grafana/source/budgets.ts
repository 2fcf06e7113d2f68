import { board } from './board.ts';
import { type Colours, graph, ranking, stat, table } from './panels.ts';
import { metric, orZero, perMinute, RANGE, ratio, total } from './promql.ts';

const BY_BUDGET = 'by (tenant, budget, unit)';
const LEGEND = '{{tenant}}: {{budget}}';
const FULLNESS: Colours = ['green', [0.75, 'yellow'], [0.9, 'red']];
const URGENCY: Colours = ['red', [3600, 'yellow'], [86_400, 'green']];

// Every replica reports the same budgets, so one value is taken, never a sum.
const usedByReplica = metric('budget_used', ['tenant']);
const used = `max ${BY_BUDGET} (${usedByReplica})`;
const limit = `max ${BY_BUDGET} (${metric('budget_limit', ['tenant'])})`;
const share = ratio(used, limit);
// Measured from the lowest point, so that a window that resets does not give a negative rate.
const burnPerHour = `4 * (${used} - min ${BY_BUDGET} (min_over_time(${usedByReplica}[15m])))`;
const secondsLeft = `(0 * (${used} >= ${limit}) or ${ratio(`3600 * (${limit} - ${used})`, burnPerHour)})`;

const byTool = (name: string) => metric(name, ['tenant', 'tool']);
const charged = total(byTool('spend_total'), RANGE, 'tool, unit');

export const budgets = () =>
  board('budgets', 'Use against limit, burn rate and time until exhausted.', {
    'Tenant budgets': [
      [
        stat('Fullest budget', 'The largest share of a limit that is used.', `max(${share})`, {
          unit: 'percentunit',
          colours: FULLNESS,
          empty: 'No budgets',
        }),
        stat('Next to run out', 'At the burn rate of the last 15 minutes.', `min(${secondsLeft})`, {
          unit: 'dtdurations',
          colours: ['text', [0, 'red'], [3600, 'yellow'], [86_400, 'green']],
          empty: 'None in use',
        }),
        stat('Budgets nearly spent', 'At 90% of the limit or more.', orZero(`count(${share} >= 0.9)`), {
          colours: ['green', [1, 'red']],
        }),
        stat(
          'Calls over a budget',
          'Refused or observed in the time range, for run and session budgets too.',
          orZero(total(metric('tool_calls_total', ['tenant', 'tool'], 'verdict="deny"', 'reason="budget"'), RANGE)),
          { colours: ['green', [1, 'orange']] },
        ).decimals(0),
      ],
      [
        table('Budgets', 'The time left assumes the burn rate of the last 15 minutes, and no reset of the window.', {
          Used: { expr: used },
          Limit: { expr: limit },
          Share: { expr: share, unit: 'percentunit', colours: FULLNESS },
          'Burn an hour': { expr: burnPerHour },
          'Time until exhausted': { expr: secondsLeft, unit: 'dtdurations', colours: URGENCY },
        }),
      ],
      [
        ranking('Closest to the limit', 'Use against limit, now.', LEGEND, share, {
          unit: 'percentunit',
          colours: FULLNESS,
        }).max(1),
        graph(
          'Use against limit',
          'Falls when a window slides or resets, or a spend is released.',
          { [LEGEND]: share },
          { unit: 'percentunit', colours: FULLNESS },
        ).axisSoftMax(1),
        graph(
          'Burn rate',
          'Share of the limit used an hour, over the last 15 minutes.',
          { [LEGEND]: ratio(burnPerHour, limit) },
          { unit: 'percentunit' },
        ),
      ],
    ],
    Spending: [
      [
        table('Spend by tool', 'Charged at dispatch and given back after a declared failure, in the time range.', {
          Charged: { expr: charged },
          Released: { expr: `${total(byTool('released_total'), RANGE, 'tool, unit')} or 0 * ${charged}` },
        }),
        graph('Spend a minute', 'Each line is in its own unit.', {
          '{{tool}}: {{unit}}': perMinute(byTool('spend_total'), 'tool, unit'),
        }),
        graph('Tokens a minute', 'Prompt and output together.', {
          '{{tenant}}': perMinute(metric('tokens_total', ['tenant', 'model']), 'tenant'),
        }),
      ],
    ],
  });
