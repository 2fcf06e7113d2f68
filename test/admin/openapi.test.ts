import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect, it } from 'vitest';
import { adminApp } from './app.ts';

function operations(document) {
  return Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ method: method.toUpperCase(), path, ...operation })),
  );
}

it('describes every route, and no other', async () => {
  const { app, send } = await adminApp();
  const described = operations((await send('GET /openapi.json')).body);
  const served = app.routes.filter(({ path }) => !path.endsWith('*'));
  const names = (routes) => routes.map(({ method, path }) => `${method} ${path.replace(/\{(\w+)\}/g, ':$1')}`).sort();
  expect(names(described)).toEqual(names(served));
  expect(new Set(described.map(({ operationId }) => operationId)).size).toBe(served.length);
});

it('gives each route a schema that its real answer fits', async () => {
  const { send, openApproval, controls } = await adminApp();
  const ajv = addFormats(new Ajv2020());
  const bodies = { setLimit: { limit: 5 }, createKey: { tenant: 'acme' } };
  const key = await controls.createKey('acme');
  await controls.pause({ tool: 'x' });
  for (const { method, path, operationId, responses } of operations((await send('GET /openapi.json')).body)) {
    await openApproval(operationId, { effect: { rows: 3 }, diff: { old: 'a', new: 'b' } });
    const values = { tenant: 'acme', name: 'daily', id: operationId === 'revokeKey' ? key.id : operationId };
    const target = path.replace(/\{(\w+)\}/g, (_, name) => values[name]);
    const { status, body, headers } = await send(`${method} ${target}`, bodies[operationId]);
    expect(status, operationId).toBeLessThan(300);
    ajv.validate(responses[status].content[headers.get('content-type').split(';')[0]].schema, body);
    expect(ajv.errors, operationId).toBeNull();
  }
});
