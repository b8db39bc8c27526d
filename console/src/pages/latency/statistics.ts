export const STATISTICS = ['mean', 'p50', 'p99', 'max'] as const;

/** In milliseconds. */
export type Statistics = Readonly<Record<(typeof STATISTICS)[number] | 'samples', number>>;

/**
 * Over rows of `_metrics`. Quantiles do not add up, so each is that quantile of the rows' own, weighted by their counts.
 * That is exact where a row has one sample, and errs high for a p99 where rows have many.
 */
export const STATISTICS_SQL =
  'sum(count) AS samples, sum(mean_us * count) / samples / 1000 AS mean, quantileExactWeighted(0.5)(p50_us, toUInt64(count)) / 1000 AS p50, ' +
  'quantileExactWeighted(0.99)(p99_us, toUInt64(count)) / 1000 AS p99, max(max_us) / 1000 AS max';

/**
 * The longest time that regularly lies between two samples in the last so many seconds, rounded to minutes. A shorter step
 * would have gaps, as if the server had been off. A time that occurs only a few times is such an outage.
 */
export const samplingSql = (seconds: number): string =>
  '(SELECT max(apart) FROM (SELECT 60 * round(arrayJoin(arrayDifference(times)) / 60) AS apart FROM (' +
  "SELECT arraySort(groupArray(toUInt32(timestamp))) AS times FROM _metrics WHERE name = 'rows_accepted' " +
  `AND timestamp > now() - ${seconds}) GROUP BY apart HAVING count() >= 5))`;
