import { board } from './board.ts';
import { graph, health, ranking, stacked, stat } from './panels.ts';
import { metric, orZero, perMinute, RANGE, ratio, total } from './promql.ts';

const requests = metric('requests_total', ['tenant', 'model']);
const calls = (...matchers: string[]) => metric('tool_calls_total', ['tenant', 'tool'], ...matchers);
const observed = (...matchers: string[]) => metric('observed_calls_total', ['tenant', 'tool'], ...matchers);
const denied = calls('verdict="deny"');
const sumOf = (counter: string) => `(${orZero(total(counter, RANGE))})`;
// An observed verdict is counted as if it had been enforced, though its call went on. No tool stands for a whole reply.
const dispatched = `${sumOf(calls('verdict="allow"'))} + ${sumOf(observed('tool!=""'))}`;
const refused = `${sumOf(denied)} - ${sumOf(observed('verdict="deny"'))}`;
const waiting = (...matchers: string[]) =>
  `max by (tenant, verdict) (${metric('approvals_waiting', ['tenant'], ...matchers)})`;

export const overview = () =>
  board('overview', 'Traffic, verdicts, refusals and approvals.', {
    Now: [
      [
        stat('Replicas', 'Replicas that Prometheus can scrape.', 'count(tollcall_store_up)', {
          colours: ['red', [1, 'green']],
          empty: '0',
        }).height(3),
        health('Ollama', 'Whether every replica reaches Ollama.', 'tollcall_upstream_up', ['Down', 'Up']),
        health('Store', 'Whether every replica reaches the store.', 'tollcall_store_up', ['Down', 'Up']),
        health('Policy', 'Whether the policy file loaded at the last try.', 'tollcall_policy_ok', ['Broken', 'Loaded']),
        stat('Pauses', 'Pauses in force, for any tenant or tool.', 'max(tollcall_pauses)', {
          colours: ['green', [1, 'orange']],
        }).height(3),
        stat(
          'Alerts firing',
          'They are listed under Alerting, and in Prometheus.',
          orZero('count(ALERTS{alertname=~"Tollcall.*", alertstate="firing"})'),
          { colours: ['green', [1, 'red']] },
        ).height(3),
      ],
    ],
    Traffic: [
      [
        stat('Requests', 'In the time range.', orZero(total(requests, RANGE))),
        stat('Calls dispatched', 'Handed to the agent in the time range.', dispatched, {
          colours: ['green'],
        }).decimals(0),
        stat('Calls refused', 'Kept from the agent in the time range.', refused, {
          colours: ['green', [1, 'red']],
        }).decimals(0),
        stat(
          'Share refused',
          'Of the calls that were dispatched or refused.',
          orZero(ratio(refused, `${dispatched} + ${refused}`)),
          { unit: 'percentunit', colours: ['green', [0.1, 'yellow'], [0.3, 'red']] },
        ),
        stat('Approvals waiting', 'Calls that wait for an operator now.', orZero(`sum(${waiting('verdict="ask"')})`), {
          colours: ['green', [1, 'yellow']],
        }),
        stat(
          'Longest wait',
          'Age of the oldest call that waits for an operator.',
          orZero(`max(${metric('approval_oldest_seconds', ['tenant'])})`),
          { unit: 's', colours: ['green', [1, 'yellow'], [60, 'red']] },
        ),
      ],
      [
        stacked('Requests a minute', 'By outcome, or by kind of failure.', {
          '{{outcome}}': perMinute(requests, 'outcome'),
        }),
        stacked('Verdicts a minute', 'Enforced or observed. A call that waits gets a second verdict.', {
          '{{verdict}}': perMinute(calls(), 'verdict'),
        }),
      ],
    ],
    Refusals: [
      [
        ranking('Top refusal reasons', 'Enforced or observed.', '{{reason}}', `${total(denied, RANGE, 'reason')} > 0`, {
          colours: ['red'],
        }),
        ranking('Most refused tools', 'Enforced or observed.', '{{tool}}', `${total(denied, RANGE, 'tool')} > 0`, {
          colours: ['orange'],
        }),
        ranking(
          'Observed, not enforced',
          'What observe mode would have stopped in the time range.',
          '{{tool}}: {{verdict}}',
          `${total(observed(), RANGE, 'tool, verdict')} > 0`,
          { colours: ['purple'] },
        ),
      ],
    ],
    'Waits and failures': [
      [
        stacked('Calls waiting', 'For an operator (ask), the user (confirm) or a recall window (hold).', {
          '{{verdict}}': `sum by (verdict) (${waiting()})`,
        }),
        graph('Failures a minute', 'Of what the proxy depends on, for all tenants.', {
          'Ollama: {{kind}}': perMinute(metric('upstream_failures_total', []), 'kind'),
          'webhook: {{kind}}': perMinute(metric('webhook_failures_total', []), 'kind'),
          store: perMinute(metric('store_failures_total', [])),
        }),
      ],
    ],
  });
