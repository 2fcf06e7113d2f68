import type { Dialect } from '../dialects/dialect.ts';
import { invalid } from '../dialects/fields.ts';
import { prefillsPlan } from '../guards/plans.ts';
import { checkModel } from './exchange/access.ts';
import { Turn } from './turn/turn.ts';
import { begin, type Handler } from './visit.ts';

/** The gate, for one dialect. */
export function chat(dialect: Dialect): Handler {
  return async (visit) => {
    const { bytes, json } = await visit.body();
    const { conversation, writer } = dialect.read(json);
    if (prefillsPlan(visit.policy, conversation.messages) && visit.tenant.mode === 'enforce') {
      throw invalid(
        'The last message starts a plan for the model to finish, and half a plan cannot be checked. Prefill "{" at most.',
      );
    }
    visit.client.speak(writer, conversation.stream && conversation.messages.length > 0);
    const exchange = await begin(visit, conversation, {
      bytes,
      read: [conversation.model, conversation.messages, conversation.tools],
    });
    await checkModel(visit.services, visit.policy, visit.tenant, conversation.model);
    visit.services.traffic.noteTools(exchange.offer.tools);
    return new Turn(exchange, visit.client).run();
  };
}
