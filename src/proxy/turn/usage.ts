import type { Failure } from '../../conversation/failure.ts';
import type { Usage } from '../../conversation/reply.ts';
import { asText, type Json, type JsonObject } from '../../json/json.ts';
import { modelName } from '../../ollama/models.ts';
import { OllamaError } from '../../ollama/upstream.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { type Allowance, estimateTokens, type Need, reserveAllowance } from './allowance.ts';

/** A larger count of tokens is not believed: charged, it would overflow a meter. */
const MAX_COUNT = 100_000_000;

export function noUsage(): Usage {
  return {
    prompt_eval_count: 0,
    eval_count: 0,
    total_duration: 0,
    load_duration: 0,
    prompt_eval_duration: 0,
    eval_duration: 0,
  };
}

/** What has come of a model call so far. */
export interface Progress {
  chunks: number;
  characters: number;
  /** The chunk with `done: true`. */
  final: JsonObject | undefined;
}

/**
 * Runs one call to a model within the request and token budgets, and counts it in `usage` and the metrics.
 * However the call ends, its reservation is settled: to Ollama's count, or to an estimate where it gave none.
 */
export async function callModel(
  exchange: Exchange,
  { need, progress, usage }: { need: Need; progress: Progress; usage: Usage },
  call: (cap: Allowance['cap']) => Promise<void>,
): Promise<void> {
  const { metrics } = exchange.services;
  const allowance = await reserveAllowance(exchange, need);
  const started = performance.now();
  let ran = true;
  let failure: string | undefined;
  try {
    await call(allowance.cap);
  } catch (error) {
    const turnedAway =
      error instanceof OllamaError ? error.status !== 502 : (error as Failure).kind === 'upstream_unreachable';
    ran = progress.chunks > 0 || !turnedAway;
    failure = (error as Failure).kind ?? 'stopped';
    throw error;
  } finally {
    const elapsed = performance.now() - started;
    exchange.elsewhere += elapsed;
    const { final, chunks, characters } = progress;
    const read = counted(final?.prompt_eval_count, MAX_COUNT) ?? (ran ? estimateTokens(need.bytes, need.images) : 0);
    const written =
      counted(final?.eval_count, MAX_COUNT) ?? Math.max(chunks - (final ? 1 : 0), estimateTokens(characters));
    const writing = counted(final?.eval_duration) ?? 0;
    allowance.settle(read + written);
    usage.prompt_eval_count += read;
    usage.eval_count += written;
    usage.total_duration += counted(final?.total_duration) ?? 0;
    usage.load_duration += counted(final?.load_duration) ?? 0;
    usage.prompt_eval_duration += counted(final?.prompt_eval_duration) ?? 0;
    usage.eval_duration += writing;
    exchange.trace?.modelCall(started, {
      model: exchange.conversation.model,
      reask: !need.isRequest,
      read,
      written,
      error: failure,
      finish: asText(final?.done_reason) || undefined,
    });
    if (chunks > 0) {
      const { tenant, model } = labelsOf(exchange);
      metrics.tokens.inc({ tenant, model, kind: 'prompt' }, read);
      metrics.tokens.inc({ tenant, model, kind: 'output' }, written);
      metrics.generation.inc({ tenant, model }, writing / 1e9);
      metrics.modelLatency.observe({ tenant, model }, elapsed / 1000);
    }
  }
}

function counted(value: Json | undefined, most = Number.MAX_SAFE_INTEGER): number | undefined {
  return typeof value === 'number' && value <= most ? Math.max(0, Math.ceil(value)) : undefined;
}

/** Call it only once Ollama has accepted the model, so that misspelt names do not use up the labels. */
export function labelsOf(exchange: Exchange): { tenant: string; model: string } {
  exchange.modelLabel ||= exchange.services.metrics.modelLabel(
    modelName(exchange.conversation.model).name.replace(/:latest$/, ''),
  );
  return { tenant: exchange.tenant.name, model: exchange.modelLabel };
}

/** The output cap that options ask for. To Ollama, zero and below mean none. */
export function requestedCap(options: JsonObject | undefined): number | undefined {
  const cap = options?.num_predict;
  return typeof cap === 'number' && cap >= 1 ? Math.floor(cap) : undefined;
}
