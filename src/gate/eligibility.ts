import type { Call } from '../conversation/conversation.ts';
import { matchesGlob } from '../text/glob.ts';
import type { Reason, Ruling, Situation } from './decision.ts';

const MAX_LISTED = 40;

/** Why this tool may not be called at all as the reply's call number `position`, counted from 0. */
export function checkEligibility(situation: Situation, { name }: Call, position: number): Ruling | undefined {
  const { offered, toolChoice, singleCall } = situation;
  const deny = (reason: Reason, message: string): Ruling => ({ verdict: 'deny', reason, message });
  if (toolChoice === 'none') return deny('tool_choice', 'No tool may be used now. Answer in words.');
  if (offered && !offered.names.includes(name)) {
    return deny('not_offered', `There is no such tool. ${alternatives(situation)}`);
  }
  if (typeof toolChoice === 'object' && toolChoice.name !== name) {
    return deny('tool_choice', `Only ${toolChoice.name} may be used now. Call that tool.`);
  }
  if (singleCall && position > 0) return deny('tool_choice', 'Only one call at a time is allowed. Send just one.');
  if (!isPermitted(situation, name)) return deny('unlisted', `This tool is not allowed. ${alternatives(situation)}`);
  return undefined;
}

function isPermitted({ policy, tenant }: Situation, name: string): boolean {
  if (tenant.tools && !tenant.tools.some((glob) => matchesGlob(glob, name))) return false;
  return policy.unlisted === 'allow' || policy.unlisted === 'ask' || policy.tool(name) !== undefined;
}

function alternatives(situation: Situation): string {
  const { offered, policy } = situation;
  const names = (offered?.names ?? policy.tools.map(({ key }) => key)).filter(
    (name) => isPermitted(situation, name) && !policy.tool(name)?.blocked,
  );
  if (names.length === 0) return 'No tools are available. Answer in words.';
  const list = names.slice(0, MAX_LISTED).join(', ') + (names.length > MAX_LISTED ? ' and others' : '');
  return `The tools you can use are: ${list}. Use one of them if it fits, or answer in words.`;
}
