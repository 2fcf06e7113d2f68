import { getHeapStatistics } from 'node:v8';
import { Failure } from '../conversation/failure.ts';

const MB = 1024 * 1024;
/** A larger heap than this is not filled, since collecting it would stall every stream. */
const MAX_HEAP = 2048 * MB;
/** The shares of the heap that requests may hold. Large ones get less, so that they cannot lock the others out. */
const ALL = 0.8;
const LARGE = 0.7;
const SMALL_REQUEST = MB;

/** The memory that the requests in progress hold between them, by estimate. Past it they are refused. */
export class Room {
  readonly #heap = Math.min(getHeapStatistics().heap_size_limit, MAX_HEAP);
  #taken = 0;

  /** Lets a request that holds `held` bytes take `more`. Answers why not, if there is no room. */
  take(held: number, more: number): Failure | undefined {
    const most = this.#heap * (held + more > SMALL_REQUEST ? LARGE : ALL);
    if (held + more > most) {
      const heap = Math.round(this.#heap / MB);
      return new Failure('too_large', `The request and its reply are too large for tollcall's heap of ${heap} MB.`);
    }
    if (this.#taken + more > most) {
      return new Failure('overloaded', 'The requests in progress leave no memory for this one. Try again.', {
        retryAfterSeconds: 1,
      });
    }
    this.#taken += more;
    return undefined;
  }

  give(held: number): void {
    this.#taken -= held;
  }
}
