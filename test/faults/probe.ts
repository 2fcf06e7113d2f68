import { readFileSync } from 'node:fs';
import { until } from '../support/proxy.ts';

const REPORT = `process.on('SIGUSR2', () => { gc(); gc(); console.error('heap', process.memoryUsage().heapUsed); })`;

/** Flags for Node that let `memoryOf` look into a proxy. */
export const PROBE = ['--expose-gc', '--import', `data:text/javascript,${encodeURIComponent(REPORT)}`];

/** In MB: the heap after a collection, and what Linux counts as resident now, without mapped files, and at its peak. */
export async function memoryOf(proxy) {
  const from = proxy.stderr().length;
  const status = readFileSync(`/proc/${proxy.process.pid}/status`, 'utf8');
  const megabytes = (field) => Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024);
  proxy.process.kill('SIGUSR2');
  const [, heap] = await until(() => /^heap (\d+)$/m.exec(proxy.stderr().slice(from)));
  return {
    heap: Math.round(heap / 2 ** 20 / 0.1) / 10,
    resident: megabytes('VmRSS'),
    unmapped: megabytes('RssAnon'),
    peak: megabytes('VmHWM'),
  };
}

/** The lines in which a proxy has logged a bug of its own. */
export function bugsOf(proxy) {
  return proxy.stderr().match(/^.*"level":"error".*"err":.*$/gm) ?? [];
}

/** Prints a measurement, if TOLLCALL_FIGURES is set. */
export function report(name, figures) {
  if (process.env.TOLLCALL_FIGURES) process.stderr.write(`${name}: ${JSON.stringify(figures)}\n`);
}
