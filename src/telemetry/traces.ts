import type { IncomingHttpHeaders } from 'node:http';
import type { Ruling } from '../gate/decision.ts';
import { clip } from '../text/visible.ts';
import type { Log } from './log.ts';
import type { Attributes, Exporter, OpenSpan } from './otlp.ts';

const FAULTS = /^(internal|upstream_|store_unavailable|overloaded)/;

/** Spans hold names, counts and verdicts. They never hold a prompt, an argument, a refusal's words or a key. */
export class Traces {
  readonly #exporter: Exporter;

  private constructor(exporter: Exporter) {
    this.#exporter = exporter;
  }

  /** Undefined, with nothing loaded, unless the environment names a collector. */
  static async start(log: Log, version: string): Promise<Traces | undefined> {
    const { env } = process;
    const endpoint = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT;
    if (!endpoint || env.OTEL_SDK_DISABLED?.toLowerCase() === 'true' || env.OTEL_TRACES_EXPORTER === 'none') {
      return undefined;
    }
    const exporter = await (await import('./otlp.ts')).startExporter(endpoint, version, log);
    return exporter && new Traces(exporter);
  }

  /** `route` is the pattern, since the path itself may hold a key. */
  request(method: string, route: string, headers: IncomingHttpHeaders): RequestTrace {
    const attributes = { 'http.request.method': method, 'http.route': route };
    return new RequestTrace(this.#exporter.serverSpan(`${method} ${route}`, attributes, headers), route);
  }

  /** Sends the spans that are left. */
  close(): Promise<void> {
    return this.#exporter.close();
  }
}

/** The span of one request. Its steps are reported as they end, each with the `performance.now()` of its start. */
export class RequestTrace {
  readonly #span: OpenSpan;
  readonly #route: string;
  /** When the proxy last took over from a model, a preview or a person. */
  #resumed = performance.now();

  constructor(span: OpenSpan, route: string) {
    this.#span = span;
    this.#route = route;
  }

  modelCall(
    started: number,
    call: { model: string; reask: boolean; read: number; written: number; finish?: string; error?: string },
  ): void {
    const route = this.#route;
    const operation = /embed/.test(route)
      ? 'embeddings'
      : /generate|v1\/completions/.test(route)
        ? 'text_completion'
        : 'chat';
    const model = clip(call.model, 200);
    this.#step(`${operation} ${model}`, started, call.error, {
      'gen_ai.operation.name': operation,
      'gen_ai.provider.name': 'ollama',
      'gen_ai.request.model': model,
      'gen_ai.usage.input_tokens': call.read,
      'gen_ai.usage.output_tokens': call.written,
      'gen_ai.response.finish_reasons': call.finish ? [clip(call.finish, 40)] : undefined,
      'tollcall.reask': call.reask,
    });
  }

  previews(started: number): void {
    this.#step('preview', started, undefined, {});
  }

  wait(started: number, approvals: string[]): void {
    this.#span.child('wait', 'internal', started, { 'tollcall.approvals': approvals });
    this.#resumed = performance.now();
  }

  /** The proxy's own work on a call: repair, decision and, for one that is handed over, the charge. */
  verdict(tool: string, { verdict, reason, rule }: Omit<Ruling, 'message'>, observed: boolean): void {
    const step = tool && (verdict === 'allow' || observed) ? 'dispatch' : 'decide';
    this.#span.child(`${step} ${tool || 'reply'}`, 'internal', this.#resumed, {
      'gen_ai.tool.name': tool || undefined,
      'tollcall.verdict': verdict,
      'tollcall.reason': reason,
      'tollcall.rule': rule,
      'tollcall.observed': observed || undefined,
    });
  }

  end(facts: { status: number; outcome: string; tenant?: string; session?: string; run?: string }): void {
    const attributes = {
      'http.response.status_code': facts.status,
      'gen_ai.conversation.id': facts.session,
      'tollcall.run': facts.run,
      'tollcall.tenant': facts.tenant,
      'tollcall.outcome': facts.outcome,
    };
    this.#span.end(attributes, FAULTS.test(facts.outcome) ? facts.outcome : undefined);
  }

  #step(name: string, started: number, error: string | undefined, attributes: Attributes): void {
    this.#span.child(name, 'client', started, attributes, error);
    this.#resumed = performance.now();
  }
}
