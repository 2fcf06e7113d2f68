import { imagesOf, type Message } from '../../conversation/conversation.ts';
import type { Delta, Usage } from '../../conversation/reply.ts';
import { asText, isObject, type Json, type JsonObject, VALUE_BYTES, withinDepth } from '../../json/json.ts';
import { joinBody, lengthOf, spellMessages } from '../../ollama/chat-body.ts';
import { COPIES, OllamaError } from '../../ollama/upstream.ts';
import { MARKED_ONLY } from '../../repair/openings.ts';
import { isParseError } from '../../repair/parse-errors.ts';
import type { ModelReply } from '../../repair/reply.ts';
import { append } from '../../text/append.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { TextScreen } from './screen.ts';
import { callModel, labelsOf, type Progress, requestedCap } from './usage.ts';

/** Past either of these a reply is a runaway: the model is stopped, and the reply counts as cut off. */
export const MAX_CALLS = 128;
export const MAX_CHARACTERS = 16_000_000;
/** Leaves room for the call to come back, inside the next request, within the limit on nesting. */
const MAX_ARGUMENT_DEPTH = 48;

/** One answer of the model. */
export interface Attempt {
  text: TextScreen;
  thinking: string;
  calls: ModelReply['calls'];
  /** Empty if the answer did not end properly. */
  doneReason: string;
  evalCount: number;
  logprobs: Json[];
  /** Ollama could not parse the model's call. */
  unparsed: boolean;
}

export interface Question {
  messages: readonly Message[];
  /** Set for a re-ask: how long the model may stay silent. */
  reask?: { silence: number };
  /** Takes the text and thinking that are no part of a call, as they come. */
  onDelta(delta: Delta): void;
}

class Runaway extends Error {}

/** Asks the model once. The request is built from the checked conversation alone. */
export async function attempt(
  exchange: Exchange,
  { messages, reask, onDelta }: Question,
  usage: Usage,
): Promise<Attempt> {
  const { conversation, policy, offer, services, client } = exchange;
  const { model, settings, toolChoice } = conversation;
  const text = new TextScreen(namesInText(exchange), policy.plans !== undefined);
  const result: Attempt = {
    text,
    thinking: '',
    calls: [],
    doneReason: '',
    evalCount: 0,
    logprobs: [],
    unparsed: false,
  };

  const tools = offer.shown(exchange.tenant, toolChoice);
  const history = spellMessages(messages);
  const images = imagesOf(messages);
  const need = {
    characters: lengthOf(history) + tools.length - lengthOf(images),
    images: images.length,
    output: messages.length === 0 ? 0 : requestedCap(settings.options),
    isRequest: !reask,
  };
  // A re-ask is streamed, so that its deadline is one of silence, and may not push the question out of the context.
  const stream = conversation.stream || reask !== undefined;
  try {
    const ask: Parameters<typeof callModel>[3] = (cap, progress) => {
      const options = cap === undefined ? settings.options : { ...settings.options, num_predict: cap };
      const head = JSON.stringify({ model, stream, ...settings, options, truncate: reask ? false : settings.truncate });
      const opening = `${head.slice(0, -1)}${tools === '[]' ? '' : `,"tools":${tools}`},"messages":`;
      const body = joinBody([opening].concat(history, '}'));
      const started = performance.now();
      return services.upstream.chunks({ path: '/api/chat', body, silence: reask?.silence, reader: client }, (chunk) => {
        if (progress.final) return;
        if (progress.chunks++ === 0 && stream) {
          services.metrics.firstToken.observe(labelsOf(exchange), (performance.now() - started) / 1000);
        }
        const delta = absorb(result, progress, chunk);
        client?.hold(weightOf(chunk, delta.content, delta.thinking));
        onDelta({ content: text.push(delta.content), thinking: delta.thinking });
        if (result.calls.length > MAX_CALLS || progress.characters > MAX_CHARACTERS) throw new Runaway();
      });
    };
    const askIfAble: typeof ask = (cap, progress) =>
      ask(cap, progress).catch((error) => {
        if (!(error instanceof OllamaError && error.text.endsWith('does not support thinking'))) throw error;
        settings.think = undefined;
        return ask(cap, progress);
      });
    await callModel(exchange, need, usage, conversation.thinkIfAble ? askIfAble : ask);
  } catch (error) {
    result.doneReason = '';
    if (error instanceof OllamaError && isParseError(error.text)) result.unparsed = true;
    else if (!(error instanceof Runaway)) throw error;
  }
  return result;
}

/** Adds one chunk to the attempt, and answers its words. */
function absorb(result: Attempt, progress: Progress, chunk: JsonObject): Delta {
  const message = isObject(chunk.message) ? chunk.message : {};
  const content = typeof message.content === 'string' ? message.content : '';
  const thinking = typeof message.thinking === 'string' ? message.thinking : '';
  progress.characters += content.length + thinking.length;
  result.thinking = append(result.thinking, thinking);
  for (const entry of Array.isArray(message.tool_calls) ? message.tool_calls : []) {
    const { name, arguments: args } = isObject(entry) && isObject(entry.function) ? entry.function : {};
    if (typeof name !== 'string' || name === '' || !withinDepth(args ?? null, MAX_ARGUMENT_DEPTH))
      result.unparsed = true;
    else result.calls.push({ name, arguments: args });
  }
  if (Array.isArray(chunk.logprobs)) for (const entry of chunk.logprobs) result.logprobs.push(entry);
  if (chunk.done === true) {
    progress.final = chunk;
    result.doneReason = typeof chunk.done_reason === 'string' && chunk.done_reason ? chunk.done_reason : 'stop';
    result.evalCount = typeof chunk.eval_count === 'number' ? chunk.eval_count : 0;
  }
  return { content, thinking };
}

/** The tools whose calls are looked for in the reply's text. */
function namesInText({ policy, conversation, offer, enforces }: Exchange): readonly string[] {
  // Text that the client has bound to a schema of its own is an answer, whatever it looks like.
  if (!policy.repair || isObject(conversation.settings.format)) return [];
  // An agent that offers its tools in the prompt, and parses the text itself, must not get round a policy.
  return offer.names.length === 0 && policy.tools.length > 0 && enforces ? MARKED_ONLY : offer.names;
}

/** The memory that a reply keeps of one chunk. */
export function weightOf({ logprobs }: JsonObject, content: string, thinking: string): number {
  return (
    COPIES * (content.length + thinking.length) + (Array.isArray(logprobs) ? 8 * VALUE_BYTES * logprobs.length : 0)
  );
}

/** The log probabilities, if they spell nothing but the reply's text. They would give away a call that was dropped. */
export function safeLogprobs({
  logprobs,
  text,
  thinking,
}: Pick<Attempt, 'logprobs' | 'text' | 'thinking'>): Json[] | undefined {
  if (logprobs.length === 0 || !withinDepth(logprobs)) return undefined;
  const bytes = logprobs
    .filter(isObject)
    .map(({ bytes, token }) =>
      Array.isArray(bytes) ? Buffer.from(bytes.filter((byte) => typeof byte === 'number')) : Buffer.from(asText(token)),
    );
  const bare = (words: string) => words.replace(/<\/?think>|<\|\w{1,30}\|>|\s|\ufffd/g, '');
  return bare(thinking + text.shown + text.held).includes(bare(Buffer.concat(bytes).toString())) ? logprobs : undefined;
}
