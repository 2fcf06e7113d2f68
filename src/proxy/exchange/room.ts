import { getHeapStatistics } from 'node:v8';
import { Failure } from '../../conversation/failure.ts';

const MB = 1024 * 1024;
/** A larger heap than this is not filled, since collecting it would stall every stream. */
const MAX_HEAP = 2048 * MB;
/** What an idle proxy and its caches take. */
const OWN = 32 * MB;
/** Large requests get only this share, so that they cannot lock the small ones out. */
const LARGE_SHARE = 0.85;
const SMALL_REQUEST = MB;

/** V8's own figure adds the young generation, which keeps nothing for long and can outsize a small `old-space`. */
function heapSize(): number {
  const flags = `${process.env.NODE_OPTIONS} ${process.execArgv.join(' ')}`;
  const given = Number([...flags.matchAll(/--max.old.space.size=(\d+)/g)].at(-1)?.[1]) * MB;
  return Math.min(given || 0.85 * getHeapStatistics().heap_size_limit, MAX_HEAP);
}

export const HEAP = heapSize();

/** The memory that the requests in progress hold between them, by estimate. Past it they are refused. */
export class Room {
  #taken = 0;

  /** Lets a request that holds `held` bytes take `more`. Answers why not, if there is no room. */
  take(held: number, more: number): Failure | undefined {
    const most = (HEAP - OWN) * (held + more > SMALL_REQUEST ? LARGE_SHARE : 1);
    if (held + more > most) {
      const heap = Math.round(HEAP / MB);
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
