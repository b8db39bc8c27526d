import { type ReactNode, useMemo } from 'react';
import { timeZoneOf } from '../../api/column-kinds.js';
import type { Cell, Result, ResultColumn } from '../../api/results.js';
import { count } from '../../ui/format.js';
import { byName, useSearch } from '../../ui/search.js';
import { Empty } from '../../ui/states.js';
import { Clipped, type Column, Table } from '../../ui/table.js';

const WIDTH_CHARACTERS_MAX = 48;
/** A wider result gets a search for its columns, since a browser is slow to lay out so many cells. */
const DRAWN_COLUMNS_MAX = 120;

type Row = readonly Cell[];

interface PlacedColumn extends ResultColumn {
  readonly at: number;
}

/** Long integers that differ only in their last digits are equal as doubles. NULL comes before every number. */
function sortKeyOf(cell: Cell | undefined, kind: ResultColumn['kind']): string | number | bigint {
  if (kind !== 'number') return cell ?? '';
  if (cell === null || cell === undefined) return Number.NEGATIVE_INFINITY;
  return /^-?\d{16,}$/.test(cell) ? BigInt(cell) : Number(cell);
}

function drawnColumn(
  { name, type, kind, at }: PlacedColumn,
  rows: readonly Row[],
  totals?: Row,
): Column<Row> {
  const zone = timeZoneOf(type);
  const longest = rows.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0);
  return {
    title: zone === 'UTC' ? name : `${name} (${zone})`,
    total: totals && (totals[at] ?? 'NULL'),
    isNumber: kind === 'number',
    minWidth: `${Math.min(longest, WIDTH_CHARACTERS_MAX) + 3}ch`,
    sortBy: (row) => sortKeyOf(row[at], kind),
    cell: (row) => (row[at] === null ? <span className="note">NULL</span> : <Clipped text={row[at] ?? ''} />),
  };
}

/** In a wide result, or one with every column, most are often empty. So those with a value come first. */
function orderColumns({ columns, rows }: Result, hasEveryColumn: boolean): PlacedColumn[] {
  const placed = columns.map((column, at) => ({ ...column, at }));
  if (!hasEveryColumn && placed.length <= DRAWN_COLUMNS_MAX) return placed;
  const filled = new Set(placed.filter(({ at }) => rows.some((row) => row[at] && row[at] !== '[]')));
  return [...filled, ...placed.filter((column) => !filled.has(column))];
}

interface ResultTableProps {
  readonly label: string;
  readonly result: Result;
  readonly totals?: Row;
  /** The reader has not chosen the columns, or their order. */
  readonly hasEveryColumn?: boolean;
}

export function ResultTable({ label, result, totals, hasEveryColumn = false }: ResultTableProps): ReactNode {
  const all = useMemo(() => orderColumns(result, hasEveryColumn), [result, hasEveryColumn]);
  const [searchBox, found] = useSearch<PlacedColumn>('Find a column', all, byName);
  const columns = useMemo(
    () => found.slice(0, DRAWN_COLUMNS_MAX).map((column) => drawnColumn(column, result.rows, totals)),
    [found, result, totals],
  );
  return (
    <>
      {all.length > DRAWN_COLUMNS_MAX && (
        <div className="row">
          {searchBox}
          <span className="note">
            {count(columns.length)} of {count(all.length, 'column')}, those with values first
          </span>
        </div>
      )}
      <Table
        key={columns.map(({ title }) => title).join()}
        label={label}
        columns={columns}
        rows={result.rows}
        empty={<Empty title="No rows" />}
      />
    </>
  );
}
