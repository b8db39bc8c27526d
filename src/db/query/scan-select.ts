import { quoteName, quoteText } from '../../base/engine/quote.js';
import { type Sliced, slicedFilter, slicedMap } from '../../base/jobs/slices.js';
import { fetchedColumnSql, fetchedTableSql, shownSql } from '../../features/attach/upstream/fetched-sql.js';
import type { OldRead } from '../../features/attach/upstream/old-read.js';
import { withOnly } from '../../features/attach/upstream/old-read.js';
import type { BlockForm } from '../../storage/parts/logged-block.js';
import type { Section } from '../../storage/parts/part.js';
import type { BlockSource, PartsTable } from '../../storage/parts/scan-sql.js';
import {
  bareColumnSql,
  bareRowsTableSql,
  blockColumnSql,
  blocksTableSql,
  emptyTableSql,
  FENCE,
  isInRow,
  slicedSectionsSql,
} from '../../storage/parts/scan-sql.js';
import type { Read } from '../../storage/state/erased-rows.js';
import { erasedSql } from '../../storage/state/erased-rows.js';
import { boundsSql } from './bounds-sql.js';
import type { Scan } from './planner.js';

/** Rows of an attached table, in a scratch file. */
export interface Fetched {
  readonly read: OldRead;
  readonly path: string;
  readonly bytes: number;
}

/** Gives the SQL for the name of a row's namespace. */
type NameSql = (read: Read) => string;

/** The SELECT that stands for a table: its own parts, its shared parts, its head rows in `blocks`, and attached rows. */
export function* scanSelect(
  scan: Scan,
  blocks?: BlockSource,
  fetched: readonly Fetched[] = [],
  table?: PartsTable,
): Sliced<string> {
  const nameSql = yield* nameSqlOf(scan);
  const selects: string[] = [];
  for (const isShared of [false, true]) {
    const sections = yield* slicedFilter(scan.sections, ({ file }) => file.isShared === isShared);
    if (sections.length > 0) selects.push(yield* partsSelect(scan, nameSql, sections, table));
  }
  if (blocks !== undefined) {
    const [read, headTable] =
      blockFormOf(scan) === 'whole' ? [blockColumnSql, blocksTableSql] : [bareColumnSql, bareRowsTableSql];
    const filters = [...indexFilters(scan, read), ...erasureFilters(scan, read)];
    const where = filters.length > 0 ? ` WHERE ${filters.join(' AND ')} ${FENCE}` : '';
    selects.push(`SELECT ${selectList(scan, nameSql, read)} FROM ${headTable(blocks)}${where}`);
  }
  for (const each of fetched) if (each.bytes > 0) selects.push(fetchedSelect(scan, nameSql, each));
  return selects.length > 0 ? selects.join(' UNION ALL ') : yield* partsSelect(scan, nameSql, []);
}

function fetchedSelect(scan: Scan, nameSql: NameSql, { read: old, path }: Fetched): string {
  const read: Read = (column) => fetchedColumnSql(old, column);
  const filters = [...indexFilters(scan, read), shownSql(old, read)];
  return `SELECT ${selectList(scan, nameSql, read)} FROM ${fetchedTableSql(old, path)} WHERE ${filters.join(' AND ')} ${FENCE}`;
}

/** Its reads of attached tables, each with only the columns that it needs. */
export function narrowReadsOf(scan: Scan): OldRead[] {
  return (scan.attached ?? []).map((old) => {
    const needed = new Set<string>();
    const read: Read = (column) => {
      needed.add(column);
      return column;
    };
    selectList(scan, () => read('_namespace_id'), read);
    indexFilters(scan, read);
    shownSql(old, read);
    return withOnly(old, needed);
  });
}

/** This and the next are what a row must pass for the query to see it at all. Unlike bounds, they are never left out. */
function indexFilters({ onlyIndex }: Scan, read: Read): string[] {
  return onlyIndex === undefined ? [] : [`${read('index1')} = ${quoteText(onlyIndex)}`];
}

function erasureFilters({ namespaces, erased }: Scan, read: Read): string[] {
  return erased.map(({ id, tombstones = [] }) => {
    const own = namespaces.length > 1 ? `${read('_namespace_id')} = ${id} AND ` : '';
    return `NOT (${own}${erasedSql(tombstones, read)})`;
  });
}

/** Bare rows are quicker for the engine to plan and to read, but lack what their blocks say of them. */
export function blockFormOf(scan: Scan): BlockForm {
  let isNeeded = false;
  const read: Read = (column) => {
    isNeeded ||= !isInRow(column);
    return column;
  };
  selectList(scan, () => (scan.namespaces.length > 1 ? read('_namespace_id') : ''), read);
  erasureFilters(scan, read);
  return isNeeded ? 'whole' : 'bare';
}

function* partsSelect(
  scan: Scan,
  nameSql: NameSql,
  sections: readonly Section[],
  tableSql?: PartsTable,
): Sliced<string> {
  const stored = new Set<string>();
  const read: Read = (column) => {
    stored.add(column);
    return column;
  };
  const list = selectList(scan, nameSql, read);
  const filters = [...new Set([...indexFilters(scan, read), ...boundsSql(scan.bounds, sections, read)])];
  const erasures = erasureFilters(scan, read);
  const columns = stored.size > 0 ? [...stored] : ['_sample_interval'];
  if (sections.length === 0) return `SELECT ${list} FROM ${emptyTableSql(columns)}`;
  const { table, condition } = yield* slicedSectionsSql(sections, columns, tableSql);
  if (condition !== undefined) filters.unshift(condition);
  const rows = `${table}${filters.length > 0 ? ` WHERE ${filters.join(' AND ')}` : ''} ${FENCE}`;
  if (erasures.length === 0) return `SELECT ${list} FROM ${rows}`;
  return `SELECT ${list} FROM (SELECT ${columns.join(', ')} FROM ${rows}) WHERE ${erasures.join(' AND ')} ${FENCE}`;
}

function selectList(scan: Scan, nameSql: NameSql, read: Read): string {
  const valueSql = (column: string): string => {
    if (column === 'timestamp') return `toDateTime(${read('_timestamp_ms')})`;
    return column === 'namespace' ? nameSql(read) : read(column);
  };
  let list = '';
  for (const [name, column] of scan.columns) {
    const value = valueSql(column);
    list += `${list === '' ? '' : ', '}${value === name ? name : `${value} AS ${quoteName(name)}`}`;
  }
  return list || `${read('_sample_interval')} AS _any`;
}

/** It lists only the namespaces that have rows to read. */
function* nameSqlOf({ columns, namespaces, sections, blocks, attached = [] }: Scan): Sliced<NameSql> {
  if (!columns.some(([, column]) => column === 'namespace')) return () => '';
  const ids = new Set<number>();
  for (const rows of [sections, blocks, ...attached.map((old) => old.namespaces)]) {
    for (const { namespaceId } of rows) {
      ids.add(namespaceId);
      yield;
    }
  }
  const present = yield* slicedFilter(namespaces, ({ id }) => ids.has(id));
  const names = yield* slicedMap(present, ({ name }) => quoteText(name));
  // As a constant it would be folded, and an expression could throw although no row reaches it.
  if (names.length <= 1) return () => `materialize(${names[0] ?? "''"})`;
  const lists = `[${present.map(({ id }) => id)}], [${names}]`;
  return (read) => `transform(${read('_namespace_id')}, ${lists}, '')`;
}
