import { budgets } from './budgets.ts';
import { models } from './models.ts';
import { overview } from './overview.ts';

/** By the name of its file in grafana/dashboards. */
export const dashboards = () => ({ 'overview.json': overview(), 'budgets.json': budgets(), 'models.json': models() });
