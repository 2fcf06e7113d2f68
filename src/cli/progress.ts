const QUIET = 200;

/** Runs `work`, which may say how far it is. That is shown on standard error, only on a terminal, and wiped at the end. */
export async function withProgress<T>(work: (show: (status: string) => void) => Promise<T>): Promise<T> {
  const write = (status: string) => process.stderr.isTTY && process.stderr.write(`\r\x1b[K${status}`);
  let shownAt = Number.NEGATIVE_INFINITY;
  try {
    return await work((status) => {
      if (performance.now() - shownAt < QUIET) return;
      shownAt = performance.now();
      write(status);
    });
  } finally {
    write('');
  }
}
