import { type ReactNode, useMemo } from 'react';
import type { Cell, Result } from '../../api/results.js';
import { Empty } from '../../ui/states.js';
import { Clipped, type Column, Table } from '../../ui/table.js';

const WIDTH_CHARACTERS_MAX = 48;

export function ResultTable({
  label,
  result,
}: {
  readonly label: string;
  readonly result: Result;
}): ReactNode {
  const columns = useMemo(
    () =>
      result.columns.map(({ name, kind }, at): Column<readonly Cell[]> => {
        const longest = result.rows.reduce((most, row) => Math.max(most, row[at]?.length ?? 0), 0);
        return {
          title: name,
          isNumber: kind === 'number',
          minWidth: `${Math.min(longest, WIDTH_CHARACTERS_MAX) + 3}ch`,
          sortBy: (row) => (kind === 'number' ? Number(row[at]) : (row[at] ?? '')),
          cell: (row) =>
            row[at] === null ? <span className="note">NULL</span> : <Clipped text={row[at] ?? ''} />,
        };
      }),
    [result],
  );
  return <Table label={label} columns={columns} rows={result.rows} empty={<Empty title="No rows" />} />;
}
