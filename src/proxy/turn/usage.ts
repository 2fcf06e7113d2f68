import type { Failure } from '../../conversation/failure.ts';
import type { Usage } from '../../conversation/reply.ts';
import type { JsonObject } from '../../json/json.ts';
import { modelName } from '../../ollama/models.ts';
import { OllamaError } from '../../ollama/upstream.ts';
import type { Exchange } from '../exchange/exchange.ts';
import { type Allowance, estimateTokens, type Need, reserveAllowance } from './allowance.ts';

const FIELDS = [
  'prompt_eval_count',
  'eval_count',
  'total_duration',
  'load_duration',
  'prompt_eval_duration',
  'eval_duration',
] as const;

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
  final?: JsonObject;
}

/**
 * Runs one call to a model within the request and token budgets, and counts it in `usage` and the metrics.
 * However the call ends, its reservation is settled: to Ollama's count, or to an estimate where it gave none.
 */
export async function callModel(
  exchange: Exchange,
  need: Need,
  usage: Usage,
  call: (cap: Allowance['cap'], progress: Progress) => Promise<void>,
): Promise<Progress> {
  const { metrics } = exchange.services;
  const allowance = await reserveAllowance(exchange, need);
  const progress: Progress = { chunks: 0, characters: 0 };
  const started = performance.now();
  let ran = true;
  let failure: string | undefined;
  try {
    await call(allowance.cap, progress);
    return progress;
  } catch (error) {
    const turnedAway =
      error instanceof OllamaError ? error.status !== 502 : (error as Failure).kind === 'upstream_unreachable';
    ran = progress.chunks > 0 || !turnedAway;
    failure = (error as Failure).kind ?? 'stopped';
    throw error;
  } finally {
    const elapsed = performance.now() - started;
    exchange.elsewhere += elapsed;
    const { final } = progress;
    const counted = (field: keyof Usage) => {
      const value = final?.[field];
      const most = field.endsWith('_count') ? MAX_COUNT : Number.MAX_SAFE_INTEGER;
      return typeof value === 'number' && value <= most ? Math.max(0, Math.ceil(value)) : undefined;
    };
    const read = counted('prompt_eval_count') ?? (ran ? estimateTokens(need.characters, need.images) : 0);
    const written =
      counted('eval_count') ?? Math.max(progress.chunks - (final ? 1 : 0), estimateTokens(progress.characters));
    allowance.settle(read + written);
    exchange.trace?.modelCall(started, {
      ...{ model: exchange.conversation.model, reask: !need.isRequest, read, written, error: failure },
      finish: final?.done_reason?.toString(),
    });
    for (const field of FIELDS)
      usage[field] += counted(field) ?? (field === 'prompt_eval_count' ? read : field === 'eval_count' ? written : 0);
    if (progress.chunks > 0) {
      const labels = labelsOf(exchange);
      metrics.tokens.inc({ ...labels, kind: 'prompt' }, read);
      metrics.tokens.inc({ ...labels, kind: 'output' }, written);
      metrics.generation.inc(labels, (counted('eval_duration') ?? 0) / 1e9);
      metrics.modelLatency.observe(labels, elapsed / 1000);
    }
  }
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
