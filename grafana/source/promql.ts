type Variable = 'tenant' | 'model' | 'tool';

/** A metric, narrowed by the dashboard variables that it has labels for and by any further matchers. */
export function metric(name: string, variables: Variable[], ...matchers: string[]): string {
  const all = [...variables.map((variable) => `${variable}=~"$${variable}"`), ...matchers];
  return `tollcall_${name}${all.length ? `{${all.join(', ')}}` : ''}`;
}

/** A stretch of time that ends now, in the two forms that PromQL needs. */
export interface Span {
  duration: string;
  seconds: string;
}

/** The dashboard's whole time range. */
export const RANGE: Span = { duration: '$__range', seconds: '$__range_s' };
/** What one point of a graph covers. */
export const POINT: Span = { duration: '$__rate_interval', seconds: '($__rate_interval_ms / 1000)' };

/**
 * How much a counter grew, summed over replicas.
 *
 * Tool calls are few, and `increase()` extrapolates and misses the events with which a series first appears: it would
 * show a tenant's first refund as nothing. So this subtracts the value at the start of the span. A series that was not
 * there counts from zero, if its replica was being scraped then or has started since. `increase()` is left with
 * restarts and gaps in scraping.
 */
export function total(counter: string, { duration, seconds }: Span, by = ''): string {
  const samples = `${counter}[${duration}]`;
  const started = 'tollcall_process_start_time_seconds';
  const watched = `${started} offset ${duration} or min_over_time(${started}[${duration}]) > time() - ${seconds}`;
  return `sum by (${by}) (
  last_over_time(${samples})
    - (${counter} offset ${duration} or 0 * last_over_time(${samples}) and on (job, instance) (${watched}))
    >= 0 unless resets(${samples}) > 0
  or increase(${samples})
)`;
}

export const perMinute = (counter: string, by = '') => `${total(counter, POINT, by)} * 60 / ${POINT.seconds}`;

/** Has no value, rather than an infinite one, where the divisor is zero. */
export const ratio = (dividend: string, divisor: string) => `(${dividend}) / (${divisor} > 0)`;

/** Has no value where nothing was measured. */
export function quantile(share: number, buckets: string, span: Span, by?: string): string {
  return `histogram_quantile(${share}, ${total(buckets, span, by ? `le, ${by}` : 'le')}) >= 0`;
}

/** For a figure that has no series until something happens. It stays blank while the proxy or its store is down. */
export const orZero = (query: string) => `${query} or 0 * max(tollcall_store_up == 1)`;
