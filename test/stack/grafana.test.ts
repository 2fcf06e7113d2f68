import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { dashboards } from '../../grafana/source/dashboards.ts';
import { createMetrics } from '../../src/telemetry/metrics.ts';
import { ROOT } from '../install/workshop.ts';
import { needs } from '../support/programs.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const alerts = parse(read('grafana/prometheus/alerts.yml'))
  .groups.flatMap(({ rules }) => rules)
  .flatMap(({ alert }) => alert ?? []);

async function metricNames() {
  const exposition = await createMetrics().render(undefined);
  return [...exposition.matchAll(/^# TYPE (\S+)/gm)].map(([, name]) => name);
}

describe('the dashboards', () => {
  test('are what `npm run dashboards` writes', () => {
    const files = readdirSync(join(ROOT, 'grafana/dashboards'));
    const committed = Object.fromEntries(files.map((file) => [file, JSON.parse(read(`grafana/dashboards/${file}`))]));
    expect(committed).toEqual(JSON.parse(JSON.stringify(dashboards())));
  });

  test.each(Object.entries(dashboards()))('%s has the three variables, and uses each', (_, { templating, panels }) => {
    const queries = panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr)).join('\n');
    for (const name of ['tenant', 'model', 'tool']) {
      expect(templating.list.find((variable) => variable.name === name)).toMatchObject({ multi: true, allValue: '.*' });
      expect(queries).toContain(`${name}=~"$${name}"`);
    }
  });

  test.each(Object.entries(dashboards()))('%s covers its grid with no gap and no overlap', (_, { panels }) => {
    const cells = panels.flatMap(({ gridPos: { x, y, w, h } }) =>
      Array.from({ length: w * h }, (_, i) => (y + Math.floor(i / w)) * 24 + x + (i % w)),
    );
    expect(cells.toSorted((a, b) => a - b)).toEqual(cells.map((_, i) => i));
  });
});

describe('the alerts', () => {
  test('read only metrics that the proxy has', async () => {
    const named = read('grafana/prometheus/alerts.yml').match(/(?<!:)\btollcall_\w+/g);
    expect(await metricNames()).toEqual(expect.arrayContaining(named));
  });

  test('each fire in a test', () => {
    const cases = parse(read('grafana/prometheus/alerts.test.yml')).tests.flatMap((group) => group.alert_rule_test);
    expect(new Set(cases.filter((c) => c.exp_alerts).map((c) => c.alertname))).toEqual(new Set(alerts));
  });

  test.skipIf(!needs('promtool')).each(['check config prometheus.yml', 'test rules alerts.test.yml'])(
    'pass promtool %s',
    (args) => {
      const run = spawnSync('promtool', args.split(' '), { cwd: join(ROOT, 'grafana/prometheus'), encoding: 'utf8' });
      expect(run.status, run.stdout + run.stderr).toBe(0);
    },
  );
});

test('the manual lists exactly the metrics and alerts that there are', async () => {
  const listed = [...read('docs/metrics.md').matchAll(/^\| `(tollcall_\w+|Tollcall\w+)`/gm)].map(([, name]) => name);
  const own = (await metricNames()).filter((name) => !/^tollcall_(process|nodejs)_/.test(name));
  expect(listed.toSorted()).toEqual([...own, ...alerts].toSorted());
});
