import type { Amount } from './amount.ts';

export type Window =
  { kind: 'sliding'; milliseconds: number } | { kind: 'calendar'; period: 'day' | 'week' | 'month'; timezone: string };

export interface Budget {
  name: string;
  /** A unit that tools spend, or one of `calls`, `requests` and `tokens`. */
  unit: string;
  per: 'run' | 'session' | 'tenant';
  limit: Amount;
  /** With none, the budget never resets. */
  window?: Window;
}
