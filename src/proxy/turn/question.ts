import type { Message } from '../../conversation/conversation.ts';
import type { Delta, Usage } from '../../conversation/reply.ts';
import { isObject } from '../../json/json.ts';
import { ChatBody } from '../../ollama/chat-body.ts';
import { OllamaError } from '../../ollama/upstream.ts';
import { MARKED_ONLY } from '../../repair/openings.ts';
import { isParseError } from '../../repair/parse-errors.ts';
import type { Client } from '../exchange/client.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { Attempt, Runaway } from './attempt.ts';
import { TextScreen } from './screen.ts';
import { callModel, labelsOf, requestedCap } from './usage.ts';

export interface Question {
  messages: readonly Message[];
  /** Set for a re-ask: how long the model may stay silent. */
  reask?: { silence: number };
  client: Client;
  /** Takes the text and thinking that are no part of a call, as they come. */
  onDelta(delta: Delta): void;
}

/** Asks the model once. The request is built from the checked conversation alone. */
export async function askOnce(exchange: Exchange, question: Question, usage: Usage): Promise<Attempt> {
  const { messages, reask, client, onDelta } = question;
  const { conversation, policy, offer, services } = exchange;
  const { model, settings, toolChoice } = conversation;
  const attempt = new Attempt(new TextScreen(namesInText(exchange), policy.plans !== undefined), client);
  const request = new ChatBody(offer.shown(exchange.tenant, toolChoice), messages);
  const need = {
    bytes: request.bytes,
    images: request.images,
    output: messages.length === 0 ? 0 : requestedCap(settings.options),
    isRequest: !reask,
  };
  // A re-ask is streamed, so that its deadline is one of silence, and may not push the question out of the context.
  const stream = conversation.stream || reask !== undefined;
  const ask = (cap: number | undefined) => {
    const options = cap === undefined ? settings.options : { ...settings.options, num_predict: cap };
    const body = request.with({ model, stream, ...settings, options, truncate: reask ? false : settings.truncate });
    const started = performance.now();
    return services.upstream.chunks({ path: '/api/chat', body, silence: reask?.silence, reader: client }, (chunk) => {
      if (attempt.final) return;
      if (attempt.chunks === 0 && stream) {
        services.metrics.firstToken.observe(labelsOf(exchange), (performance.now() - started) / 1000);
      }
      onDelta(attempt.absorb(chunk, isObject(chunk.message) ? chunk.message : {}));
    });
  };
  const askIfAble: typeof ask = (cap) =>
    ask(cap).catch((error) => {
      if (!(error instanceof OllamaError && error.text.endsWith('does not support thinking'))) throw error;
      settings.think = undefined;
      return ask(cap);
    });
  try {
    await callModel(exchange, { need, progress: attempt, usage }, conversation.thinkIfAble ? askIfAble : ask);
  } catch (error) {
    attempt.doneReason = '';
    if (error instanceof OllamaError && isParseError(error.text)) attempt.unparsed = true;
    else if (!(error instanceof Runaway)) throw error;
  }
  return attempt;
}

/** The tools whose calls are looked for in the reply's text. */
function namesInText({ policy, conversation, offer, enforces }: Exchange): readonly string[] {
  // Text that the client has bound to a schema of its own is an answer, whatever it looks like.
  if (!policy.repair || isObject(conversation.settings.format)) return [];
  // An agent that offers its tools in the prompt, and parses the text itself, must not get round a policy.
  return offer.names.length === 0 && policy.tools.length > 0 && enforces ? MARKED_ONLY : offer.names;
}
