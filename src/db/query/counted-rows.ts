/** Rows of which a query needs no stored value. The catalog knows how many each section has, so the engine opens no file. */

import type { Sliced } from '../../base/jobs/slices.js';
import { rowsIn, type Section } from '../../storage/parts/part.js';
import { selectList } from './scan-select.js';
import type { NameSql, TableScan } from './table-source.js';

/** Whether the scan needs at most a row's namespace, and sees every row that the catalog counts. */
export function needsOnlyCounts({ columns, erased, onlyIndex }: TableScan): boolean {
  return (
    erased.length === 0 && onlyIndex === undefined && columns.every(([, column]) => column === 'namespace')
  );
}

/** The sections must lie wholly within the scan's filter. */
export function* printCountedSelect(
  scan: TableScan,
  nameSql: NameSql,
  sections: readonly Section[],
): Sliced<string> {
  // The rows are numbered, and each namespace takes a run of the numbers.
  const starts: number[] = [];
  const ids: number[] = [];
  let rows = 0;
  for (const section of sections) {
    if (ids.at(-1) !== section.namespaceId) {
      starts.push(rows);
      ids.push(section.namespaceId);
    }
    rows += rowsIn(section);
    yield;
  }
  const read = (column: string): string =>
    column === '_namespace_id'
      ? `transform(roundDown(number, [${starts}]), [${starts}], [${ids}], 0)`
      : 'toUInt32(1)';
  return `SELECT ${selectList(scan, nameSql, read)} FROM numbers(${rows})`;
}
