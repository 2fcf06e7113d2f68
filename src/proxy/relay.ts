import { Failure } from '../conversation/failure.ts';
import { exactCase, LIMITS, readBoolean, readModel, readObject, readString } from '../dialects/fields.ts';
import { redactText } from '../guards/redact.ts';
import { asText, isObject, type Json, type JsonObject, tryParse } from '../json/json.ts';
import { modelName } from '../ollama/models.ts';
import type { UpstreamRequest } from '../ollama/upstream.ts';
import type { RouteGroup } from '../policy/policy.ts';
import { checkModel, mayUse } from './exchange/access.ts';
import { callModel, noUsage, type Progress } from './turn/usage.ts';
import { begin, type Handler, type Visit } from './visit.ts';

const EMBED_FIELDS = ['input', 'prompt', 'truncate', 'dimensions', 'keep_alive', 'options', 'encoding_format'];
const embedFields = exactCase('model', ...EMBED_FIELDS);
const showFields = exactCase('model', 'name', 'verbose', 'system', 'options');
const COUNT = /"(?:prompt_eval_count|prompt_tokens)":\s*(\d+)/;

/** The embedding routes. */
export const embed: Handler = async (visit) => {
  const { services, policy, tenant, client, path } = visit;
  const { json } = await visit.body();
  embedFields(json);
  const model = readModel(json);
  const exchange = await begin(visit, { model, messages: [], tools: [], stream: false, settings: {} });
  await checkModel(services, policy, tenant, model);
  const mask = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(mask);
    return typeof value === 'string' ? redactText(policy, value) : value;
  };
  const fields: JsonObject = { model };
  for (const field of EMBED_FIELDS) {
    const value = json[field];
    if (value !== undefined) fields[field] = field === 'input' || field === 'prompt' ? mask(value) : value;
  }
  const body = JSON.stringify(fields);
  let answer = '';
  const need = { bytes: Buffer.byteLength(body), images: 0, output: 0, isRequest: true };
  const progress: Progress = { chunks: 0, characters: 0, final: undefined };
  await callModel(exchange, { need, progress, usage: noUsage() }, async () => {
    answer = await services.upstream.text({ path, body, reader: client });
    const count = COUNT.exec(answer.slice(-300))?.[1];
    progress.chunks = 1;
    progress.final = count ? { prompt_eval_count: Number(count) } : {};
  });
  await exchange.save();
  client.json(answer);
  return 'passed';
};

/** `/api/show`. */
export const show: Handler = async (visit) => {
  const { services, policy, tenant, client, path } = visit;
  const { json } = await visit.body();
  showFields(json);
  const model = (!json.model && readString(json, 'name', LIMITS.model)) || readModel(json);
  await checkModel(services, policy, tenant, model);
  const body = JSON.stringify({
    model,
    verbose: readBoolean(json, 'verbose'),
    system: readString(json, 'system'),
    options: readObject(json, 'options'),
  });
  client.json(await services.upstream.text({ path, body, reader: client }));
  return 'passed';
};

/** A list of models at `field`, less those that the tenant may not use. */
export function listModels(field: 'models' | 'data'): Handler {
  return async ({ services, policy, tenant, client, path }) => {
    const list = tryParse(await services.upstream.text({ path, reader: client }));
    if (!isObject(list))
      throw new Failure('upstream_error', 'The upstream did not answer with a list of models. Is it Ollama?');
    const models: Json[] = [];
    for (const entry of Array.isArray(list[field]) ? list[field].filter(isObject) : []) {
      const { name, cloud } = modelName(asText(entry.name ?? entry.model ?? entry.id));
      const remote = cloud || !!entry.remote_host || (field === 'data' && (await services.catalog.isRemote(name)));
      if (mayUse(policy, tenant, { name, cloud: remote })) models.push(entry);
    }
    client.json(JSON.stringify({ ...list, [field]: models }));
    return 'passed';
  };
}

/** `/v1/models/:model`. */
export const describeModel: Handler = async (visit) => {
  const model = visit.path.slice('/v1/models/'.length).replace(/%3a/gi, ':').replace(/%2f/gi, '/');
  if (!/^\w[\w.:-]{0,200}(\/\w[\w.:-]{0,200}){0,2}$/.test(model))
    throw new Failure('not_found', 'That is not a model name.');
  await checkModel(visit.services, visit.policy, visit.tenant, model);
  return pipe(visit, { path: `/v1/models/${model}`, method: 'GET' });
};

/** A route with nothing to check. */
export const pass: Handler = (visit) => pipe(visit, { path: visit.path, method: 'GET' });

/** A route that changes the model store, sends data out or touches the account. Once allowed, it is not inspected. */
export function managed(group: RouteGroup): Handler {
  return async (visit) => {
    const { policy, request, path, services } = visit;
    if (!policy.routes.includes(group)) {
      throw new Failure(
        'forbidden',
        `tollcall refuses this route. To allow it, add \`routes: [${group}]\` to the policy.`,
      );
    }
    const body = request.method === 'GET' || request.method === 'HEAD' ? undefined : request;
    return pipe(visit, { path, method: request.method, body }).finally(() => services.catalog.forget());
  };
}

async function pipe({ services, response, client }: Visit, request: UpstreamRequest): Promise<string> {
  await services.upstream.send(
    { ...request, reader: client },
    (status, type) => response.writeHead(status, type ? { 'content-type': type } : {}),
    (data) => response.write(data),
  );
  response.end();
  return 'passed';
}
