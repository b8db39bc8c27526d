/** Each recorder's figures, and the chosen one's laid over earlier periods. */

import type { ReactNode } from 'react';
import { STAGES } from '../../../../src/base/observe/stages.js';
import { LIVE_MS, useSql } from '../../api/hooks.js';
import { sqlText } from '../../api/sql-text.js';
import {
  inPeriod,
  stepStartSql,
  type Timeline,
  type TimelineQuery,
  useTimeline,
  valuesOf,
} from '../../api/timeline.js';
import { Chart } from '../../ui/chart.js';
import { named, Select } from '../../ui/controls.js';
import { compact, duration } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { COMPARISONS, shiftsOf } from '../../ui/periods.js';
import { Empty, Loaded } from '../../ui/states.js';
import { type Column, Table } from '../../ui/table.js';
import { useOptions } from '../../ui/use-options.js';
import { STATISTICS, STATISTICS_SQL, type Statistics, samplingSql } from './statistics.js';

const POINTS = 60;
const LABELS = ['Now', ...Object.values(COMPARISONS)];

type Point = Statistics & Readonly<Record<'layer' | 'time', number>>;
type Totals = Partial<Statistics> & { readonly name: string };

/** Each earlier period is moved forward onto the present one. */
function layersOf(name: string, seconds: number): TimelineQuery {
  const layerSql = (shift: number, layer: number): string =>
    `SELECT ${layer} AS layer, ${stepStartSql(`timestamp + ${shift}`)} AS time, ${STATISTICS_SQL} FROM _metrics ` +
    `WHERE name = ${sqlText(name)} AND ${inPeriod(shift)} GROUP BY time`;
  return {
    sql: [0, ...Object.values(shiftsOf(seconds))].map(layerSql).join(' UNION ALL '),
    seconds,
    step: seconds / POINTS,
    leastStepSql: samplingSql(seconds),
  };
}

function Layers({
  name,
  timeline,
}: {
  readonly name: string;
  readonly timeline: Timeline<Point>;
}): ReactNode {
  if (timeline.rows.length === 0) return <Empty title={`No ${name} was timed in these periods`} />;
  const layerOf = (layer: number): Timeline<Point> => ({
    ...timeline,
    rows: timeline.rows.filter((row) => row.layer === layer),
  });
  return (
    <div className="grid tight">
      {STATISTICS.map((statistic) => (
        <div key={statistic}>
          <h3>{statistic}</h3>
          <Chart
            label={`The ${statistic} of ${name}`}
            height={190}
            format={duration}
            x={timeline.steps}
            step={timeline.step}
            series={LABELS.map((label, layer) => ({
              label,
              kind: layer === 0 ? 'area' : 'dashed',
              values: valuesOf(layerOf(layer), (row) => row[statistic], null),
            }))}
          />
        </div>
      ))}
    </div>
  );
}

export function Recorders({ seconds }: { readonly seconds: number }): ReactNode {
  const [{ recorder }, setOptions] = useOptions({ recorder: 'query' });
  const totals = useSql<Totals>(
    `SELECT name, ${STATISTICS_SQL} FROM _metrics WHERE count > 0 AND timestamp > now() - ${seconds} GROUP BY name`,
    3 * LIVE_MS,
  );
  const points = useTimeline<Point>(layersOf(recorder, seconds), 3 * LIVE_MS);
  const figure = (
    title: string,
    key: keyof Statistics,
    format: (value: number) => string,
  ): Column<Totals> => ({
    title,
    isNumber: true,
    sortBy: (row) => row[key] ?? -1,
    cell: (row) => (row[key] === undefined ? '–' : format(row[key])),
  });
  const columns: Column<Totals>[] = [
    {
      title: 'Recorder',
      cell: ({ name }) => (
        <button
          type="button"
          className="link"
          aria-pressed={name === recorder}
          onClick={() => setOptions({ recorder: name })}
        >
          {name}
        </button>
      ),
    },
    figure('Count', 'samples', compact),
    ...STATISTICS.map((statistic) => figure(statistic, statistic, duration)),
  ];
  return (
    <>
      <Card
        title={`Latency of ${recorder}`}
        note="Laid over the previous period, and the same time yesterday and last week"
        actions={
          <Select
            label="Recorder"
            value={recorder}
            choices={named(STAGES)}
            onChange={(next) => setOptions({ recorder: next })}
          />
        }
      >
        <Loaded of={points} what="the latencies" height={500}>
          {(timeline) => <Layers name={recorder} timeline={timeline} />}
        </Loaded>
      </Card>
      <Card title="Every recorder" note="Over this period">
        <Loaded of={totals} what="the recorders" height={320}>
          {(rows) => (
            <Table
              label="Recorders"
              maxHeight="none"
              rows={STAGES.map((name) => rows.find((row) => row.name === name) ?? { name })}
              columns={columns}
              isChosen={({ name }) => name === recorder}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}
