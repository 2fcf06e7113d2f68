import { board } from './board.ts';
import { type Colours, graph, ranking, stat } from './panels.ts';
import { metric, orZero, POINT, quantile, RANGE, ratio, type Span, total } from './promql.ts';

const SECONDS = { unit: 's' };
const SHARE = { unit: 'percentunit' };
const SLIPS: Colours = ['green', [0.1, 'yellow'], [0.3, 'red']];

const byModel = (name: string, ...matchers: string[]) => metric(name, ['tenant', 'model'], ...matchers);
const latency = byModel('model_latency_seconds_bucket');
const firstToken = byModel('first_token_seconds_bucket');
const overhead = metric('overhead_seconds_bucket', ['tenant']);
const repairs = byModel('repairs_total');
const reasks = byModel('reasks_total');

const perModelCall = (counter: string, span: Span, by?: string) =>
  ratio(total(counter, span, by), total(byModel('model_latency_seconds_count'), span, by));

const speed = (span: Span, by?: string) =>
  ratio(
    total(byModel('tokens_total', 'kind="output"'), span, by),
    total(byModel('generation_seconds_total'), span, by),
  );

const spread = (buckets: string, by: string) => ({
  [`{{${by}}} median`]: quantile(0.5, buckets, POINT, by),
  [`{{${by}}} p95`]: quantile(0.95, buckets, POINT, by),
});

export const models = () =>
  board('models', "Latency, tokens a second, repairs, re-asks and the proxy's overhead.", {
    'In the time range': [
      [
        stat('Latency, p95', 'Of one model call.', quantile(0.95, latency, RANGE), SECONDS),
        stat('First token, p95', 'Of streamed replies.', quantile(0.95, firstToken, RANGE), SECONDS),
        stat('Tokens a second', 'Output tokens, over the time spent writing them.', speed(RANGE)),
        stat('Repair rate', 'Repairs for each model call.', orZero(perModelCall(repairs, RANGE)), {
          ...SHARE,
          colours: SLIPS,
        }),
        stat('Re-ask rate', 'Share of model calls that were re-asks.', orZero(perModelCall(reasks, RANGE)), {
          ...SHARE,
          colours: SLIPS,
        }),
        stat(
          'Overhead, p95',
          'Time of a request outside the model and waits.',
          quantile(0.95, overhead, RANGE),
          SECONDS,
        ),
      ],
    ],
    Speed: [
      [
        graph('Latency', 'Of one model call.', spread(latency, 'model'), SECONDS),
        graph('Time to first token', 'Includes loading a cold model.', spread(firstToken, 'model'), SECONDS),
        graph('Tokens a second by model', 'While the model writes.', { '{{model}}': speed(POINT, 'model') }),
      ],
    ],
    'Repairs and re-asks': [
      [
        graph(
          'Repair rate by model',
          'Slips put right with no second model call, for each model call.',
          { '{{model}}': perModelCall(repairs, POINT, 'model') },
          SHARE,
        ),
        graph(
          'Re-ask rate by model',
          'Share of model calls that were re-asks.',
          { '{{model}}': perModelCall(reasks, POINT, 'model') },
          SHARE,
        ),
      ],
      [
        ranking('Repairs by kind', 'In the time range.', '{{kind}}', `${total(repairs, RANGE, 'kind')} > 0`),
        ranking('Re-asks by reason', 'In the time range.', '{{reason}}', `${total(reasks, RANGE, 'reason')} > 0`, {
          colours: ['orange'],
        }),
      ],
    ],
    'The proxy and the tools': [
      [
        graph(
          'Overhead',
          'Time of a request outside the model and waits.',
          { median: quantile(0.5, overhead, POINT), p95: quantile(0.95, overhead, POINT) },
          SECONDS,
        ),
        graph(
          'CPU by replica',
          'Share of one core.',
          { '{{instance}}': `rate(tollcall_process_cpu_seconds_total[${POINT.duration}])` },
          SHARE,
        ),
        graph(
          'Memory by replica',
          'Resident size.',
          { '{{instance}}': 'tollcall_process_resident_memory_bytes' },
          { unit: 'bytes' },
        ),
        graph(
          'Tool latency',
          'From dispatch until the agent sends the result.',
          spread(metric('tool_latency_seconds_bucket', ['tenant', 'tool']), 'tool'),
          SECONDS,
        ),
      ],
    ],
  });
