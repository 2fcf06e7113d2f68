import { Failure } from '../conversation/failure.ts';
import { isObject, type JsonObject, tryParse } from '../json/json.ts';
import { modelName } from '../ollama/models.ts';
import { Upstream } from '../ollama/upstream.ts';
import type { Policy } from '../policy/policy.ts';
import { mayUse } from '../proxy/exchange/access.ts';
import { listOf, mapOf } from '../schemas/keywords.ts';
import { matchesGlob } from '../text/glob.ts';
import { clip } from '../text/visible.ts';
import { type Finding, findingsOf } from './finding.ts';

const TIMEOUT = 10_000;
const PULL = 'Pull one that supports tools, such as `ollama pull qwen3:4b`.';

type Ask = (path: string, body?: object) => Promise<JsonObject>;

/** Whether Ollama answers, and which of the models that the policy allows can call tools. No model is loaded. */
export async function checkOllama(url: URL, policy: Policy): Promise<Finding[]> {
  const { ok, failed } = findingsOf('ollama');
  const upstream = new Upstream(url, TIMEOUT);
  const ask: Ask = async (path, body) =>
    mapOf(tryParse(await upstream.text({ path, body: body && JSON.stringify(body) })));
  const notOllama = (why: string) =>
    failed(
      `What answers at ${upstream.url} does not act like Ollama: ${why}`,
      'Give --upstream the URL of Ollama, with no path such as /v1.',
    );
  try {
    const { version } = await ask('/api/version');
    if (typeof version !== 'string') return [notOllama('it gives no version.')];
    const models = listOf((await ask('/api/tags')).models).filter(isObject);
    return [ok(`Ollama ${clip(version, 40)} answers at ${upstream.url}.`), ...(await checkModels(models, policy, ask))];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const silent = error.kind === 'upstream_unreachable' || error.kind === 'upstream_timeout';
    return [
      silent
        ? failed(error.message, 'Start it with `ollama serve`, or name its address with --upstream.')
        : notOllama(clip(error.message, 120)),
    ];
  } finally {
    await upstream.close();
  }
}

async function checkModels(models: JsonObject[], policy: Policy, ask: Ask): Promise<Finding[]> {
  const { ok, warning, failed } = findingsOf('models');
  const installed = models.map((model) => {
    const spelling = String(model.name ?? model.model);
    const { name, cloud } = modelName(spelling);
    return { spelling, name, cloud: cloud || !!(model.remote_host || model.remote_model) };
  });
  if (installed.length === 0) return [failed('Ollama has no models.', PULL)];
  const allowed = installed.filter((model) => mayUse(policy, { ...policy.tenant(''), models: undefined }, model));
  if (allowed.length === 0) {
    return [
      failed(
        `The policy allows none of: ${list(installed.map(({ spelling }) => spelling))}.`,
        'Add one to `models` in the policy.',
      ),
    ];
  }

  const names = { able: [] as string[], unable: [] as string[], unknown: [] as string[] };
  for (const { spelling, cloud } of allowed) {
    // Asking about a cloud model would leave the machine.
    const shown = cloud ? undefined : await ask('/api/show', { model: spelling }).catch(() => undefined);
    const capabilities = listOf(shown?.capabilities);
    if (capabilities.length === 0) names.unknown.push(spelling);
    else if (capabilities.includes('tools')) names.able.push(spelling);
    else if (capabilities.includes('completion')) names.unable.push(spelling);
  }
  const { able, unable, unknown } = names;
  const findings = able.length > 0 ? [ok(`These support tools: ${list(able)}.`)] : [];
  if (policy.plans) {
    if (unable.length > 0) findings.push(ok(`These can call tools only through the policy's plans: ${list(unable)}.`));
  } else if (able.length + unknown.length === 0) {
    findings.push(failed(`No model supports tools${unable.length > 0 ? `: ${list(unable)}` : ''}.`, PULL));
  } else if (unable.length > 0) {
    findings.push(
      warning(
        `Ollama refuses a request with tools for: ${list(unable)}.`,
        'Give agents another model, or set `plans` in the policy.',
      ),
    );
  }
  if (unknown.length > 0) {
    findings.push(
      warning(
        `Tool support is not known for: ${list(unknown)}.`,
        'Look for "tools" in `ollama show MODEL`; an old Ollama needs updating.',
      ),
    );
  }
  const absent = (policy.models ?? []).filter(
    (glob) => !installed.some(({ name }) => matchesGlob(modelName(glob).name, name)),
  );
  if (absent.length > 0) {
    findings.push(
      warning(`The policy names models that Ollama lacks: ${list(absent)}.`, 'Pull them, or correct `models`.'),
    );
  }
  return findings;
}

function list(names: string[]): string {
  return clip(names.join(', '), 300);
}
