import type { Refusal } from '../../conversation/reply.ts';
import type { Reason } from '../../gate/decision.ts';

/** For the user. A reason that is not here has a message that reads well as it is. */
const WHY: Partial<Record<Reason, string>> = {
  unlisted: 'it is not an allowed tool',
  not_offered: 'there is no such tool',
  tool_choice: 'it did not fit what the request asked for',
  schema: 'its arguments were not valid',
  ungrounded: 'it used a value that does not come from this conversation',
  path: 'it named a path that is off limits',
  repeat: 'it kept repeating the same call',
  rule_error: 'the policy could not check it',
  spend: 'its cost could not be worked out',
  preview: 'its effect could not be checked',
  paused: 'an operator has paused it',
  declined: 'a person declined it',
  recalled: 'a person recalled it',
  session_full: 'this conversation is too long to check',
  too_many_approvals: 'too many calls are waiting for approval',
  cut_off: 'the reply was cut off',
  malformed: 'the tool call could not be read',
  empty: 'the model gave no usable reply',
  answer: 'the answer could not be verified',
};

/** Says what was not done and why, when the model has had its tries. It repeats none of the model's arguments. */
export function apology(refusals: Refusal[]): string {
  const lines = refusals
    .filter(({ reason }) => reason !== 'sibling')
    .map(({ tool, reason, message }) => {
      const why = WHY[reason as Reason];
      const words = why ? `${why}.` : message.replace(/ (Do not try|Tell the user).*$/s, '');
      return `${tool ? `${tool} was not run` : 'Nothing was run'}: ${words}`;
    });
  return ['I could not complete this request.', ...new Set(lines)].join(' ');
}
