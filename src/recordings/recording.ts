import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { Conversation } from '../conversation/conversation.ts';
import { decide } from '../gate/decide.ts';
import type { Decision, ProposedCall, Ruling } from '../gate/decision.ts';
import type { PastCall } from '../policy/expression.ts';
import type { Policy } from '../policy/policy.ts';
import { showsTaint } from '../sessions/memory.ts';
import { situationOf } from './situation.ts';

export type Judgement = Pick<Ruling, 'verdict' | 'reason' | 'rule'>;

/** The calls of one reply, and all that the gate's decision on them rested on. */
export interface Recording extends Pick<Conversation, 'model' | 'messages' | 'toolChoice' | 'singleCall'> {
  time: string;
  tenant: string;
  session: string;
  /** Only those that were called keep their schema. Absent for plans and `/tollcall/dispatch`. */
  tools?: Conversation['tools'];
  calls: ProposedCall[];
  /** For each call, as it would have been enforced. */
  judgements: Judgement[];
  memory: {
    calls: PastCall[];
    /** Tainted by something that the recorded calls do not show. */
    tainted: boolean;
    /** The values in `calls` that had a source. */
    grounded: string[];
    /** For each call. */
    streaks: number[];
  };
  /** It was too large, so it has no messages and may lack results. */
  abridged?: true;
  /** Why even the policy that judged it would not judge this copy the same. */
  unfaithful?: 'masked' | 'too_large';
}

export function judgementOf(decision: Decision): Judgement {
  const { verdict, reason, rule } = decision.observed ?? decision;
  return { verdict, reason, rule };
}

/** What the gate decides on the recorded calls under `policy`. */
export function decideAgain(policy: Policy, recording: Recording): Decision[] {
  const { calls, memory } = recording;
  const situation = situationOf(policy, { ...recording, now: new Date(recording.time) });
  const grounded = new Set(memory.grounded);
  const streaks = new Map<object, number | undefined>(calls.map((call, i) => [call, memory.streaks[i]]));
  const tainted =
    memory.tainted ||
    showsTaint(policy, situation.messages, situation.history) ||
    memory.calls.some(({ name }) => policy.tool(name)?.untrusted);
  return decide(
    {
      ...situation,
      memory: {
        calls: memory.calls,
        tainted,
        isGrounded: (value) => grounded.has(value),
        streak: (call) => streaks.get(call) ?? 0,
      },
    },
    calls,
  );
}

/** As the store keeps it. */
export function pack(recording: Recording): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 3 };
  return brotliCompressSync(JSON.stringify(recording), { params }).toString('base64');
}

export function unpack(text: string): Recording {
  return JSON.parse(brotliDecompressSync(Buffer.from(text, 'base64')).toString());
}
