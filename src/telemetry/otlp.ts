import type { IncomingHttpHeaders } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Attributes,
  defaultTextMapGetter,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { setGlobalErrorHandler, W3CTraceContextPropagator } from '@opentelemetry/core';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import type { Log } from './log.ts';

// The only module that knows OpenTelemetry's libraries. It is loaded when a collector is named.

const FLUSH_WITHIN = 3000;
const WARN_EVERY = 60_000;

export type { Attributes };

export interface OpenSpan {
  /** Adds a child that ends now. `started` is a `performance.now()`. */
  child(name: string, kind: 'client' | 'internal', started: number, attributes: Attributes, error?: string): void;
  end(attributes: Attributes, error?: string): void;
}

export interface Exporter {
  /** Joins the trace that the headers name, if any. */
  serverSpan(name: string, attributes: Attributes, headers: IncomingHttpHeaders): OpenSpan;
  close(): Promise<void>;
}

/** Undefined if the settings cannot work. They may be meant for the whole host, so that is a warning and no failure. */
export async function startExporter(endpoint: string, version: string, log: Log): Promise<Exporter | undefined> {
  const { env } = process;
  const protocol = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || 'http/protobuf';
  if (!/^https?:\/\//.test(endpoint) || !URL.canParse(endpoint) || !/^http\/(protobuf|json)$/.test(protocol)) {
    log.warn(
      'no traces are sent: the OTLP endpoint must be a URL such as http://127.0.0.1:4318, and the protocol http/protobuf or http/json',
    );
    return undefined;
  }
  const { OTLPTraceExporter } =
    protocol === 'http/json'
      ? await import('@opentelemetry/exporter-trace-otlp-http')
      : await import('@opentelemetry/exporter-trace-otlp-proto');
  let warned = Number.NEGATIVE_INFINITY;
  const warn = (error: unknown) => {
    if (performance.now() - warned < WARN_EVERY) return;
    warned = performance.now();
    const { message, code } = error as NodeJS.ErrnoException;
    log.warn({ cause: message || code }, 'traces could not be sent');
  };
  setGlobalErrorHandler(warn);
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'tollcall', 'service.version': version }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  const tracer = provider.getTracer('tollcall', version);
  const propagator = new W3CTraceContextPropagator();

  return {
    serverSpan(name, attributes, headers) {
      const parent = propagator.extract(ROOT_CONTEXT, headers, defaultTextMapGetter);
      const span = tracer.startSpan(name, { kind: SpanKind.SERVER, attributes }, parent);
      const context = trace.setSpan(parent, span);
      return {
        child(name, kind, startTime, attributes, error) {
          const options = { kind: kind === 'client' ? SpanKind.CLIENT : SpanKind.INTERNAL, startTime };
          finish(tracer.startSpan(name, options, context), attributes, error);
        },
        end: (attributes, error) => finish(span, attributes, error),
      };
    },
    async close() {
      const late = sleep(FLUSH_WITHIN, undefined, { ref: false }).then(() => {
        throw new Error('the collector did not answer in time');
      });
      await Promise.race([provider.shutdown(), late]).catch(warn);
    },
  };
}

function finish(span: Span, attributes: Attributes, error: string | undefined): void {
  span.setAttributes(attributes);
  if (error) span.setAttribute('error.type', error).setStatus({ code: SpanStatusCode.ERROR });
  span.end(performance.now());
}
