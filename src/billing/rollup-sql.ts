/** The SQL that turns a namespace's rows into rows like those of `_rollups`. It passes the same checks as anyone's. */

import { INDEX_BYTES_MAX } from '../events/row.js';
import { timeSql } from '../sql/quote.js';
import type { Measure } from '../state/billing.js';
import type { Span } from '../state/namespace.js';

export const BUCKET_MS = 15 * 60_000;
/** The shortest decimal of any double from 1e-13 up fits. */
export const DECIMAL_PLACES = 30;
/** So that no sum can overflow. */
const VALUE_MAX = `1${'0'.repeat(24)}`;

export const NUMBER_PATTERN = '^[-+]?([0-9]+([.][0-9]*)?|[.][0-9]+)([eE][-+]?[0-9]+)?$';

export const textSql = (expression: string): string => `toValidUTF8(ifNull(toString((${expression}\n)), ''))`;

export const groupColumns = ({ groupBy }: Measure): string[] => groupBy.map((_, at) => `group${at + 1}`);

export const withinSql = (column: string, { fromMs, toMs }: Span): string[] => [
  ...(fromMs ? [`${column} >= ${timeSql(fromMs)}`] : []),
  ...(toMs === undefined ? [] : [`${column} < ${timeSql(toMs)}`]),
];

/** What each aggregation keeps of a bucket. All can be merged in any order. */
function keptSql({ aggregation }: Measure): string {
  if (aggregation === 'count') return "''";
  if (aggregation === 'uniqueCount') return '_text';
  if (aggregation === 'min' || aggregation === 'max') return `toString(${aggregation}If(_number, _counts))`;
  if (aggregation === 'latest') return 'toString(argMaxIf(_number, (_ms, _order, _number), _counts))';
  return 'toString(sumIf(_number * _weight, _counts))';
}

export interface RawSource {
  /** What follows FROM. */
  readonly table: string;
  readonly conditions: readonly string[];
  /** The SQL for the meter's serial. */
  readonly serialSql: string;
  readonly bucketMs: number;
}

/** Its columns are `timestamp`, `last_seq`, and those of `_rollups`. */
export function rollupSql(measure: Measure, { table, conditions, serialSql, bucketMs }: RawSource): string {
  const { aggregation, filter, value, subject, groupBy, useSampleInterval } = measure;
  const groups = groupColumns(measure);
  // Every alias starts with "_", since one would hide a column of the same name from the meter's expressions.
  const texts = [
    `${serialSql} AS _meter`,
    `${textSql(subject)} AS _whose`,
    `${value === undefined ? "''" : textSql(value)} AS _text`,
    ...groupBy.map(([, expression], at) => `${textSql(expression)} AS _${groups[at]}`),
    'toUnixTimestamp64Milli(_timestamp_ms) AS _ms',
    '_seq AS _order',
    `${useSampleInterval ? '_sample_interval' : 'toUInt32(1)'} AS _weight`,
  ];
  const rows = `SELECT ${texts.join(', ')} FROM ${table} WHERE ${[...conditions, ...(filter ? [`(${filter}\n)`] : [])].join(' AND ')}`;
  const isNumeric = aggregation !== 'count' && aggregation !== 'uniqueCount';
  // The engine writes a double as its shortest decimal. It would read "-" as 0, and "1.2.3" as 1.23.
  const isNumber = `ifNull(abs(_parsed) < toDecimal256('${VALUE_MAX}', ${DECIMAL_PLACES}), 0) AND match(_text, '${NUMBER_PATTERN}')`;
  const hasValue = isNumeric ? isNumber : aggregation === 'count' ? '1' : "_text != ''";
  const checked = [
    `length(_whose) <= ${INDEX_BYTES_MAX} AND ${hasValue} AS _counts`,
    ...(isNumeric
      ? [
          `toDecimal256OrNull(_text, ${DECIMAL_PLACES}) AS _parsed`,
          `if(_counts, assumeNotNull(_parsed), toDecimal256(0, ${DECIMAL_PLACES})) AS _number`,
        ]
      : []),
  ];
  const latest = (position: number): string =>
    aggregation === 'latest'
      ? `toFloat64(tupleElement(maxIf((_ms, _order), _counts), ${position}))`
      : 'toFloat64(0)';
  const columns = [
    `toDateTime(intDiv(_ms, ${bucketMs}) * ${bucketMs / 1000}) AS timestamp`,
    "concat(toString(_meter), '/', subject) AS series",
    `if(length(_whose) <= ${INDEX_BYTES_MAX}, _whose, '') AS subject`,
    `${keptSql(measure)} AS value`,
    ...groups.map((group) => `_${group} AS ${group}`),
    'toFloat64(_meter) AS meter',
    'toFloat64(sumIf(_weight, _counts)) AS events',
    'toFloat64(countIf(NOT _counts)) AS skipped',
    `${latest(1)} AS latest_ms`,
    `${latest(2)} AS latest_seq`,
    'max(_order) AS last_seq',
  ];
  const keys = [
    '_meter',
    'timestamp',
    'subject',
    ...groups,
    ...(aggregation === 'uniqueCount' ? ['value'] : []),
  ];
  return `SELECT ${columns.join(', ')} FROM (SELECT *, ${checked.join(', ')} FROM (${rows})) GROUP BY ${keys.join(', ')}`;
}
