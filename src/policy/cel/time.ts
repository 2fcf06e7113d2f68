import { LRUCache } from 'lru-cache';
import { Fault } from './values.ts';

const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)(Z|[+-]\d\d:?\d\d)?)?$/;

/** A time with no offset is UTC, whatever the machine's zone. */
export function parseTimestamp(text: string): Date {
  const [, day, time = '00:00', offset = 'Z'] = ISO.exec(text) ?? [];
  const date = new Date(`${day}T${time}${offset}`);
  // `Date` would read February 30 as a day in March.
  const real = day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day);
  if (!real) throw new Fault('timestamp() needs a time such as 2030-01-31T09:00:00Z');
  return date;
}

export function timestampAt(milliseconds: number): Date {
  const date = new Date(milliseconds);
  if (Number.isNaN(date.getTime())) throw new Fault('a timestamp is out of range');
  return date;
}

const zones = new LRUCache<string, Intl.DateTimeFormat>({
  max: 64,
  memoMethod(timeZone) {
    try {
      return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    } catch {
      throw new Fault('the time zone is unknown; write one such as Europe/Paris');
    }
  },
});

/** A date whose UTC fields read what clocks in `zone` show at `date`. */
export function inZone(date: Date, zone: string): Date {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(zones.memo(zone).format(date)) ?? [];
  return timestampAt(date.getTime() + (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000);
}

/** CEL's accessors, which count months, and days of the week, month and year, from 0. */
export const TIME_FIELDS: Record<string, (date: Date) => number> = {
  getFullYear: (date) => date.getUTCFullYear(),
  getMonth: (date) => date.getUTCMonth(),
  getDate: (date) => date.getUTCDate(),
  getDayOfMonth: (date) => date.getUTCDate() - 1,
  getDayOfWeek: (date) => date.getUTCDay(),
  getDayOfYear: (date) => Math.floor((date.getTime() - Date.UTC(date.getUTCFullYear(), 0)) / 86_400_000),
  getHours: (date) => date.getUTCHours(),
  getMinutes: (date) => date.getUTCMinutes(),
  getSeconds: (date) => date.getUTCSeconds(),
  getMilliseconds: (date) => date.getUTCMilliseconds(),
};
