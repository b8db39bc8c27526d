/**
 * The SQL that makes lost rollups again. Nothing says which of a day's rollups were lost, so it rolls up all the day's
 * counted rows anew, and takes away the rollups that are left. Say the rows give 10 events with a sum of 70, and a
 * rollup has 4 of them with a sum of 30. Then the lost one had 6 events and a sum of 40.
 */

import type { Span } from '../../../storage/state/namespace.js';
import type { Meter } from '../records.js';
import { DECIMAL_PLACES, groupColumns, shortenedSql, withinSql } from './rollup-sql.js';

/**
 * The lost rollup's `value`. Only sums need the surviving rollups subtracted: counting a minimum, a maximum, a
 * latest or a distinct value twice changes nothing.
 */
function lostValueSql({ aggregation }: Meter): string {
  switch (aggregation) {
    case 'count':
    case 'uniqueCount':
    case 'min':
    case 'max':
    case 'latest':
      return 'anyIf(_value, _sign > 0)';
    case 'sum':
    case 'average':
    case 'peakHourlySum':
      return `toString(sum(toDecimal256(_value, ${DECIMAL_PLACES}) * _sign))`;
  }
}

/** `anewSql` gives the rollups of the span's rows up to the meter's watermark. The result has the columns of a spool. */
export function lostRollupSql(meter: Meter, anewSql: string, span: Span): string {
  const groups = groupColumns(meter);
  // Older versions stored long values whole, so shorten them here too.
  const inputs = [
    'timestamp',
    'subject',
    ...groups.map((group) => `${shortenedSql(group)} AS _${group}`),
    `${shortenedSql('value')} AS _value`,
    'events AS _events',
    'latest_ms AS _latest_ms',
    'latest_seq AS _latest_seq',
  ].join(', ');
  const isLeft = [`startsWith(series, '${meter.serial}/')`, ...withinSql('timestamp', span), 'events > 0'];
  const both =
    `SELECT ${inputs}, toInt8(1) AS _sign FROM (${anewSql}) WHERE events > 0 UNION ALL ` +
    `SELECT ${inputs}, toInt8(-1) AS _sign FROM _rollups WHERE ${isLeft.join(' AND ')}`;
  const columns = [
    'timestamp',
    'subject',
    ...groups.map((group) => `_${group} AS ${group}`),
    `${lostValueSql(meter)} AS value`,
    `toFloat64(${meter.serial}) AS meter`,
    'sum(_events * _sign) AS events',
    'toFloat64(0) AS skipped',
    'anyIf(_latest_ms, _sign > 0) AS latest_ms',
    'anyIf(_latest_seq, _sign > 0) AS latest_seq',
  ];
  const keys = [
    'timestamp',
    'subject',
    ...groups,
    ...(meter.aggregation === 'uniqueCount' ? ['_value'] : []),
  ];
  return `SELECT ${columns.join(', ')} FROM (${both}) GROUP BY ${keys.join(', ')} HAVING events > 0`;
}
