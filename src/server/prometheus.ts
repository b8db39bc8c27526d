/** The metrics in Prometheus's text format. No label holds a user's text. */

import { snakeCase } from '../features/monitoring/metrics.js';
import type { Metrics } from '../index.js';

export const PROMETHEUS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

const GAUGES: Readonly<Record<keyof Metrics['gauges'], string>> = {
  namespaces: "The tenants' namespaces.",
  parts: "The tenants' Parquet files.",
  sharedParts: 'Parts that hold several namespaces, and are yet to be split.',
  damagedParts: 'Parts that are missing or fail their checksum.',
  partBytes: 'The size on disk of all parts.',
  cacheBytes: 'The size of the local copies of parts that are in a bucket.',
  following: '1 on a follower in a cluster.',
  marksBytes: 'The size on disk of the dedup marks.',
  diskBytes: 'The size of all files in the data directory.',
  diskFreeBytes: 'The room that is left on its filesystem.',
  diskBudgetBytes: 'The disk budget, or 0 without one.',
  sweepsPaused: '1 while automatic sweeps are paused.',
  erasuresPending: 'Erasures whose rows are hidden, and not yet purged.',
  billingPaused: '1 while billing is paused.',
  billingMarginSeconds: 'By how much the last scheduled billing run that succeeded beat its deadline.',
  alertsFiring: 'What alerts have found, and has not resolved.',
  deliveriesRefused: 'Messages that a webhook or Stripe has refused, and that will be sent again.',
  jobsStalled: 'Background jobs that have made no progress for jobStallMs.',
  headBytes: 'The size of the rows that are not flushed yet.',
  logLagEntries: 'The entries of the log that a restart would replay.',
  mergeDebtBytes: 'The raw size of the rows that are known to need merging.',
  mergeDebtNamespaces: 'Namespaces with new parts that the merges have yet to look at.',
};

const COUNTERS: Readonly<Record<keyof Metrics['counters'], string>> = {
  rowsAccepted: 'Rows stored.',
  rowsDuplicate: 'Rows left out as duplicates.',
  rowsDropped: 'Rows deleted by retention or by the disk budget.',
  writesFailed: 'Writes that were refused or failed.',
  queriesFailed: 'Queries that were refused or failed.',
  monitorRowsDropped: 'Rows of _metrics, _queries and _traces that there was no room for.',
  fetchedBytes: 'The size of the parts that were fetched from the bucket.',
  engineStalls: 'Engine processes that were replaced because they made no progress.',
  marksIteratorSkips: "RocksDB's number.iter.skip for the dedup marks.",
};

const QUANTILES = { p50: 0.5, p90: 0.9, p99: 0.99, p999: 0.999 } as const;

function family(
  name: string,
  type: string,
  help: string,
  samples: readonly (readonly [rest: string, value: number])[],
): string {
  const lines = samples.map(([rest, value]) => `tallyhouse_${name}${rest} ${value}\n`);
  return `# HELP tallyhouse_${name} ${help}\n# TYPE tallyhouse_${name} ${type}\n${lines.join('')}`;
}

export function prometheusText({ stages, gauges, counters }: Metrics): string {
  const all = Object.entries(stages);
  const summaries = all.flatMap(([stage, summary]): [string, number][] => [
    ...Object.entries(QUANTILES).map(([name, share]): [string, number] => [
      `{stage="${stage}",quantile="${share}"}`,
      summary.count === 0 ? Number.NaN : summary[name as keyof typeof QUANTILES] / 1e6,
    ]),
    [`_sum{stage="${stage}"}`, summary.total.sum / 1e6],
    [`_count{stage="${stage}"}`, summary.total.count],
  ]);
  const maxima = all.map(([stage, { max }]) => [`{stage="${stage}"}`, max / 1e6] as const);
  return [
    family(
      'stage_seconds',
      'summary',
      'The time of each stage. Quantiles are of the last minute.',
      summaries,
    ),
    family('stage_max_seconds', 'gauge', 'The longest time of each stage in the last minute.', maxima),
    ...Object.entries(GAUGES).map(([name, help]) =>
      family(snakeCase(name), 'gauge', help, [['', gauges[name as keyof typeof GAUGES]]]),
    ),
    ...Object.entries(COUNTERS).map(([name, help]) =>
      family(`${snakeCase(name)}_total`, 'counter', help, [['', counters[name as keyof typeof COUNTERS]]]),
    ),
  ].join('');
}
