import type { Section } from '../parts/part.js';
import { blockColumnSql, blocksTableSql, emptyTableSql, sectionsSql } from '../parts/scan-sql.js';
import { quoteName, quoteText } from '../sql/quote.js';
import type { Scan } from './planner.js';

/**
 * The engine moves no filter past a LIMIT. So none of the query's expressions ever meets a neighbour's row in
 * a shared part, where it could throw, and tell of that row by doing so.
 */
const FENCE = 'LIMIT 9223372036854775807';

/** The SELECT that stands for a table: its own parts, its shared parts, and its head rows in `blocksPath`. */
export function scanSelect(scan: Scan, blocksPath: string | undefined): string {
  const stored = new Set<string>();
  const columnValue = valuesFor(scan);
  const selectList = (read: (column: string) => string): string => {
    const readAndNote = (column: string): string => {
      stored.add(column);
      return read(column);
    };
    const items = scan.columns.map((name) => {
      const value = columnValue(scan.schema.columnOf(name) as string, readAndNote);
      return value === name ? name : `${value} AS ${quoteName(name)}`;
    });
    return items.length > 0 ? items.join(', ') : readAndNote('_sample_interval');
  };

  const fromParts = selectList((column) => column);
  const columns = stored.size > 0 ? [...stored] : ['_sample_interval'];
  const partsSelect = (sections: readonly Section[]): string[] => {
    if (sections.length === 0) return [];
    const { table, condition } = sectionsSql(sections, columns);
    return [
      `SELECT ${fromParts} FROM ${table}${condition === undefined ? '' : ` WHERE ${condition} ${FENCE}`}`,
    ];
  };
  const selects = [
    ...partsSelect(scan.sections.filter((section) => !section.file.isShared)),
    ...partsSelect(scan.sections.filter((section) => section.file.isShared)),
    ...(blocksPath === undefined
      ? []
      : [`SELECT ${selectList(blockColumnSql)} FROM ${blocksTableSql(blocksPath)}`]),
  ];
  return selects.length > 0
    ? selects.join(' UNION ALL ')
    : `SELECT ${fromParts} FROM ${emptyTableSql(columns)}`;
}

/** How a built-in column comes from the stored ones. */
function valuesFor({
  namespaces,
  sections,
  blocks,
}: Scan): (column: string, read: (stored: string) => string) => string {
  return (column, read) => {
    if (column === 'timestamp') return `toDateTime(${read('_timestamp_ms')})`;
    if (column !== 'namespace') return read(column);
    const ids = new Set([...sections, ...blocks].map((rows) => rows.namespaceId));
    const present = namespaces.filter(({ id }) => ids.has(id));
    const names = present.map(({ name }) => quoteText(name));
    // As a constant it would be folded, and an expression could throw although no row reaches it.
    if (names.length <= 1) return `materialize(${names[0] ?? "''"})`;
    return `transform(${read('_namespace_id')}, [${present.map(({ id }) => id)}], [${names}], '')`;
  };
}
