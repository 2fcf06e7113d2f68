import { setImmediate as nextTurn } from 'node:timers/promises';
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import { clip, visible } from '../text/visible.ts';

const MODEL_SECONDS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640];
const OWN_SECONDS = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5];

/** What the replicas share, read from the store at each scrape. Every replica reports the same values. */
export interface SharedState {
  budgets: { tenant: string; name: string; unit: string; limit: number; used: number }[];
  approvals: { tenant: string; verdict: string; waitedSeconds: number }[];
  pauses: number;
}

export type Metrics = ReturnType<typeof createMetrics>;

/** Every metric, and the only module that knows the metrics library. */
export function createMetrics() {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, prefix: 'tollcall_', eventLoopMonitoringPrecision: 100 });
  const about = <L extends string>(name: string, help: string, labelNames: L[]) => ({
    name: `tollcall_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const counter = <L extends string>(name: string, help: string, ...labels: L[]) =>
    new Counter(about(`${name}_total`, help, labels));
  const gauge = <L extends string>(name: string, help: string, ...labels: L[]) => new Gauge(about(name, help, labels));
  const seconds = <L extends string>(name: string, help: string, buckets: number[], ...labels: L[]) =>
    new Histogram({ ...about(`${name}_seconds`, help, labels), buckets });

  const shared = {
    used: gauge('budget_used', 'Use of a tenant budget in its window.', 'tenant', 'budget', 'unit'),
    limit: gauge('budget_limit', 'Limit in force for a tenant budget.', 'tenant', 'budget', 'unit'),
    waiting: gauge('approvals_waiting', 'Calls that wait for a person or a recall window.', 'tenant', 'verdict'),
    oldest: gauge('approval_oldest_seconds', 'Age of the oldest call that waits for a person.', 'tenant'),
  };
  const pauses = gauge('pauses', 'Pauses in force.');
  const storeUp = gauge('store_up', 'Whether the store answered at this scrape.');

  return {
    requests: counter('requests', 'Requests, by outcome or kind of failure.', 'tenant', 'model', 'route', 'outcome'),
    calls: counter('tool_calls', 'Verdicts on tool calls.', 'tenant', 'tool', 'verdict', 'reason'),
    observed: counter('observed_calls', 'Verdicts that were recorded and not enforced.', 'tenant', 'tool', 'verdict'),
    repairs: counter('repairs', 'Slips repaired with no second model call.', 'tenant', 'model', 'kind'),
    reasks: counter('reasks', 'Times that the model was asked again.', 'tenant', 'model', 'reason'),
    spend: counter('spend', 'Amounts charged at dispatch.', 'tenant', 'tool', 'unit'),
    released: counter('released', 'Amounts given back after a declared failure.', 'tenant', 'tool', 'unit'),
    tokens: counter('tokens', 'Tokens that Ollama read (prompt) and wrote (output).', 'tenant', 'model', 'kind'),
    generation: counter('generation_seconds', 'Time that Ollama spent writing tokens.', 'tenant', 'model'),
    upstreamFailures: counter('upstream_failures', 'Failed requests to Ollama.', 'kind'),
    storeFailures: counter('store_failures', 'Times that the store could not answer.'),
    webhookFailures: counter('webhook_failures', 'Failed notifications, previews and deliveries.', 'kind'),
    reloads: counter('policy_reloads', 'Reloads of the policy file.', 'result'),
    policyOk: gauge('policy_ok', 'Whether the policy file loaded at the last try.'),
    upstreamUp: gauge('upstream_up', 'Whether Ollama answered at this scrape.'),
    firstToken: seconds('first_token', 'Time to the first chunk of a stream.', MODEL_SECONDS, 'tenant', 'model'),
    modelLatency: seconds('model_latency', 'Duration of one model call.', MODEL_SECONDS, 'tenant', 'model'),
    overhead: seconds('overhead', 'Time of a request outside the model and waits.', OWN_SECONDS, 'tenant'),
    toolLatency: seconds('tool_latency', 'Time from dispatch to result.', MODEL_SECONDS, 'tenant', 'tool'),
    modelLabel: boundedLabel(100),
    toolLabel: boundedLabel(200),
    contentType: registry.contentType,

    /** The exposition. `state` is absent if the store did not answer. */
    async render(state: SharedState | undefined): Promise<string> {
      for (const metric of Object.values(shared)) metric.reset();
      storeUp.set(state ? 1 : 0);
      if (state) pauses.set(state.pauses);
      for (const { tenant, name, unit, limit, used } of state?.budgets ?? []) {
        shared.used.set({ tenant, budget: name, unit }, used);
        shared.limit.set({ tenant, budget: name, unit }, limit);
      }
      for (const { tenant, verdict, waitedSeconds } of state?.approvals.toSorted(
        (a, b) => a.waitedSeconds - b.waitedSeconds,
      ) ?? []) {
        shared.waiting.inc({ tenant, verdict });
        if (verdict === 'ask') shared.oldest.set({ tenant }, waitedSeconds);
      }
      // With many tenants the whole takes a tenth of a second, which streams should not wait for.
      let text = '';
      for (const { name } of registry.getMetricsAsArray()) {
        text += `${await registry.getSingleMetricAsString(name)}\n\n`;
        await nextTurn();
      }
      return text;
    },
  };
}

/** Turns names that a client chose into label values: the first `size` keep their name, the rest are `other`. */
function boundedLabel(size: number): (name: string) => string {
  const labels = new Map<string, string>();
  return (name) => {
    if (!labels.has(name) && labels.size < size) labels.set(name, clip(visible(name), 80));
    return labels.get(name) ?? 'other';
  };
}
