/** A check was given up. The message completes "The arguments could not be checked: …". */
export class TooCostly extends Error {}

const MAX_MILLISECONDS = 250;
const STEPS_PER_LOOK = 2000;

/** Bounds the time of one check. An ordinary check never reads the clock. */
export class Effort {
  #steps = 0;
  #deadline: number | undefined;

  /** Call before work that takes about `steps` times as long as checking one small value. */
  spend(steps = 1): void {
    this.#steps += steps;
    if (this.#steps < STEPS_PER_LOOK) return;
    this.#steps = 0;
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
