/** The SQL that makes fetched rows into stored ones. Queries and backfills share it, so they cannot disagree. */

import { quoteText } from '../../../base/engine/quote.js';
import { groupBy } from '../../../base/jobs/group-by.js';
import {
  type ColumnType,
  isListType,
  itemTypeOf,
  parseTypedSlot,
  type ScalarType,
} from '../../../base/model/column-types.js';
import { DOUBLE_SLOTS } from '../../../base/model/columns.js';
import { SAMPLE_INTERVAL_MAX } from '../../../base/model/row.js';
import { isTypedColumn, orNull, parseOrNull, storedTypeOf } from '../../../storage/parts/stored-columns.js';
import type { Read } from '../../../storage/state/erased-rows.js';
import type { AttachedErasure, ErasedValue } from '../../../storage/state/records.js';
import { typeOfTarget } from '../map-columns.js';
import { ATTACHED_SEQ, type Target } from '../records.js';
import { receiveTypedSql } from './typed-values.js';
import { inFetchedOrder, isText, type UpstreamRead } from './upstream-read.js';
import { columnFor } from './upstream-sql.js';

/** A value as the upstream server gave it. */
export const rawColumnSql = (slot: Target): string => `_old_${slot}`;

/** What follows FROM to read the answer to `fetchSql`. */
export function fetchedTableSql(read: UpstreamRead, path: string): string {
  const typeOf = (slot: Target): string =>
    isText(slot) ? 'String' : slot === 'timestamp' ? 'Int64' : 'Float64';
  const columns = inFetchedOrder(read).map(({ slot }) => `${rawColumnSql(slot)} ${typeOf(slot)}`);
  return `file([${quoteText(path)}], RowBinary, '${[...columns, '_old_end UInt8'].join(', ')}')`;
}

/** A bit for each double that the table has as zero, and so is not missing. */
function zerosSql(read: UpstreamRead): string {
  const bits = DOUBLE_SLOTS.flatMap((slot, bit) =>
    columnFor(read, slot) === undefined ? [] : `(${rawColumnSql(slot)} = 0) * ${2 ** bit}`,
  );
  return `toUInt32(${bits.join(' + ') || 0})`;
}

/** The value of a stored column in `fetchedTableSql`. No constant is left for the engine to fold. */
export function fetchedColumnSql(read: UpstreamRead, column: string): string {
  if (column === '_seq') return `materialize(toUInt64(${ATTACHED_SEQ}))`;
  if (column === '_counted_by') return 'materialize(emptyArrayUInt64())';
  if (column === '_timestamp_ms' || column === '_received')
    return `toDateTime64(fromUnixTimestamp64Milli(${rawColumnSql('timestamp')}), 3)`;
  if (column === '_namespace_id') {
    const ids = read.namespaces.map(({ namespaceId }) => namespaceId);
    if (ids.length === 1) return `materialize(toUInt32(${ids}))`;
    const names = read.namespaces.map(({ id }) => quoteText(id));
    return `toUInt32(transform(${rawColumnSql('namespace')}, [${names}], [${ids}], 0))`;
  }
  if (column === '_zeros') return zerosSql(read);
  if (isTypedColumn(column)) {
    const type = columnFor(read, column as Target) && parseTypedSlot(column)?.type;
    if (type !== undefined) return receiveTypedSql(rawColumnSql(column as Target), type);
    return `materialize(defaultValueOfTypeName('${storedTypeOf(column)}'))`;
  }
  const double = parseOrNull(column)?.slot as Target | undefined;
  if (double !== undefined) {
    const value = fetchedColumnSql(read, double);
    if (columnFor(read, double) === undefined) return `nullIf(${value}, 0)`;
    return `if(isFinite(${rawColumnSql(double)}), ${value}, NULL)`;
  }
  const slot = column as Target;
  const empty = isText(slot) ? "materialize('')" : 'materialize(toFloat64(0))';
  const raw = columnFor(read, slot) === undefined ? empty : rawColumnSql(slot);
  if (isText(slot)) return `toValidUTF8(${raw})`;
  const finite = `if(isFinite(${raw}) AND ${raw} != 0, ${raw}, 0)`;
  return slot === '_sample_interval' ? `toUInt32(clamp(${finite}, 1, ${SAMPLE_INTERVAL_MAX}))` : finite;
}

/** A value as JavaScript prints it, and a time in milliseconds. Those are the texts whose hashes an erasure keeps. */
const TEXTS: Readonly<Record<ScalarType, (value: string) => string>> = {
  text: (value) => value,
  number: (value) => `replaceRegexpOne(toString(${value} + 0), 'e([0-9])', 'e+\\\\1')`,
  integer: (value) => `toString(${value})`,
  boolean: (value) => `toString(${value})`,
  time: (value) => `toString(toUnixTimestamp64Milli(${value}))`,
};

/** It is never NULL, and false for a missing value. */
function hasHashSql(textSql: string, hashes: readonly string[]): string {
  return `ifNull(lower(hex(SHA256(${textSql}))) IN (${hashes.map(quoteText)}), 0)`;
}

function hasValueSql({ slots, textSha256s }: ErasedValue, read: Read): string {
  const tests = slots.map((slot) => {
    const type = typeOfTarget(slot) as ColumnType;
    const column = read(slot.startsWith('double') ? orNull(slot) : slot);
    const test = (value: string): string => hasHashSql(TEXTS[itemTypeOf(type)](value), textSha256s);
    return isListType(type) ? `arrayExists(_item -> ${test('_item')}, ${column})` : test(column);
  });
  return `(${tests.join(' OR ')})`;
}

function erasedSql(erasures: readonly AttachedErasure[], read: Read): string {
  const time = (): string => `toUnixTimestamp64Milli(${read('_timestamp_ms')})`;
  // Erasures that differ only in their customer, or only in their value, share one lookup.
  const alike = groupBy(erasures, ({ indexSha256, fromMs, toMs, value }) =>
    JSON.stringify([
      fromMs,
      toMs,
      value === undefined ? indexSha256 !== undefined : [indexSha256, value.slots],
    ]),
  );
  const conditions = [...alike.values()].map((some) => {
    const { fromMs, toMs, value } = some[0] as AttachedErasure;
    const customers = [...new Set(some.flatMap(({ indexSha256 }) => indexSha256 ?? []))];
    const textSha256s = some.flatMap((each) => each.value?.textSha256s ?? []);
    return [
      customers.length > 0 && hasHashSql(read('index1'), customers),
      value !== undefined && hasValueSql({ ...value, textSha256s }, read),
      fromMs !== undefined && `${time()} >= ${fromMs}`,
      toMs !== undefined && `${time()} < ${toMs}`,
    ]
      .filter(Boolean)
      .join(' AND ');
  });
  return conditions.join(' OR ');
}

/** The condition of the rows that no erasure hides. */
export function shownSql({ namespaces }: UpstreamRead, read: Read): string {
  const erased = namespaces
    .filter(({ erasures }) => erasures.length > 0)
    .map(
      ({ namespaceId, erasures }) =>
        `${read('_namespace_id')} = ${namespaceId} AND (${erasedSql(erasures, read)})`,
    );
  return erased.length === 0 ? '1' : `NOT (${erased.join(' OR ')})`;
}
