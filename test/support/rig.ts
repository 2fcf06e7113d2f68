import { onTestFinished } from 'vitest';
import { startProxy } from './proxy.ts';
import { startUpstream } from './upstream.ts';

/** Stops `started` when the test ends. */
export async function scoped(started) {
  const thing = await started;
  onTestFinished(() => thing.stop());
  return thing;
}

/** A scripted upstream and a proxy in front of it, for one test. */
export async function rig(policy, script, options = {}) {
  const upstream = await scoped(startUpstream(script));
  const proxy = await scoped(startProxy({ upstream: upstream.url, policy, ...options }));
  return { upstream, proxy };
}

/** An agent's side of a conversation. `shape` makes each request's history from the whole one, as clients do. */
export function conversation(proxy, tools, { shape = (messages) => messages, stream = false, ...options } = {}) {
  const messages = [];
  const next = async (added, via = proxy) => {
    messages.push(...added);
    const reply = await via.chat({ tools, stream, messages: shape(messages) }, options);
    messages.push(reply.message);
    return reply;
  };
  return {
    messages,
    say: (content, via) => next([{ role: 'user', content }], via),
    /** Answers the calls of the last reply, in order. */
    results(...texts) {
      const calls = messages.at(-1).tool_calls;
      return next(
        texts.map((content, i) => ({
          role: 'tool',
          content,
          tool_name: calls[i].function.name,
          tool_call_id: calls[i].id,
        })),
      );
    },
  };
}

export const withoutIds = (messages) =>
  messages.map(({ tool_call_id, tool_calls, ...message }) => ({
    ...message,
    tool_calls: tool_calls?.map((call) => ({ function: call.function })),
  }));
