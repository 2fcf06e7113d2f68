import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { untilOk } from '../install/main-job.ts';
import { ROOT, workshop } from '../install/workshop.ts';
import { freePort } from '../support/programs.ts';
import { until } from '../support/proxy.ts';

/** What Grafana puts in place of its variables, as a dashboard first opens. */
const VARIABLES = {
  tenant: '.*',
  model: '.*',
  tool: '.*',
  __range: '3600s',
  __range_s: '3600',
  __rate_interval: '10m0s',
  __rate_interval_ms: '600000',
};

/** A real Prometheus for the running test: the shipped configuration, sped up and pointed at these replicas. */
export async function startPrometheus(replicas) {
  const { folder, start } = workshop();
  const shipped = join(ROOT, 'grafana/prometheus');
  const config = parse(readFileSync(join(shipped, 'prometheus.yml'), 'utf8'));
  config.global = { scrape_interval: '1s', evaluation_interval: '1s' };
  config.rule_files = config.rule_files.map((file) => join(shipped, file));
  config.scrape_configs[0].static_configs = [{ targets: replicas.map(({ adminUrl }) => new URL(adminUrl).host) }];
  writeFileSync(join(folder, 'prometheus.yml'), stringify(config));
  const host = `127.0.0.1:${await freePort()}`;
  start(['prometheus', '--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${host}`]);
  await untilOk(`http://${host}/-/ready`);

  async function ask(path, parameters) {
    const answer = await (await fetch(`http://${host}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    if (answer.status !== 'success') throw new Error(`${answer.error} in ${JSON.stringify(parameters)}`);
    return answer.data;
  }
  const fill = (text, variables) => text.replace(/\$(\w+)/g, (_, name) => variables[name] ?? VARIABLES[name]);

  /** Runs a panel's query as Grafana would. Answers the last value of each series, by the values of its labels. */
  async function query({ expr, range }, variables = {}) {
    const end = Date.now() / 1000;
    const query = fill(expr, variables);
    const { result } = await (range
      ? ask('query_range', { query, start: end - 5, end, step: 1 })
      : ask('query', { query }));
    return Object.fromEntries(
      result.map(({ metric, value, values }) => [Object.values(metric).join(' '), Number((value ?? values.at(-1))[1])]),
    );
  }

  return {
    query,
    /** The choices of a dashboard variable. */
    choices({ query }) {
      const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(query);
      return ask(`label/${label}/values`, { 'match[]': fill(series, {}) });
    },
    /** Resolves once every replica has been scraped anew. */
    async scraped() {
      const expr = `count(timestamp(tollcall_store_up) > ${Date.now() / 1000}) == ${replicas.length}`;
      await until(async () => (await query({ expr }))[''], 60_000);
    },
  };
}
