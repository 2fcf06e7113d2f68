import { readFile } from 'node:fs/promises';
import type { Context } from 'hono';

/** The browser needs compiled files, so this names `dist` whether it runs from there or from `src`. */
const DIST = new URL('../../dist/', import.meta.url);

/** The console's own files, and the modules that it shares with the CLI. */
const SERVED =
  /^(admin\/console\/[a-z-]+\.(html|css|js|svg)|admin\/(diff|links|wording)\.js|controls\/pause\.js|text\/(glob|visible)\.js)$/;

const TYPES: Record<string, string> = {
  html: 'text/html; charset=utf-8',
  css: 'text/css; charset=utf-8',
  js: 'text/javascript; charset=utf-8',
  svg: 'image/svg+xml',
};

/** Answers a file of the console. None holds data, so they need no token. */
export async function consoleFile(c: Context, path: string): Promise<Response> {
  const text = SERVED.test(path) ? await readFile(new URL(path, DIST), 'utf8').catch(() => undefined) : undefined;
  if (text === undefined) return c.notFound();
  return c.body(text, 200, { 'content-type': TYPES[path.slice(path.lastIndexOf('.') + 1)] ?? '' });
}
