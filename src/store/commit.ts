import { type CommitResult, type Store, StoreError, type Transaction } from './store.ts';

const TRIES = 6;

/**
 * Commits what `build` makes, and has it made again if it came too late for the store's clock.
 * `slack` is how long the trip to the store may take, and grows with each try.
 */
export async function commitInTime(
  store: Store,
  build: (slack: number) => Transaction,
): Promise<Exclude<CommitResult, { status: 'late' }>> {
  for (let tries = 0; tries < TRIES; tries++) {
    const result = await store.commit(build(25 * 3 ** tries));
    if (result.status !== 'late') return result;
  }
  throw new StoreError('the store is too slow');
}
