import { defaultPolicy } from '../policy/load.ts';
import type { Policy } from '../policy/policy.ts';
import { type PolicyWatcher, watchPolicy } from '../policy/watch.ts';
import type { Log } from '../telemetry/log.ts';
import type { Metrics } from '../telemetry/metrics.ts';

export interface LivePolicy extends PolicyWatcher {
  /** Why the file does not load now, while the last good policy stays in force. */
  error(): string | undefined;
}

/** The policy in `path` as it changes, or the default one. Throws if it does not load the first time. */
export function livePolicy(path: string | undefined, metrics: Metrics, log: Log): LivePolicy {
  metrics.policyOk.set(1);
  for (const result of ['ok', 'failed']) metrics.reloads.inc({ result }, 0);
  if (path === undefined) {
    const policy = defaultPolicy();
    return { current: () => policy, error: () => undefined, reload() {}, close() {} };
  }
  let error: string | undefined;
  const warn = (policy: Policy) => {
    for (const warning of policy.warnings) log.warn(warning);
  };
  const watcher = watchPolicy(path, {
    onReload(policy) {
      error = undefined;
      metrics.policyOk.set(1);
      metrics.reloads.inc({ result: 'ok' });
      log.info({ file: path }, 'the policy was reloaded');
      warn(policy);
    },
    onError({ message }) {
      error = message;
      metrics.policyOk.set(0);
      metrics.reloads.inc({ result: 'failed' });
      log.error({ cause: message }, 'the policy does not load: the last good one stays in force');
    },
  });
  warn(watcher.current());
  return { ...watcher, error: () => error };
}
