import { ONE } from '../../budgets/amount.ts';
import { correction, describeShortfall, type Receipt, type Shortfall } from '../../budgets/meters.ts';
import { Failure } from '../../conversation/failure.ts';
import { NEVER, StoreError } from '../../store/store.ts';
import { overBudget } from '../clearing/dispatch.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { recordRefusal } from '../exchange/record.ts';
import { noteStoreFailure } from '../exchange/services.ts';

/** Tokenisers give about one token for four bytes of English, and one for three of JSON or Chinese. */
const BYTES_PER_TOKEN = 3;
const TOKENS_PER_IMAGE = 1000;
/** A reply is not begun with less room than this, unless the request itself asks for no more. */
const MIN_OUTPUT = 16;
/** While more than this is left, a request takes only part of it, so that others can run beside it. */
const SHARED_ABOVE = 2048;

export interface Need {
  /** The prompt's size, without its images. */
  bytes: number;
  images: number;
  /** The output cap that the request sets; 0 if there is no output. */
  output: number | undefined;
  /** False for a re-ask, which is part of a request that has been counted. */
  isRequest: boolean;
}

/** What one model call may use. */
export interface Allowance {
  /** The output cap to send, if a token budget sets one. Always above zero, since zero means unlimited. */
  cap?: number;
  /** Corrects the reservation, with the next commit. */
  settle(tokens: number): void;
}

/** A request that calls no model still counts as a request. */
export const NO_MODEL: Need = { bytes: 0, images: 0, output: 0, isRequest: true };

const UNCOUNTED: Allowance = { settle() {} };

export function estimateTokens(bytes: number, images = 0): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN) + images * TOKENS_PER_IMAGE;
}

/** Reserves a request, and the prompt's estimate plus an output cap. Throws a `Failure` if a budget has no room. */
export async function reserveAllowance(exchange: Exchange, need: Need): Promise<Allowance> {
  const { budgets, limits } = exchange.policy;
  const countsTokens = budgets.some(({ unit }) => unit === 'tokens');
  if (!countsTokens && !(need.isRequest && budgets.some(({ unit }) => unit === 'requests'))) return UNCOUNTED;
  try {
    if (exchange.blind) throw new StoreError('it failed at admission');
    const prompt = estimateTokens(need.bytes, need.images);
    let cap = Math.min(need.output ?? limits.outputTokens, 1e9);
    for (let enforced = true; ; ) {
      let receipts: Receipt[] = [];
      const result = await exchange.commit((slack) => {
        const reservation = exchange.reservation(slack);
        if (need.isRequest) reservation.add(new Map([['requests', ONE]]), { enforced });
        receipts = reservation.add(new Map([['tokens', (prompt + cap) * ONE]]), { enforced });
        return reservation.transaction;
      });
      if (result.status !== 'exhausted') {
        const settle = (tokens: number) => {
          if (receipts.length > 0) exchange.defer(correction(receipts, tokens * ONE, exchange.services.store.now()));
        };
        return { cap: countsTokens && exchange.enforces && cap > 0 ? cap : undefined, settle };
      }
      const { shortfall } = result;
      const room = Math.floor((shortfall.limit - shortfall.used) / ONE) - prompt;
      if (shortfall.budget.unit === 'tokens' && cap > 0 && room >= MIN_OUTPUT) {
        cap = room > SHARED_ABOVE ? Math.max(SHARED_ABOVE, Math.floor(room / 2)) : room;
        continue;
      }
      if (shortfall.budget.unit === 'tokens') shortfall.amount = (prompt + Math.min(cap, MIN_OUTPUT)) * ONE;
      recordRefusal(exchange, overBudget(shortfall), exchange.enforces);
      if (exchange.enforces) throw tooMany(shortfall, exchange.services.store.now());
      enforced = false;
    }
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    if (!exchange.blind) noteStoreFailure(exchange.services, error);
    if (!exchange.enforces) return UNCOUNTED;
    const message = 'The store that holds the budgets is unavailable, so the model was not called. Try again.';
    throw new Failure('store_unavailable', message, { retryAfterSeconds: 1 });
  }
}

function tooMany(shortfall: Shortfall, now: number): Failure {
  const waits = shortfall.freeAt > now && shortfall.freeAt < NEVER;
  const retryAfterSeconds = waits ? Math.ceil((shortfall.freeAt - now) / 1000) : 3600;
  return new Failure('over_budget', `Over budget: ${describeShortfall(shortfall)}.`, { retryAfterSeconds });
}
