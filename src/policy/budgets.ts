import type { Budget, Window } from '../budgets/budget.ts';
import { parseDuration } from '../text/duration.ts';
import type { Place } from './place.ts';
import { suggest } from './problems.ts';
import { MAX_SPAN, readAmount, readDuration, readTimezone } from './scalars.ts';
import type { PolicyFile } from './shape.ts';

export const BUILT_IN_UNITS = ['calls', 'requests', 'tokens'];

export function readBudgets(file: PolicyFile, root: Place): Budget[] {
  const spent = Object.values(file.tools ?? {}).flatMap((tool) => Object.keys(tool.spends ?? {}));
  const units = [...new Set([...spent, ...BUILT_IN_UNITS])];
  const usual = file.timezone === undefined ? 'UTC' : readTimezone(file.timezone, root.at('timezone'));
  return Object.entries(file.budgets ?? {}).map(([name, { unit, per, limit, window, timezone }]) => {
    const place = root.at('budgets', name);
    if (!/^\w[\w.-]{0,63}$/.test(name)) place.keyProblem('a name may hold up to 64 letters, digits, _, . and -.');
    if (!units.includes(unit)) {
      const at = place.at('unit');
      at.problem(`nothing spends ${at.show(unit)}. Add it to a tool's \`spends\`. ${suggest(unit, units)}`);
    }
    const budget: Budget = { name, unit, per, limit: readAmount(limit, place.at('limit')) };
    const zone = timezone === undefined ? usual : readTimezone(timezone, place.at('timezone'));
    if (window !== undefined) budget.window = readWindow(window, zone, place.at('window'));
    if (timezone !== undefined && budget.window?.kind !== 'calendar') {
      place.at('timezone').keyProblem('only a window of day, week or month has a time zone. Remove it.');
    }
    return budget;
  });
}

function readWindow(window: string | number, timezone: string, place: Place): Window | undefined {
  if (window === 'day' || window === 'week' || window === 'month')
    return { kind: 'calendar', period: window, timezone };
  if (parseDuration(String(window)) !== undefined) {
    return { kind: 'sliding', milliseconds: readDuration(window, place, { most: MAX_SPAN }) };
  }
  place.problem('must be day, week or month, or a duration such as 30s, 1m, 1h or 7d.');
  return undefined;
}
