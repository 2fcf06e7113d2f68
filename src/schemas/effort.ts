/** A check was given up. The message completes "The arguments could not be checked: …". */
export class TooCostly extends Error {}

const MAX_MILLISECONDS = 250;
/** Few, since a step is slow where a schema or a value is huge. */
const STEPS_PER_LOOK = 32;
/** CPU time is dear to read, so the wall clock says when to. */
const MILLISECONDS_PER_READING = 10;

/** Bounds the time of one check. An ordinary check is over before its CPU time is read. */
export class Effort {
  #steps = 0;
  #nextReading: number | undefined;
  #deadline: number | undefined;

  /** Call before work that takes about `steps` times as long as checking one small value. */
  spend(steps = 1): void {
    this.#steps += steps;
    if (this.#steps < STEPS_PER_LOOK) return;
    this.#steps = 0;
    const wall = performance.now();
    this.#nextReading ??= wall + MILLISECONDS_PER_READING;
    if (wall < this.#nextReading) return;
    this.#nextReading = wall + MILLISECONDS_PER_READING;
    const now = cpuMilliseconds();
    this.#deadline ??= now + MAX_MILLISECONDS;
    if (now > this.#deadline) throw new TooCostly('they are too large for so complex a schema');
  }

  /** Call before work that may take a millisecond or more. */
  spendMuch(): void {
    this.spend(STEPS_PER_LOOK);
  }
}

/** Limits are in CPU time, so that a busy machine does not refuse a right call. */
export function cpuMilliseconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
