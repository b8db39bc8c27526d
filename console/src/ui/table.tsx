import { useVirtualizer } from '@tanstack/react-virtual';
import { ArrowDown, ArrowUp } from 'lucide-react';
import { type ReactNode, useMemo, useRef, useState } from 'react';

/** Must match the height of a row in table.css. */
const ROW_PX = 38;
/** A longer table draws only the rows in view. */
const PLAIN_ROWS_MAX = 100;

export interface Column<Row> {
  readonly title: string;
  readonly cell: (row: Row) => ReactNode;
  readonly isNumber?: boolean;
  readonly sortBy?: (row: Row) => number | bigint | string;
  /** What `onOrder` calls this column, in a table that the server sorts. */
  readonly sortKey?: string;
  /** Lets long text run over several lines. The table then draws all of its rows, so give it a page of them. */
  readonly wraps?: boolean;
  /** Its cell in a last row, which stays below the others. */
  readonly total?: ReactNode;
  /** Keeps a long table's columns still while it scrolls. */
  readonly minWidth?: string;
}

export interface Order {
  readonly key: string;
  readonly isRising: boolean;
}

interface TableProps<Row> {
  readonly label: string;
  readonly columns: readonly Column<Row>[];
  readonly rows: readonly Row[];
  readonly maxHeight?: string;
  readonly empty?: ReactNode;
  readonly isChosen?: (row: Row) => boolean;
  /** For rows that the server sorts: the order that they have, and how to ask for another. */
  readonly order?: Order;
  readonly onOrder?: (order: Order) => void;
}

export const numberColumn = <Row,>(
  title: string,
  of: (row: Row) => number,
  format: (value: number) => string,
): Column<Row> => ({
  title,
  isNumber: true,
  sortBy: of,
  cell: (row) => format(of(row)),
});

export function Table<Row>({
  label,
  columns,
  rows,
  maxHeight = '480px',
  empty,
  isChosen,
  order: givenOrder,
  onOrder,
}: TableProps<Row>): ReactNode {
  const frame = useRef<HTMLElement>(null);
  const [ownOrder, setOwnOrder] = useState<Order>();
  const order = onOrder ? givenOrder : ownOrder;
  const sortBy = ownOrder && columns[Number(ownOrder.key)]?.sortBy;
  const sorted = useMemo(() => {
    if (sortBy === undefined) return rows;
    const sign = order?.isRising ? 1 : -1;
    return rows.toSorted((a, b) => sign * (Number(sortBy(a) > sortBy(b)) - Number(sortBy(a) < sortBy(b))));
  }, [rows, sortBy, order]);
  const isLong = rows.length > PLAIN_ROWS_MAX && !columns.some(({ wraps }) => wraps);
  const inView = useVirtualizer({
    count: rows.length,
    enabled: isLong,
    getScrollElement: () => frame.current,
    estimateSize: () => ROW_PX,
    overscan: 12,
  }).getVirtualItems();
  if (rows.length === 0 && empty !== undefined) return empty;
  const [first, end] = isLong ? [inView[0]?.index ?? 0, (inView.at(-1)?.index ?? 0) + 1] : [0, rows.length];
  const spacer = (count: number): ReactNode =>
    count > 0 && <tr className="spacer" style={{ height: count * ROW_PX }} />;
  const placed = [...columns.entries()];

  function headOf(column: Column<Row>, at: number): ReactNode {
    const { title, isNumber, minWidth } = column;
    const key = onOrder ? column.sortKey : column.sortBy && String(at);
    const isRising = key !== undefined && order?.key === key ? order.isRising : undefined;
    const direction = isRising === undefined ? undefined : isRising ? 'ascending' : 'descending';
    return (
      <th
        key={at}
        scope="col"
        className={isNumber ? 'number' : undefined}
        style={{ minWidth }}
        aria-sort={direction}
      >
        {key === undefined ? (
          title
        ) : (
          <button
            type="button"
            onClick={() => (onOrder ?? setOwnOrder)({ key, isRising: !(isRising ?? isNumber) })}
          >
            {title}
            {direction && (isRising ? <ArrowUp aria-hidden /> : <ArrowDown aria-hidden />)}
          </button>
        )}
      </th>
    );
  }

  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it.
    <section className="table" ref={frame} aria-label={`${label} table`} tabIndex={0} style={{ maxHeight }}>
      <table aria-rowcount={rows.length + 1}>
        <thead>
          <tr>{columns.map(headOf)}</tr>
        </thead>
        <tbody>
          {spacer(first)}
          {sorted
            .slice(first, end)
            .map((row, offset) => [row, first + offset + 2] as const)
            .map(([row, number]) => (
              <tr key={number} aria-rowindex={number} className={isChosen?.(row) ? 'chosen' : undefined}>
                {placed.map(([at, { cell, isNumber, wraps }]) => (
                  <td key={at} className={isNumber ? 'number' : wraps ? 'wraps' : undefined}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          {spacer(rows.length - end)}
        </tbody>
        {columns.some(({ total }) => total !== undefined) && (
          <tfoot>
            <tr>
              {placed.map(([at, { total, isNumber }]) => (
                <td key={at} className={isNumber ? 'number' : undefined}>
                  {total}
                </td>
              ))}
            </tr>
          </tfoot>
        )}
      </table>
    </section>
  );
}

/** Long text is cut short, and shown whole under the pointer. */
export function Clipped({ text, isCode }: { readonly text: string; readonly isCode?: boolean }): ReactNode {
  return (
    <span className={isCode ? 'clipped code' : 'clipped'} title={text.length > 40 ? text : undefined}>
      {text.slice(0, 400)}
    </span>
  );
}

/** For a list that the server gives a page at a time. `false` says that there is no page on that side. */
export function Pager({
  onPrevious,
  onNext,
}: Readonly<Record<'onPrevious' | 'onNext', (() => void) | false>>): ReactNode {
  if (!onPrevious && !onNext) return null;
  return (
    <div className="row end">
      <button type="button" disabled={!onPrevious} onClick={onPrevious || undefined}>
        Previous
      </button>
      <button type="button" disabled={!onNext} onClick={onNext || undefined}>
        Next
      </button>
    </div>
  );
}
