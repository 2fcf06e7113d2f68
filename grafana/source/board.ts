import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { DATASOURCE, type Panel } from './panels.ts';

const GRID_COLUMNS = 24;

const variable = (label: string, series: string) =>
  new dashboard.QueryVariableBuilder(label.toLowerCase())
    .label(label)
    .datasource(DATASOURCE)
    .query(`label_values(${series}, ${label.toLowerCase()})`)
    .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
    .sort(dashboard.VariableSort.AlphabeticalAsc)
    .multi(true)
    .includeAll(true)
    .allValue('.*')
    .current({ text: 'All', value: '$__all' });

/** A dashboard of titled sections. Each section is a list of lines, and the panels of a line share its width. */
export function board(name: string, description: string, sections: Record<string, Panel[][]>): dashboard.Dashboard {
  const siblings = new dashboard.DashboardLinkBuilder('tollcall')
    .type(dashboard.DashboardLinkType.Dashboards)
    .tags(['tollcall'])
    .includeVars(true)
    .keepTime(true);
  const builder = new dashboard.DashboardBuilder(`tollcall: ${name}`)
    .uid(`tollcall-${name}`)
    .description(description)
    .tags(['tollcall'])
    .time({ from: 'now-1h', to: 'now' })
    .refresh('30s')
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    // The SDK's default placement would fold the links into a menu.
    .link({ build: () => ({ ...siblings.build(), placement: undefined }) })
    .variables([
      new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type(DATASOURCE.type),
      variable('Tenant', '{__name__=~"tollcall_requests_total|tollcall_budget_limit"}'),
      variable('Model', 'tollcall_requests_total{tenant=~"$tenant"}'),
      variable('Tool', 'tollcall_tool_calls_total{tenant=~"$tenant"}'),
    ]);
  let id = 0;
  for (const [title, lines] of Object.entries(sections)) {
    builder.withRow(new dashboard.RowBuilder(title).id(++id));
    for (const line of lines) {
      for (const panel of line) builder.withPanel(panel.id(++id).span(GRID_COLUMNS / line.length));
    }
  }
  return builder.build();
}
