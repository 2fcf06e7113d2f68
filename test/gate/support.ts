import { decide } from '../../src/gate/decide.ts';
import { situationOf } from '../../src/recordings/situation.ts';

export { parsePolicy } from '../../src/policy/load.ts';

export const system = (content) => ({ role: 'system', content });
export const user = (content) => ({ role: 'user', content });
export const assistant = (content) => ({ role: 'assistant', content });
export const call = (name, args = {}) => ({ name, arguments: args });
export const tool = (name, parameters = { type: 'object' }, description = '') => ({
  type: 'function',
  function: { name, description, parameters },
});

/** An earlier call and its result, as two messages. */
export const ran = (name, args, result) => [
  { role: 'assistant', content: '', tool_calls: [{ function: call(name, args) }] },
  { role: 'tool', tool_name: name, content: typeof result === 'string' ? result : JSON.stringify(result) },
];

export const decisions = (policy, calls, messages = [user('Go on.')], rest = {}) =>
  decide(situationOf(policy, { messages, ...rest }), calls);

/** Each decision as `verdict reason`. */
export const verdicts = (...args) => decisions(...args).map(({ verdict, reason }) => `${verdict} ${reason}`);
