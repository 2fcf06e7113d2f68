import { randomId } from '../text/id.ts';

export const EVENT_STREAM = 'text/event-stream';

/** A server-sent event without a name. JSON has no raw line break, so one `data` line holds it. */
export function data(value: object): string {
  return `data: ${JSON.stringify(value)}\n\n`;
}

/** A server-sent event named for its `type`. */
export function event(value: { type: string; [key: string]: unknown }): string {
  return `event: ${value.type}\n${data(value)}`;
}

export function prefixedId(prefix: string): string {
  return prefix + randomId(32);
}
