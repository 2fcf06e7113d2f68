import * as bargauge from '@grafana/grafana-foundation-sdk/bargauge';
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { DataqueryBuilder, PromQueryFormat } from '@grafana/grafana-foundation-sdk/prometheus';
import * as stats from '@grafana/grafana-foundation-sdk/stat';
import * as tables from '@grafana/grafana-foundation-sdk/table';
import * as timeseries from '@grafana/grafana-foundation-sdk/timeseries';

export const DATASOURCE = { type: 'prometheus', uid: '$datasource' };

export type Panel = stats.PanelBuilder | timeseries.PanelBuilder | bargauge.PanelBuilder | tables.PanelBuilder;

/** The first colour, then each further one with the value from which it holds. */
export type Colours = [base: string, ...steps: [from: number, colour: string][]];

interface Look {
  /** One of Grafana's unit ids. */
  unit?: string;
  colours?: Colours;
  /** Shown when the query has no answer. */
  empty?: string;
}

/** A word has the same colour in every graph. */
const WORDS = {
  green: 'allow|dispatched',
  blue: 'answered|hold',
  purple: 'confirm|passed',
  yellow: 'ask|awaiting_approval',
  orange: 'budget_exhausted|turn_limit',
  red: 'deny|refused',
};

const query = (expr: string, index = 0) =>
  new DataqueryBuilder()
    .datasource(DATASOURCE)
    .refId(String.fromCharCode(65 + index))
    .expr(expr);

const thresholds = ([base, ...steps]: Colours) =>
  new dashboard.ThresholdsConfigBuilder()
    .mode(dashboard.ThresholdsMode.Absolute)
    .steps([{ value: null, color: base }, ...steps.map(([value, color]) => ({ value, color }))]);

const lastValue = () => new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']);

function styled<P extends Panel>(panel: P, title: string, description: string, look: Look): P {
  panel.title(title);
  panel.description(description);
  panel.datasource(DATASOURCE);
  panel.unit(look.unit ?? 'short');
  panel.noValue(look.empty ?? '–');
  panel.thresholds(thresholds(look.colours ?? ['blue']));
  return panel;
}

export function stat(title: string, description: string, expr: string, look: Look = {}) {
  return styled(new stats.PanelBuilder(), title, description, look)
    .height(4)
    .withTarget(query(expr).instant())
    .reduceOptions(lastValue())
    .graphMode(common.BigValueGraphMode.None)
    .colorMode(common.BigValueColorMode.Value);
}

/** For a gauge that is 1 when all is well. The worst replica decides. */
export function health(title: string, description: string, gauge: string, [bad, good]: [string, string]) {
  return stat(title, description, `min(${gauge})`, { colours: ['red', [1, 'green']], empty: 'Unknown' })
    .height(3)
    .colorMode(common.BigValueColorMode.Background)
    .mappings([{ type: dashboard.MappingType.ValueToText, options: { 0: { text: bad }, 1: { text: good } } }]);
}

/** `lines` maps each legend to its query. */
export function graph(title: string, description: string, lines: Record<string, string>, look: Look = {}) {
  const panel = styled(new timeseries.PanelBuilder(), title, description, { empty: 'None', ...look })
    .height(8)
    .targets(Object.entries(lines).map(([legend, expr], i) => query(expr, i).legendFormat(legend).range()))
    .min(0)
    .lineWidth(2)
    .fillOpacity(12)
    .gradientMode(common.GraphGradientMode.Opacity)
    .colorScheme(new dashboard.FieldColorBuilder().mode(dashboard.FieldColorModeId.PaletteClassic))
    .legend(new common.VizLegendOptionsBuilder().showLegend(true).placement(common.LegendPlacement.Bottom))
    .tooltip(
      new common.VizTooltipOptionsBuilder().mode(common.TooltipDisplayMode.Multi).sort(common.SortOrder.Descending),
    );
  if (look.colours) {
    panel.thresholdsStyle(new common.GraphThresholdsStyleConfigBuilder().mode(common.GraphThresholdsStyleMode.Dashed));
  }
  return panel;
}

/** A graph whose series are verdicts or outcomes, and add up to a whole. */
export function stacked(title: string, description: string, lines: Record<string, string>) {
  const panel = graph(title, description, lines)
    .lineWidth(1)
    .fillOpacity(55)
    .stacking(new common.StackingConfigBuilder().mode(common.StackingMode.Normal));
  for (const [fixedColor, words] of Object.entries(WORDS)) {
    panel.overrideByRegexp(`/^(${words})$/`, [{ id: 'color', value: { mode: 'fixed', fixedColor } }]);
  }
  return panel;
}

/** The largest values, largest first. */
export function ranking(title: string, description: string, legend: string, expr: string, look: Look = {}) {
  return (
    styled(new bargauge.PanelBuilder(), title, description, { empty: 'None', ...look })
      .height(8)
      .withTarget(query(`sort_desc(topk(10, ${expr}))`).legendFormat(legend).instant())
      // Without this, a lone bar has no name.
      .displayName(legend.replace(/{{(\w+)}}/g, (_, label) => `\${__field.labels.${label}}`))
      .min(0)
      .reduceOptions(lastValue())
      .orientation(common.VizOrientation.Horizontal)
      .displayMode(common.BarGaugeDisplayMode.Basic)
      .namePlacement(common.BarGaugeNamePlacement.Left)
      .sizing(common.BarGaugeSizing.Manual)
      .maxVizHeight(32)
      .showUnfilled(true)
  );
}

interface Column extends Look {
  expr: string;
}

/** One row for each set of labels. Needs two columns or more: Grafana names a lone one differently. */
export function table(title: string, description: string, columns: Record<string, Column>) {
  const panel = styled(new tables.PanelBuilder(), title, description, {}).height(8).filterable(true);
  const renameByName: Record<string, string> = {};
  for (const [i, [name, { expr, unit, colours }]] of Object.entries(columns).entries()) {
    const target = query(expr, i).format(PromQueryFormat.Table).instant();
    renameByName[`Value #${target.build().refId}`] = name;
    panel.withTarget(target);
    if (unit) panel.overrideByName(name, [{ id: 'unit', value: unit }]);
    if (colours) {
      panel.overrideByName(name, [
        { id: 'thresholds', value: thresholds(colours).build() },
        { id: 'custom.cellOptions', value: { type: common.TableCellDisplayMode.ColorText } },
      ]);
    }
  }
  return panel
    .withTransformation({ id: 'merge', options: {} })
    .withTransformation({ id: 'organize', options: { excludeByName: { Time: true }, renameByName } });
}
