import type { Conversation } from '../conversation/conversation.ts';
import { historyCalls } from '../conversation/history.ts';
import type { Situation } from '../gate/decision.ts';
import { plansAsCalls } from '../guards/plans.ts';
import type { Policy } from '../policy/policy.ts';
import { offeredSchema } from '../schemas/schema.ts';
import { recall } from '../sessions/memory.ts';

/** A request, as far as it is known. With no `tools`, only the policy names tools, as for a plan. */
export interface Scene
  extends Pick<Conversation, 'messages'>,
    Partial<Pick<Conversation, 'tools' | 'model' | 'toolChoice' | 'singleCall'>> {
  tenant?: string;
  now?: Date;
}

/** The situation that the proxy would be in if these messages were all it knew of the session. */
export function situationOf(policy: Policy, scene: Scene): Situation {
  const tenant = policy.tenant(scene.tenant ?? 'default');
  const messages = plansAsCalls(policy, scene.messages);
  const history = historyCalls(messages);
  const schemas = new Map(scene.tools?.map(({ function: tool }) => [tool.name, offeredSchema(tool.parameters)]));
  return {
    policy,
    tenant,
    model: scene.model ?? '',
    toolChoice: scene.toolChoice,
    singleCall: scene.singleCall,
    now: scene.now ?? new Date(),
    messages,
    history,
    offered: scene.tools && { names: [...schemas.keys()], schema: (name) => schemas.get(name) },
    memory: recall(policy, tenant, messages, history),
  };
}
