import type { Approval } from '../../approvals/approval.ts';
import type { Message } from '../../conversation/conversation.ts';
import type { Decision, Ruling } from '../../gate/decision.ts';
import { clip, visible } from '../../text/visible.ts';
import type { Proposal } from '../exchange/proposal.ts';

/** As much of its own broken reply as the model is shown again. */
const MAX_ECHO = 4000;

export function toolName(name: string): string {
  return clip(visible(name), 100);
}

/**
 * The refused reply, and one result for each of its calls. Few prompt templates show a result's id or name, so the
 * results come in call order and each names its tool.
 */
export function afterCalls(
  proposal: Proposal,
  decisions: Decision[],
  queued: (Approval | undefined)[] = [],
): Message[] {
  const results = decisions.map(({ call, verdict, reason, message }, i) => {
    const name = toolName(call.name);
    const approval = queued[i];
    if (approval)
      return `${name} is queued, and will run at ${approval.dueAt} unless a person recalls it. Do not send it again. Tell the user that it is queued.`;
    if (verdict !== 'deny' || reason === 'sibling')
      return `${name} was not run, because of another call in the same reply. Send it again if you still need it.`;
    return `${name} was refused and not run: ${message}`;
  });
  if (proposal.form === 'plan') {
    return [
      { role: 'assistant', content: proposal.plan ?? '' },
      { role: 'user', content: results.join('\n') },
    ];
  }
  const calls = decisions.map(({ call }, i) => ({
    id: `call_${i}`,
    function: { name: call.name, arguments: call.arguments },
  }));
  return [
    { role: 'assistant', content: proposal.content, tool_calls: calls },
    ...calls.map(({ id, function: { name } }, i) => ({
      role: 'tool',
      content: results[i] ?? '',
      tool_name: name,
      tool_call_id: id,
    })),
  ];
}

/** The same for a reply that was refused as a whole. With no call to answer, the words come as the user's. */
export function afterBroken(content: string, { message }: Ruling): Message[] {
  const echo = content.trim() === '' ? [] : [{ role: 'assistant', content: clip(content, MAX_ECHO) }];
  return [...echo, { role: 'user', content: message }];
}
