// What the console and the CLI share about addresses. The browser loads this file.

/** Builds a path in which each value is one segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** The targets in a Link header of the admin API. */
export function parseLinks(header: string | null): { next?: string; prev?: string } {
  const links = Array.from(header?.matchAll(/<(\/[^<>]*)>; rel="(\w+)"/g) ?? []);
  const target = (rel: string) => links.find((link) => link[2] === rel)?.[1];
  return { next: target('next'), prev: target('prev') };
}
