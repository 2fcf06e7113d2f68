import { z } from 'zod';
import type { Route } from './route.ts';
import * as shapes from './shapes.ts';

/** The OpenAPI description of the routes, made from the schemas that check their input. */
export function describeApi(routes: Route[], version: string): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method]: operation(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'tollcall admin API', version, license: { name: 'MIT', identifier: 'MIT' } },
    servers: [{ url: '/' }],
    security: [{ token: [] }],
    components: {
      securitySchemes: { token: { type: 'http', scheme: 'bearer', description: 'The admin token.' } },
      schemas: { Error: jsonSchema(shapes.error) },
    },
    paths,
  };
}

function operation({ name, summary, path, open, query, body, answer, status, errors }: Route): object {
  const inPath = Array.from(path.matchAll(/:(\w+)/g), ([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  const inQuery = Object.entries(query?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    schema: jsonSchema(schema),
  }));
  const common = { 400: 'Bad input.', 401: 'No admin token, or a wrong one.', 503: 'The store does not answer.' };
  const failures = Object.entries({ ...(!open && common), ...errors }).map(([code, description]) => [
    code,
    { description, content: { 'application/json': { schema: { $ref: '#/components/schemas/Error' } } } },
  ]);
  return {
    operationId: name,
    summary,
    ...(open && { security: [] }),
    parameters: [...inPath, ...inQuery],
    ...(body && { requestBody: { required: !body.safeParse({}).success, content: content(body) } }),
    responses: {
      [status ?? 200]: { description: 'Success.', content: content(answer) },
      ...Object.fromEntries(failures),
    },
  };
}

function content(schema: z.ZodType | string): object {
  if (typeof schema === 'string') return { [schema]: { schema: { type: 'string' } } };
  return { 'application/json': { schema: jsonSchema(schema) } };
}

function jsonSchema(schema: z.ZodType): object {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io: 'input' });
  return rest;
}
