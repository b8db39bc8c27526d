/** The clauses that every table source puts into its SELECTs. Each is given `read`, which prints a stored column. */

import { quoteName, quoteText } from '../../base/engine/quote.js';
import { type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { hidingDropped } from '../../storage/state/dropped-values.js';
import { erasedSql, type Read } from '../../storage/state/erased-rows.js';
import { amountSql } from '../sql/views.js';
import { isAmountColumn } from './amount-columns.js';
import { boundsSql, type Extent } from './bounds-sql.js';
import { type NamedColumn, namedColumnSql } from './named-column.js';
import type { NameSql, Selection, TableScan } from './table-source.js';

/**
 * Keeps a token for one `index1` to its rows, and applies the scan's filter unless all the extents are within it.
 * Bounds only save work and may be left out, but these never are.
 */
export function rowFilters(
  { onlyIndex, filter }: TableScan,
  extents: readonly Extent[],
  read: Read,
): string[] {
  const ofToken = onlyIndex === undefined ? [] : [`${read('index1')} = ${quoteText(onlyIndex)}`];
  return [...ofToken, ...boundsSql(filter, extents, read)];
}

/** Hides the rows that are erased but not yet purged. It is never left out either. */
export function erasureFilters({ namespaces, erased }: TableScan, read: Read): string[] {
  return erased.flatMap(({ id, tombstones }) => {
    if (tombstones === undefined) return [];
    const inNamespace = namespaces.length > 1 ? `${read('_namespace_id')} = ${id} AND ` : '';
    return `NOT (${inNamespace}${erasedSql(tombstones, read)})`;
  });
}

export function selectList(scan: TableScan, nameSql: NameSql, readStored: Read): string {
  const read = hidingDropped(scan.erased, scan.namespaces.length > 1, readStored);
  const valueSql = (column: string | NamedColumn): string => {
    if (typeof column !== 'string') return namedColumnSql(column, read);
    if (column === 'timestamp') return `toDateTime(${read('_timestamp_ms')})`;
    return column === 'namespace' ? nameSql(read) : read(column);
  };
  let list = '';
  for (const [name, column] of scan.columns) {
    const value = isAmountColumn(scan.namespaces, name) ? amountSql(valueSql(column)) : valueSql(column);
    list += `${list === '' ? '' : ', '}${value === name ? name : `${value} AS ${quoteName(name)}`}`;
  }
  return list || `${read('_sample_interval')} AS _any`;
}

/** A `read` that prints each column under its stored name, and adds that name to `used`. */
export function recordColumns(used: Set<string>): Read {
  return (column) => {
    used.add(column);
    return column;
  };
}

/** Rows store their namespace's id. The SQL that turns it into the name lists only the namespaces that have rows to read. */
export function* prepareNameSql(
  { columns, namespaces }: TableScan,
  selections: readonly Selection[],
): Sliced<NameSql> {
  if (!columns.some(([, column]) => column === 'namespace')) return () => '';
  const ids = new Set<number>();
  for (const { chunks } of selections) {
    for (const { namespaceId } of chunks) {
      ids.add(namespaceId);
      yield;
    }
  }
  const present = yield* slicedFilter(namespaces, ({ id }) => ids.has(id));
  const names = yield* slicedMap(present, ({ name }) => quoteText(name));
  // The engine would fold a constant, and then `toInt8(namespace)` would throw although no row reaches it.
  if (names.length <= 1) return () => `materialize(${names[0] ?? "''"})`;
  const lists = `[${present.map(({ id }) => id)}], [${names}]`;
  return (read) => `transform(${read('_namespace_id')}, ${lists}, '')`;
}
