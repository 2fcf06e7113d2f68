import type { JsonObject } from '../json/json.ts';
import type { Policy } from '../policy/policy.ts';
import { decideAgain, type Judgement, judgementOf, type Recording } from '../recordings/recording.ts';

export interface Change extends Pick<Recording, 'time' | 'tenant' | 'session' | 'abridged'> {
  tool: string;
  arguments: JsonObject;
  before: Judgement;
  after: Judgement & { message: string };
}

/** Why a call could not be judged again. */
export type Skip = NonNullable<Recording['unfaithful']> | 'no_effect';

/** Compares recorded verdicts with those of another policy. Both count as they would be enforced. */
export class Replay {
  /** How many calls have been judged again. */
  replayed = 0;
  readonly changes: Change[] = [];
  readonly skipped: Partial<Record<Skip, number>> = {};
  readonly #policy: Policy;

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  add(recording: Recording): void {
    const { time, tenant, session, abridged, unfaithful, judgements } = recording;
    if (unfaithful) {
      this.#skip(unfaithful, judgements.length);
      return;
    }
    decideAgain(this.#policy, recording).forEach((decision, i) => {
      const before = judgements[i] as Judgement;
      const after = { ...judgementOf(decision), message: (decision.observed ?? decision).message };
      // Previews are not fetched again: today's answer says nothing of that day's.
      if (after.reason === 'preview' && before.reason !== 'preview') {
        this.#skip('no_effect', 1);
        return;
      }
      this.replayed++;
      if (after.verdict === before.verdict) return;
      const { name: tool, arguments: args } = decision.call;
      this.changes.push({ time, tenant, session, tool, arguments: args, before, after, abridged });
    });
  }

  #skip(why: Skip, calls: number): void {
    this.skipped[why] = (this.skipped[why] ?? 0) + calls;
  }
}
