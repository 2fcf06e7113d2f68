import type { Call, Conversation, Message } from '../conversation/conversation.ts';
import type { Decision, Situation } from '../gate/decision.ts';
import { Sources } from '../gate/sources.ts';
import type { Json } from '../json/json.ts';
import type { PastCall } from '../policy/expression.ts';
import { showsTaint } from '../sessions/memory.ts';
import { clip } from '../text/visible.ts';
import { decideAgain, judgementOf, pack, type Recording } from './recording.ts';
import { maskMessages, maskSchema } from './stand-ins.ts';

/** Of one packed recording. With the store's 2,000 of them, that is under 100 MB. */
export const MAX_RECORDING = 48_000;
/** More text than this is not masked and packed on trial. */
const MAX_CHARACTERS = 500_000;
const MAX_GROUNDED = 200;
const MAX_GROUNDED_LENGTH = 200;

export interface Judged {
  situation: Situation;
  conversation: Pick<Conversation, 'messages' | 'tools'>;
  session: string;
  decisions: readonly Decision[];
}

/** The packed recording: whole if it fits, else abridged, else only a note that there was one. */
export function record(judged: Judged): string {
  const { policy, memory } = judged.situation;
  const needed = memory.calls.filter(({ name }) => policy.remembers(name) || policy.tool(name)?.untrusted);
  return (
    attempt(judged, judged.conversation.messages, memory.calls) ??
    attempt(judged, undefined, memory.calls) ??
    attempt(judged, undefined, needed) ??
    pack({ ...outline(judged), unfaithful: 'too_large' })
  );
}

function outline({ situation, session, decisions }: Judged): Recording {
  return {
    time: situation.now.toISOString(),
    tenant: situation.tenant.name,
    session,
    model: situation.model,
    toolChoice: situation.toolChoice,
    singleCall: situation.singleCall,
    messages: [],
    calls: decisions.map(({ call }) => ({ name: clip(call.name, 256), arguments: {} })),
    judgements: decisions.map(judgementOf),
    memory: { calls: [], tainted: false, grounded: [], streaks: [] },
  };
}

function attempt(judged: Judged, given: Message[] | undefined, past: readonly PastCall[]): string | undefined {
  const { situation, conversation, decisions } = judged;
  const { policy, memory } = situation;
  const calls = decisions.map(({ call }) => call);
  // Calls are masked in the guise of messages, so that a secret has one stand-in throughout.
  const whole = [
    ...calls.map((call) => asMessage(call, call.effect === undefined ? '' : JSON.stringify(call.effect))),
    ...past.map((call) => asMessage(call, call.text ?? '')),
    ...(given ?? []),
  ];
  const size = whole.reduce((sum, m) => sum + m.content.length + JSON.stringify(m.tool_calls ?? []).length, 0);
  if (size > MAX_CHARACTERS) return undefined;
  const masked = maskMessages(policy, whole);
  if (!masked) return undefined;
  const callAt = (at: number) => masked[at]?.tool_calls?.[0]?.function as Call;
  const textAt = (at: number) => masked[at]?.content as string;
  const kept = calls.map(({ effect }, i) => ({
    ...callAt(i),
    effect: effect === undefined ? effect : parse(textAt(i)),
  }));
  const called = new Set(calls.map(({ name }) => name));
  const recording: Recording = {
    ...outline(judged),
    messages: masked.slice(calls.length + past.length),
    tools:
      situation.offered &&
      conversation.tools.map(({ type, function: { name, parameters } }) => ({
        type,
        function: { name, parameters: parameters && called.has(name) ? maskSchema(parameters) : undefined },
      })),
    calls: kept,
    memory: {
      calls: past.map(({ text }, i) => ({ ...callAt(calls.length + i), text: text && textAt(calls.length + i) })),
      tainted:
        memory.tainted &&
        !(given && showsTaint(policy, situation.messages, situation.history)) &&
        !past.some(({ name }) => policy.tool(name)?.untrusted),
      grounded: groundedValues(judged, kept),
      streaks: calls.map((call) => memory.streak(call)),
    },
    abridged: given ? undefined : true,
  };
  const again = decideAgain(policy, recording).map(judgementOf);
  if (JSON.stringify(again) !== JSON.stringify(recording.judgements))
    recording.unfaithful = given ? 'masked' : 'too_large';
  const text = pack(recording);
  return text.length <= MAX_RECORDING ? text : undefined;
}

function asMessage({ name, arguments: args }: Call, content: string): Message {
  return { role: 'tool', content, tool_calls: [{ function: { name, arguments: args } }] };
}

/** A policy's own patterns may mask more than a value, and leave no JSON. */
function parse(text: string): Json {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The recorded spelling of each value that had a source, in the messages or in what the session remembers. */
function groundedValues({ situation, decisions }: Judged, kept: Call[]): string[] {
  const sources = new Sources(situation);
  const found = new Set<string>();
  let room = MAX_GROUNDED;
  decisions.forEach(({ call, grounded }, i) => {
    const recorded = scalars(kept[i]?.arguments ?? null);
    scalars(call.arguments).forEach((value, at) => {
      if (value.length > MAX_GROUNDED_LENGTH || room-- <= 0) return;
      const spelling = recorded[at] ?? '';
      const bare = value.replace(/^#/, '');
      if ([value, bare].some((form) => situation.memory.isGrounded(form) || sources.has(form))) found.add(spelling);
      // A source may have spelt it with or without a prefix.
      if (spelling === value) for (const form of grounded) if (value.endsWith(form)) found.add(form);
    });
  });
  return [...found];
}

function scalars(value: Json): string[] {
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(scalars) : [String(value)];
}
