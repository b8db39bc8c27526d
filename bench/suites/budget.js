// A year of 200 tenants under a disk budget. In full, it draws docs/budget.svg.
import { writeFileSync } from 'node:fs';
import { systemHost } from '../../dist/base/host/system-host.js';
import { open } from '../../dist/index.js';
import { budgetChart } from '../support/budget-chart.js';
import { playYear } from '../support/budget-year.js';
import { isQuick, workDirectory } from '../support/measure.js';
import { printTable, whole } from '../support/report.js';

const size = isQuick
  ? { tenants: 20, days: 30, rowsPerDay: 12_000, budgetBytes: 6 * 2 ** 20, seed: 1 }
  : { tenants: 200, days: 365, rowsPerDay: 30_000, budgetBytes: 160 * 2 ** 20, seed: 1 };
const start = Date.parse('2025-01-01T12:00:00Z');
const clock = { ...systemHost.clock, now: () => host.timeMs, micros: () => (host.timeMs - start) * 1000 };
const host = { ...systemHost, disk: { ...systemHost.disk }, clock, timeMs: start };
const { history, wronged, refusals, evictions, daysFull, peakShare, leastShareOnceFull } = await playYear(
  open,
  host,
  workDirectory(),
  size,
);

const percent = (share) => `${(100 * share).toFixed(2)}%`;
printTable(
  `${size.days} days of ${size.tenants} tenants under ${size.budgetBytes / 2 ** 20} MiB`,
  ['Days full', 'Highest use', "Lowest at a full day's end", 'Evictions under a share', 'Writes refused'],
  [
    [
      whole(daysFull),
      percent(peakShare),
      percent(leastShareOnceFull),
      `${wronged.length} of ${whole(evictions)}`,
      whole(refusals),
    ],
  ],
);
if (!isQuick)
  writeFileSync(new URL('../../docs/budget.svg', import.meta.url), budgetChart(history, size.budgetBytes));
