import type { Call } from '../../conversation/conversation.ts';
import { decide } from '../../gate/decide.ts';
import type { Decision, Situation } from '../../gate/decision.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { deny } from './clearance.ts';
import { withEffects } from './preview.ts';

/** The gate's decisions on previewed calls, with what only the proxy knows laid over them. */
export async function judge(exchange: Exchange, situation: Situation, calls: Call[]): Promise<Decision[]> {
  const { services, policy, tenant, session } = exchange;
  const decisions = decide(situation, await withEffects(exchange, situation, calls));
  if (exchange.client && calls[0]) {
    services.traffic.record(calls[0], {
      situation,
      conversation: exchange.conversation,
      session: session.name,
      decisions,
    });
  }
  return decisions.map((decision) => {
    const { name } = decision.call;
    if (decision.verdict === 'deny') return decision;
    // A pause is an operator's act and no verdict of the policy, so it holds in observe mode too.
    if (exchange.controls.isPaused(tenant.name, name)) {
      return deny(decision, 'paused', 'An operator has paused this tool. Tell the user that it cannot be done now.');
    }
    if (session.isFull && exchange.enforces && policy.remembers(name)) {
      return deny(decision, 'session_full', 'This conversation is too long to check. Ask the user to start a new one.');
    }
    return decision;
  });
}
