/**
 * The SQL that turns a namespace's rows into rollups: one row of `_rollups` for each quarter hour, subject and
 * group.
 */

import { timeSql } from '../../../base/engine/quote.js';
import { INDEX_BYTES_MAX } from '../../../base/model/row.js';
import type { Span } from '../../../storage/state/namespace.js';
import type { MeterRows } from '../meters/meter-rows.js';
import type { Measure } from '../records.js';

export const BUCKET_MS = 15 * 60_000;
/** Enough for the shortest decimal of any double from 1e-13 up. */
export const DECIMAL_PLACES = 30;
/** A row with a value this large is skipped, so that no sum can overflow. */
const VALUE_MAX = `1${'0'.repeat(24)}`;

export const NUMBER_PATTERN = '^[-+]?([0-9]+([.][0-9]*)?|[.][0-9]+)([eE][-+]?[0-9]+)?$';

/** Longer group values, and values of a unique count, are shortened. No price can name a longer one. */
export const TEXT_BYTES_MAX = 1024;
/**
 * In characters, of up to four bytes each. With the hash that is below TEXT_BYTES_MAX, so shortening twice changes
 * nothing.
 */
const SHORTENED_LENGTH = 200;

/** A long text becomes its start and its hash, so that different ones stay different. */
export const shortenedSql = (text: string): string =>
  `if(length(${text}) > ${TEXT_BYTES_MAX}, concat(leftUTF8(${text}, ${SHORTENED_LENGTH}), '…', hex(SHA256(${text}))), ${text})`;

export const groupColumns = ({ groupBy }: Measure): string[] => groupBy.map((_, at) => `group${at + 1}`);

export const withinSql = (column: string, { fromMs, toMs }: Span): string[] => [
  ...(fromMs ? [`${column} >= ${timeSql(fromMs)}`] : []),
  ...(toMs === undefined ? [] : [`${column} < ${timeSql(toMs)}`]),
];

/** True for a row that was lost or deleted and then sent again, if this meter had already counted its first copy. */
export const wasCountedSql = (serialSql: string): string => `has(_counted_by, ${serialSql})`;

/** A rollup's `value`. Rollups of the same quarter hour can be combined in any order. */
function keptSql({ aggregation }: Measure): string {
  if (aggregation === 'count') return "''";
  if (aggregation === 'uniqueCount') return '_text';
  if (aggregation === 'min' || aggregation === 'max') return `toString(${aggregation}If(_number, _counts))`;
  if (aggregation === 'latest') return 'toString(argMaxIf(_number, (_ms, _order, _number), _counts))';
  return 'toString(sumIf(_number * _weight, _counts))';
}

export interface RawSource extends MeterRows {
  /** The SQL for the meter's serial. */
  readonly serialSql: string;
  readonly bucketMs: number;
  /** For SQL that people read. It gives the same quantities, but may need more memory. */
  readonly keepsLongTexts?: boolean;
}

/** The meter's value as a number, if it is a column of numbers. Any other value is read from its text. */
function numberColumnSql({ aggregation }: Measure, { values: { value } }: RawSource): string | undefined {
  const isPlain = aggregation !== 'uniqueCount' && value?.bound.isNumberColumn && !value.mayFail;
  return isPlain ? `(${value.bound.sql}\n)` : undefined;
}

/** How a row's value is judged and made a decimal. The engine writes a double as its shortest decimal. */
function decimalSql(isNumberColumn: boolean): { isNumber: string; columns: string[] } {
  if (isNumberColumn) {
    // Most values are whole, and going through text would cost three times as much.
    const isWhole = `abs(_given) <= ${Number.MAX_SAFE_INTEGER} AND _given = trunc(_given)`;
    const whole = `toDecimal256(toInt64(_given), ${DECIMAL_PLACES})`;
    const other = `toDecimal256OrZero(toString(_given), ${DECIMAL_PLACES})`;
    return {
      isNumber: `abs(_given) < toFloat64('${VALUE_MAX}')`,
      columns: [`if(${isWhole}, ${whole}, ${other}) AS _number`],
    };
  }
  const isSmall = `ifNull(abs(_parsed) < toDecimal256('${VALUE_MAX}', ${DECIMAL_PLACES}), 0)`;
  return {
    // The engine would read "-" as 0, and "1.2.3" as 1.23.
    isNumber: `${isSmall} AND match(_text, '${NUMBER_PATTERN}')`,
    columns: [
      `toDecimal256OrNull(_text, ${DECIMAL_PLACES}) AS _parsed`,
      `if(_counts, assumeNotNull(_parsed), toDecimal256(0, ${DECIMAL_PLACES})) AS _number`,
    ],
  };
}

/**
 * The meter's values for each row that passes its filter. A row on which the filter throws is kept, so that it is
 * reported as skipped.
 */
function rowsSql(measure: Measure, source: RawSource): string {
  const { table, conditions, serialSql, keepsLongTexts } = source;
  const { filter, subject, value, groups, all } = source.values;
  const key = (text: string, alias: string): string =>
    keepsLongTexts
      ? `${text} AS ${alias}`
      : `${text} AS _whole${alias}, ${shortenedSql(`_whole${alias}`)} AS ${alias}`;
  const text = value?.sqlOr("''") ?? "''";
  const textColumn = measure.aggregation === 'uniqueCount' ? key(text, '_text') : `${text} AS _text`;
  const number = numberColumnSql(measure, source);
  const failures = all.filter(({ mayFail }) => mayFail).map(({ sql }) => `isNull(${sql})`);
  // Every alias starts with "_", since one would hide a column of the same name from the meter's expressions.
  const columns = [
    `${serialSql} AS _meter`,
    `${subject.sqlOr("''")} AS _whose`,
    number === undefined ? textColumn : `${number} AS _given`,
    ...groups.map((group, at) => key(group.sqlOr("''"), `_group${at + 1}`)),
    'toUnixTimestamp64Milli(_timestamp_ms) AS _ms',
    '_seq AS _order',
    `${measure.useSampleInterval ? '_sample_interval' : 'toUInt32(1)'} AS _weight`,
    ...(failures.length > 0 ? [`greatest(0, ${failures.join(', ')}) AS _is_bad`] : []),
  ];
  const passes = filter === undefined ? [] : [filter.sqlOr('1')];
  return `SELECT ${columns.join(', ')} FROM ${table} WHERE ${[...conditions, ...passes].join(' AND ')}`;
}

/** Its columns are `timestamp`, `last_seq`, and those of `_rollups`. */
export function rollupSql(measure: Measure, source: RawSource): string {
  const { aggregation } = measure;
  const { bucketMs } = source;
  const groups = groupColumns(measure);
  const rows = rowsSql(measure, source);
  const isSound = source.values.all.some(({ mayFail }) => mayFail) ? ' AND NOT _is_bad' : '';
  const isNumeric = aggregation !== 'count' && aggregation !== 'uniqueCount';
  const decimal = decimalSql(numberColumnSql(measure, source) !== undefined);
  const hasValue = isNumeric ? decimal.isNumber : aggregation === 'count' ? '1' : "_text != ''";
  const checked = [
    `length(_whose) <= ${INDEX_BYTES_MAX} AND ${hasValue}${isSound} AS _counts`,
    ...(isNumeric ? decimal.columns : []),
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
