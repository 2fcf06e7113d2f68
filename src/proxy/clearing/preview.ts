import { post } from '../../approvals/post.ts';
import type { Call } from '../../conversation/conversation.ts';
import { wantsPreview } from '../../gate/decide.ts';
import type { ProposedCall, Situation } from '../../gate/decision.ts';
import { tryParse } from '../../json/json.ts';
import { randomId } from '../../text/id.ts';
import type { Exchange } from '../exchange/exchange.ts';

/** What previews and deliveries are posted. */
export function callBody({ tenant, session, run }: Exchange, call: Call, id?: string): string {
  return JSON.stringify({
    id,
    tenant: tenant.name,
    session: session.name,
    run: run.name,
    tool: call.name,
    arguments: call.arguments,
  });
}

/** The calls with their effects. A call whose preview fails gets none, and so the gate refuses it. */
export async function withEffects(exchange: Exchange, situation: Situation, calls: Call[]): Promise<ProposedCall[]> {
  const { policy, services } = exchange;
  if (!calls.some((call) => policy.tool(call.name)?.preview?.kind === 'url')) return calls;
  const started = performance.now();
  const previews = calls.map(async (call): Promise<ProposedCall> => {
    const preview = policy.tool(call.name)?.preview;
    if (preview?.kind !== 'url' || !wantsPreview(situation, call)) return call;
    try {
      const body = callBody(exchange, call);
      const effect = tryParse(
        await post({ ...preview, body, id: randomId(16), secret: policy.approvals.secret, read: true }),
      );
      if (effect === undefined) throw new Error('an answer that is not JSON');
      return { ...call, effect };
    } catch (error) {
      services.metrics.webhookFailures.inc({ kind: 'preview' });
      services.log.warn({ tool: call.name, cause: (error as Error).message }, 'a preview failed');
      return call;
    }
  });
  const previewed = await Promise.all(previews);
  exchange.elsewhere += performance.now() - started;
  exchange.trace?.previews(started);
  return previewed;
}
