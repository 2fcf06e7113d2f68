import pino from 'pino';

export type Log = Pick<pino.Logger, 'debug' | 'info' | 'warn' | 'error'>;

const MAX_UNWRITTEN = 1024 * 1024;

/** JSON lines on standard error. Lines that cannot be written, as on a full disk, are dropped and stop nothing. */
export function createLog(level: string): Log {
  const formatters = { level: (label: string) => ({ level: label }) };
  const destination = pino.destination({ dest: 2, maxLength: MAX_UNWRITTEN });
  destination.on('error', () => {
    // At exit it would try for ever.
    destination.flushSync = () => {};
  });
  return pino({ level, base: undefined, formatters, timestamp: pino.stdTimeFunctions.isoTime }, destination);
}
