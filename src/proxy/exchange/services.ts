import type { Approvals } from '../../approvals/approvals.ts';
import type { Controls } from '../../controls/controls.ts';
import type { ModelCatalog } from '../../ollama/models.ts';
import type { Upstream } from '../../ollama/upstream.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Store } from '../../store/store.ts';
import type { Log } from '../../telemetry/log.ts';
import type { Metrics } from '../../telemetry/metrics.ts';
import type { Traces } from '../../telemetry/traces.ts';
import type { Traffic } from './traffic.ts';

/** What every request of one replica shares. */
export interface Services {
  /** The policy in force. */
  policy(): Policy;
  store: Store;
  controls: Controls;
  approvals: Approvals;
  upstream: Upstream;
  catalog: ModelCatalog;
  metrics: Metrics;
  log: Log;
  traffic: Traffic;
  /** Absent unless a collector is named. */
  traces?: Traces;
  /** Whether a request needs no key while there are no tenants. */
  allowAnonymous: boolean;
  /** Whether the replica is shutting down. */
  draining(): boolean;
}

/** Counts and logs a failure of the store. */
export function noteStoreFailure({ metrics, log }: Services, error: Error): void {
  metrics.storeFailures.inc();
  log.warn({ cause: error.message }, 'the store did not answer');
}
