const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;
const PART = /(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?/g;

/** Milliseconds for `500ms`, `20s`, `1h30m` or `7d`; undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  if (text === '' || text.length > 40 || text.replace(PART, '') !== '') return undefined;
  let total = 0;
  for (const [, count, unit] of text.matchAll(PART)) total += Number(count) * UNITS[unit as keyof typeof UNITS];
  return Math.round(total);
}

/** The spelling that `parseDuration` reads back. */
export function formatDuration(milliseconds: number): string {
  let rest = Math.round(milliseconds);
  let text = '';
  for (const [unit, size] of Object.entries(UNITS)) {
    if (rest >= size) text += `${Math.floor(rest / size)}${unit}`;
    rest %= size;
  }
  return text || '0s';
}
