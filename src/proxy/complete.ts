import { Failure } from '../conversation/failure.ts';
import type { Reply, Report } from '../conversation/reply.ts';
import type { Completion, CompletionDialect } from '../dialects/completions.ts';
import type { Ruling } from '../gate/decision.ts';
import { screenInput } from '../guards/input.ts';
import { readPlan } from '../guards/plans.ts';
import { redactText } from '../guards/redact.ts';
import { isObject, withinDepth } from '../json/json.ts';
import { OllamaError } from '../ollama/upstream.ts';
import type { Policy } from '../policy/policy.ts';
import { MARKED_ONLY } from '../repair/openings.ts';
import { isParseError } from '../repair/parse-errors.ts';
import { readReply } from '../repair/reply.ts';
import { checkModel } from './exchange/access.ts';
import type { Client } from './exchange/client.ts';
import type { Exchange } from './exchange/exchange.ts';
import { recordRefusal } from './exchange/record.ts';
import { Attempt, Runaway } from './turn/attempt.ts';
import { TextScreen } from './turn/screen.ts';
import { callModel, noUsage, requestedCap } from './turn/usage.ts';
import { begin, type Handler } from './visit.ts';

const WITHHELD: Ruling = {
  verdict: 'deny',
  reason: 'not_offered',
  message: 'The model wrote a tool call, and none may leave by this route. Use a chat route.',
};

/** Plain text from a model. A call in it, parsed by Ollama or written as text, is withheld. */
export function complete(dialect: CompletionDialect): Handler {
  return async (visit) => {
    const { services, policy, tenant, client } = visit;
    const completion = dialect.read((await visit.body()).json);
    const { model, stream, settings } = completion;
    client.speak(completion.writer, stream);
    const exchange = await begin(visit, { model, messages: [], tools: [], stream, settings });
    await checkModel(services, policy, tenant, model);
    const reply = screenPrompt(exchange, client, completion) ?? (await generate(exchange, client, completion));
    await exchange.save();
    client.end(reply);
    return reply.report?.outcome ?? 'answered';
  };
}

/** The reply of an input rule, if one matches the prompt. */
function screenPrompt(
  exchange: Exchange,
  client: Client,
  { prompt: { prompt, images } }: Completion,
): Reply | undefined {
  const screened =
    prompt && exchange.enforces && screenInput(exchange.policy, [{ role: 'user', content: prompt, images }]);
  if (!screened) return undefined;
  const words = { content: screened.reply, thinking: '' };
  const report: Report = screened.refused
    ? refuse(exchange, { verdict: 'deny', reason: 'input', message: screened.reply, rule: screened.rule })
    : { outcome: 'answered', refusals: [], repairs: [] };
  client.delta(words);
  return { ...words, calls: [], doneReason: 'stop', usage: noUsage(), report };
}

async function generate(exchange: Exchange, client: Client, completion: Completion): Promise<Reply> {
  const { services, policy } = exchange;
  const { model, stream, settings } = completion;
  const prompt = redacted(policy, completion.prompt);
  const usage = noUsage();
  // JSON that the client has bound to a schema of its own is an answer, whatever it looks like.
  const names = isObject(settings.format) ? MARKED_ONLY : [...MARKED_ONLY, ...policy.tools.map(({ key }) => key)];
  const text = new TextScreen(exchange.enforces ? names : [], policy.plans !== undefined && exchange.enforces);
  const attempt = new Attempt(text, client);
  const need = {
    bytes:
      Buffer.byteLength(`${prompt.prompt ?? ''}${prompt.suffix ?? ''}${prompt.system ?? ''}${prompt.template ?? ''}`) +
      3 * (prompt.context?.length ?? 0),
    images: prompt.images?.length ?? 0,
    output: prompt.prompt ? requestedCap(settings.options) : 0,
    isRequest: true,
  };
  await callModel(exchange, { need, progress: attempt, usage }, (cap) => {
    const options = cap === undefined ? settings.options : { ...settings.options, num_predict: cap };
    const body = JSON.stringify({ model, stream, ...prompt, ...settings, options });
    return services.upstream.chunks({ path: '/api/generate', body, reader: client }, (chunk) => {
      const { response: content, thinking, tool_calls } = chunk;
      const delta = attempt.absorb(chunk, { content, thinking, tool_calls });
      client.delta(delta);
      // Text that is kept back would have reached the client without the proxy, and kept it from timing out.
      if (stream && delta.content === '' && delta.thinking === '') client.keepAlive();
    });
  }).catch((error) => {
    if (error instanceof Runaway) throw new Failure('upstream_error', 'The answer from Ollama is too large.');
    // Ollama's words quote the call.
    if (error instanceof OllamaError && isParseError(error.text)) throw new Failure('upstream_error', WITHHELD.message);
    throw error;
  });

  const { thinking, final } = attempt;
  const doneReason = attempt.doneReason || 'length';
  const isPlan = text.plan !== '' && readPlan(policy, text.whole).kind !== 'none';
  if (!isPlan) client.delta({ content: text.noPlan(), thinking: '' });
  const isCall = isPlan || holdsCall(text, doneReason);
  const rest = isCall ? '' : text.held;
  client.delta({ content: rest, thinking: '' });
  const reply: Reply = { content: text.shown + rest, thinking, calls: [], doneReason, usage };
  if (isCall || attempt.unparsed || attempt.calls.length > 0) return { ...reply, report: refuse(exchange, WITHHELD) };
  // Both spell out every token, so they go only with a reply that had no call.
  if (withinDepth(final?.context ?? null, 1)) reply.context = final?.context;
  reply.logprobs = attempt.safeLogprobs;
  return reply;
}

function holdsCall({ shown, held, toolNames }: TextScreen, doneReason: string): boolean {
  const reply = { shown, held, thinking: '', calls: [], doneReason, evalCount: 0 };
  const context = { toolNames, schemas: () => [], repair: true, afterToolResult: false };
  return /\S/.test(held) && readReply(reply, context).kind !== 'text';
}

function refuse(exchange: Exchange, ruling: Ruling): Report {
  recordRefusal(exchange, ruling);
  return { outcome: 'refused', refusals: [{ tool: '', reason: ruling.reason, message: ruling.message }], repairs: [] };
}

function redacted(policy: Policy, prompt: Completion['prompt']): Completion['prompt'] {
  const mask = (text: string | undefined) => text && redactText(policy, text);
  const { suffix, system, template } = prompt;
  return {
    ...prompt,
    prompt: mask(prompt.prompt),
    suffix: mask(suffix),
    system: mask(system),
    template: mask(template),
  };
}
