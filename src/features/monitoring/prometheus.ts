/** The metrics in Prometheus's text format. No label holds a user's text. */

import { snakeCase } from '../../base/errors/wording.js';
import type { Metrics } from './metrics.js';

export const PROMETHEUS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

const GAUGES: Readonly<Record<keyof Metrics['gauges'], string>> = {
  namespaces: "The tenants' namespaces.",
  parts: "The tenants' Parquet files.",
  sharedParts: 'Parts that hold several namespaces.',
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
  valuesSkipped: 'Values that INSERTs left out, because their keys are no columns.',
  rowsDropped: 'Rows deleted by retention or by the disk budget.',
  writesFailed: 'Writes that were refused or failed.',
  queriesFailed: 'Queries that were refused or failed.',
  monitorRowsDropped: 'Rows of _metrics, _queries and _traces that there was no room for.',
  fetchedBytes: 'The size of the parts that were fetched from the bucket.',
  engineStalls: 'Engine processes that were replaced because they made no progress.',
  marksIteratorSkips: "RocksDB's number.iter.skip for the dedup marks.",
};

const QUANTILES = { p50: 0.5, p90: 0.9, p99: 0.99, p999: 0.999 } as const;

interface Sample {
  readonly value: number;
  readonly labels: Readonly<Record<string, string | number>>;
  /** Where it differs from its family's name. */
  readonly metricName?: string;
}

/** One metric with its samples, in prom-client's JSON form. */
function family(name: string, type: string, help: string, values: readonly Sample[]): object {
  return { name: `tallyhouse_${name}`, type, help, values, aggregator: 'first' };
}

export async function prometheusText({ stages, gauges, counters }: Metrics): Promise<string> {
  const times = Object.entries(stages).flatMap(([stage, summary]): Sample[] => [
    ...Object.entries(QUANTILES).map(([name, quantile]) => ({
      labels: { stage, quantile },
      value: summary.count === 0 ? Number.NaN : summary[name as keyof typeof QUANTILES] / 1e6,
    })),
    { metricName: 'tallyhouse_stage_seconds_sum', labels: { stage }, value: summary.total.sum / 1e6 },
    { metricName: 'tallyhouse_stage_seconds_count', labels: { stage }, value: summary.total.count },
  ]);
  const maxima = Object.entries(stages).map(([stage, { max }]) => ({ labels: { stage }, value: max / 1e6 }));
  const families = [
    family('stage_seconds', 'summary', 'The time of each stage. Quantiles are of the last minute.', times),
    family('stage_max_seconds', 'gauge', 'The longest time of each stage in the last minute.', maxima),
    ...Object.entries(GAUGES).map(([name, help]) =>
      family(snakeCase(name), 'gauge', help, [{ labels: {}, value: gauges[name as keyof typeof GAUGES] }]),
    ),
    ...Object.entries(COUNTERS).map(([name, help]) =>
      family(`${snakeCase(name)}_total`, 'counter', help, [
        { labels: {}, value: counters[name as keyof typeof COUNTERS] },
      ]),
    ),
  ];
  // Loaded here, so that a server starts without it. Unlike its Summary class, `aggregate` takes finished quantiles.
  const { AggregatorRegistry } = await import('prom-client');
  const text = await AggregatorRegistry.aggregate([families]).metrics();
  // prom-client writes "Nan" where the format has "NaN", and puts an empty line between metrics.
  return text.replaceAll(' Nan\n', ' NaN\n').replaceAll('\n\n', '\n');
}
