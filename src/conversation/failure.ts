const STATUS = {
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  model_forbidden: 403,
  not_found: 404,
  unknown_model: 404,
  too_large: 413,
  unsupported_encoding: 415,
  over_budget: 429,
  internal: 500,
  upstream_error: 502,
  upstream_unreachable: 502,
  store_unavailable: 503,
  overloaded: 503,
  upstream_timeout: 504,
} as const;

export type FailureKind = keyof typeof STATUS;

/** Why a request gets an error instead of a reply. The message is for the client; the kind is a metric label. */
export class Failure extends Error {
  readonly kind: FailureKind;
  readonly status: number;
  readonly retryAfterSeconds: number | undefined;

  constructor(kind: FailureKind, message: string, details: { status?: number; retryAfterSeconds?: number } = {}) {
    super(message);
    this.kind = kind;
    this.status = details.status ?? STATUS[kind];
    this.retryAfterSeconds = details.retryAfterSeconds;
  }
}
