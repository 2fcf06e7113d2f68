// Run by `npm run dashboards`.
import { writeFileSync } from 'node:fs';
import { dashboards } from './dashboards.ts';

for (const [file, dashboard] of Object.entries(dashboards())) {
  writeFileSync(new URL(`../dashboards/${file}`, import.meta.url), JSON.stringify(dashboard, null, 2));
}
