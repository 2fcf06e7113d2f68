import type { Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import type { Approvals } from '../approvals/approvals.ts';
import type { Controls } from '../controls/controls.ts';
import type { Ledger } from '../controls/ledger.ts';
import { tryParse } from '../json/json.ts';
import type { Policy } from '../policy/policy.ts';
import type { Store } from '../store/store.ts';
import type { Log } from '../telemetry/log.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { clip } from '../text/visible.ts';

export interface AdminDeps {
  store: Store;
  controls: Controls;
  ledger: Ledger;
  approvals: Approvals;
  metrics: Metrics;
  log: Log;
  policy(): Policy;
  /** Why the policy file did not load at the last try. */
  policyError(): string | undefined;
  /** Absent: the token that the store holds. */
  token: string | undefined;
  upstream: { url: string; isUp(): Promise<boolean> };
  draining(): boolean;
  version: string;
}

interface Description {
  method: 'get' | 'put' | 'post' | 'delete';
  path: string;
  /** OpenAPI's `operationId`. */
  name: string;
  summary: string;
  /** Needs no token. */
  open?: boolean;
  /** The status of a success, if not 200. */
  status?: 201;
  /** What else it may answer, beyond bad input, a bad token and a store that is down. */
  errors?: Partial<Record<404 | 409 | 503, string>>;
}

/** The one declaration from which a route is served, checked and described. */
export interface Route extends Description {
  query?: z.ZodObject;
  body?: z.ZodObject;
  /** The schema of its JSON, or another media type. */
  answer: z.ZodType | string;
  serve(c: Context): Promise<Response>;
}

/** A JSON route. Its handler gets only checked input, and must answer what the schema says. */
export function route<Query extends z.ZodObject, Body extends z.ZodObject, Answer extends z.ZodType>(
  spec: Description & { query?: Query; body?: Body; answer: Answer },
  handle: (input: { query: z.output<Query>; body: z.output<Body> }, c: Context) => Promise<z.output<Answer>>,
): Route {
  return {
    ...spec,
    async serve(c) {
      const query = check(spec.query ?? z.strictObject({}), c.req.query(), 'query') as z.output<Query>;
      const text = await c.req.text();
      const json = text.trim() === '' ? {} : tryParse(text);
      if (json === undefined) fail(400, 'the body is not JSON');
      const body = check(spec.body ?? z.strictObject({}), json, 'body') as z.output<Body>;
      const answer = JSON.stringify(await handle({ query, body }, c));
      return c.body(answer, spec.status ?? 200, { 'content-type': 'application/json' });
    },
  };
}

export function fail(status: 400 | 401 | 404 | 409 | 413, message: string): never {
  throw new HTTPException(status, { message });
}

/** A name from a request, fit to stand in a message. */
export function quote(name: string): string {
  return JSON.stringify(clip(name, 80));
}

/** Such as `a, b, c and 7 more`. */
export function some(names: string[]): string {
  const rest = names.length - 10;
  return names.slice(0, 10).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

/** Answers 404 unless the tenant exists. */
export async function knownTenant(ledger: Ledger, tenant = ''): Promise<string> {
  const tenants = await ledger.tenants();
  return tenants.includes(tenant) ? tenant : fail(404, `no tenant is named ${quote(tenant)}; known: ${some(tenants)}`);
}

function check(schema: z.ZodObject, value: unknown, part: string): unknown {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.map((issue) => `${issue.path.join('.') || part}: ${issue.message}`);
  return fail(400, clip(problems.join('; '), 400));
}
