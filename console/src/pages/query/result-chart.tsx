/** Charts a result by its shape: over time if it starts with a time, and otherwise as a bar for each row. */

import { type ReactNode, useMemo } from 'react';
import type { Cell, Result } from '../../api/results.js';
import { Chart } from '../../ui/chart.js';
import { compact, count, decimal } from '../../ui/format.js';
import { Bar } from '../../ui/layout.js';
import { Empty } from '../../ui/states.js';
import { Clipped, Table } from '../../ui/table.js';
import { buildPlot, isOverTime, labelOf } from './result-plot.js';
import { listKeys, type Shape } from './result-shape.js';

type Row = readonly Cell[];

interface ChartProps {
  readonly result: Result;
  readonly shape: Shape;
}

function TimeChart({ result, shape }: ChartProps): ReactNode {
  const { seriesCount, timelessRows, ...plot } = useMemo(() => buildPlot(result, shape), [result, shape]);
  const notes = [
    `Times are in ${plot.timeZone}.`,
    plot.series[0]?.kind === 'dots' && 'Each dot is a row.',
    seriesCount > plot.series.length &&
      `These are the largest ${plot.series.length} of the ${count(seriesCount)} series in the table.`,
    timelessRows > 0 && `Only the table has the ${count(timelessRows, 'row')} without a time.`,
    result.totals && 'The total is in the table.',
  ];
  return (
    <>
      <Chart label="The result over time" height={300} format={compact} {...plot} />
      <p className="note">{notes.filter(Boolean).join(' ')}</p>
    </>
  );
}

function Bars({ result: { columns, rows }, shape }: ChartProps): ReactNode {
  const keys = listKeys(columns, shape);
  const at = shape.amounts[0]?.at as number;
  const most = rows.reduce((largest, row) => Math.max(largest, Number(row[at]) || 0), 0);
  return (
    <Table<Row>
      label="Bars"
      rows={rows}
      columns={[
        {
          title: keys.map((place) => columns[place]?.name).join(' · ') || 'Row',
          cell: (row) => <Clipped text={labelOf(row, keys)} />,
        },
        { title: columns[at]?.name ?? '', isNumber: true, cell: (row) => decimal(row[at] ?? 'NULL') },
        {
          title: 'Against the largest',
          minWidth: '36vw',
          cell: (row) => <Bar parts={[{ share: Number(row[at]) / most }]} />,
        },
      ]}
    />
  );
}

export function ResultChart(props: ChartProps): ReactNode {
  const { result, shape } = props;
  if (result.rows.length === 0) return <Empty title="No rows" />;
  if (shape.amounts.length === 0)
    return <Empty title="Nothing to chart">A chart needs rows with a number, after a time or a label.</Empty>;
  return isOverTime(result, shape) ? <TimeChart {...props} /> : <Bars {...props} />;
}
