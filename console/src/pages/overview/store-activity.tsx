/** The admin's figures and charts, from `_metrics`. */

import type { ReactNode } from 'react';
import type { Stats } from '../../../../src/index.js';
import { LIVE_MS, useAnswer, useSql } from '../../api/hooks.js';
import { inPeriod, stepStartSql, type TimelineQuery, useTimeline, valuesOf } from '../../api/timeline.js';
import { Chart } from '../../ui/chart.js';
import { bytes, compact, count, DAY_S, duration } from '../../ui/format.js';
import { Card, Figure } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { MarginFigure } from '../billing/runs.js';
import { STATISTICS_SQL, type Statistics, samplingSql } from '../latency/statistics.js';

const STEP_SECONDS = 600;
const BEFORE = 'OVER (ORDER BY _timestamp_ms ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)';

/** The counter starts again with each process. Samples that are over a step apart have the server's downtime between them. */
const INGEST_SQL = `SELECT ${stepStartSql('sampled')} AS time, sum(rise) / sum(ms) * 1000 AS rate FROM (
  SELECT timestamp AS sampled, lagInFrame(value, 1, value) ${BEFORE} AS before, if(value < before, value, value - before) AS rise,
    dateDiff('millisecond', lagInFrame(_timestamp_ms, 1, _timestamp_ms) ${BEFORE}, _timestamp_ms) AS ms
  FROM _metrics WHERE name = 'rows_accepted' AND ${inPeriod()}) WHERE ms > 0 AND ms <= 1500 * {step:UInt32} GROUP BY time ORDER BY time`;
const LATENCY_SQL = `SELECT ${stepStartSql()} AS time, ${STATISTICS_SQL} FROM _metrics WHERE name = 'query' AND ${inPeriod()} GROUP BY time ORDER BY time`;
const LAST_HOUR_SQL = `SELECT ${STATISTICS_SQL} FROM _metrics WHERE name = 'query' AND timestamp > now() - INTERVAL 1 HOUR`;
const DISK_SQL = `SELECT name, argMax(value, _timestamp_ms) AS latest FROM _metrics WHERE name IN ('disk_bytes', 'disk_budget_bytes') AND timestamp > now() - INTERVAL 1 HOUR GROUP BY name`;

type Ingest = Readonly<Record<'time' | 'rate', number>>;

const lastDayOf = (sql: string): TimelineQuery => ({
  sql,
  seconds: DAY_S,
  step: STEP_SECONDS,
  leastStepSql: samplingSql(DAY_S),
});

const perSecond = (rate: number): string => `${compact(rate)}/s`;

export function StoreFigures({ stats }: { readonly stats: Stats }): ReactNode {
  const ingest = useTimeline<Ingest>(lastDayOf(INGEST_SQL), LIVE_MS).data;
  const latency = useSql<Statistics>(LAST_HOUR_SQL, LIVE_MS).data?.[0];
  const disk = useSql<{ name: string; latest: number }>(DISK_SQL, LIVE_MS).data;
  const used = disk?.find(({ name }) => name === 'disk_bytes')?.latest;
  const budget = disk?.find(({ name }) => name === 'disk_budget_bytes')?.latest;
  const latest = ingest?.rows.at(-1);
  // An older step says nothing of the present.
  const rate = latest && ingest?.steps.slice(-2).includes(latest.time) ? latest.rate : undefined;
  return (
    <dl className="figures">
      <Figure
        label="Ingest"
        value={ingest && (rate === undefined ? '–' : perSecond(rate))}
        note={`${count(stats.rows, 'row')} stored`}
      />
      <Figure
        label="Query p50"
        value={latency && (latency.samples > 0 ? duration(latency.p50) : '–')}
        note={latency?.samples ? `p99 ${duration(latency.p99)}, last hour` : 'last hour'}
      />
      <Figure
        label="Disk"
        value={disk && bytes(used ?? stats.bytes)}
        note={budget ? `of a budget of ${bytes(budget)}` : 'no budget'}
        tone={budget && used && used > budget ? 'bad' : undefined}
      />
      <Figure label="Parts" value={count(stats.parts)} note={`in ${count(stats.namespaces, 'namespace')}`} />
      <MarginFigure status={useAnswer('GET /v1/billing', {}, 6 * LIVE_MS).data} />
    </dl>
  );
}

const NO_SAMPLES = <Empty title="No samples yet">The store takes one every 10 seconds.</Empty>;

export function StoreActivity(): ReactNode {
  const ingest = useTimeline<Ingest>(lastDayOf(INGEST_SQL), LIVE_MS);
  const latency = useTimeline<Statistics & { time: number }>(lastDayOf(LATENCY_SQL), LIVE_MS);
  return (
    <div className="grid">
      <Card title="Ingest" note="Rows a second, last 24 hours. A gap is a time when the server was off.">
        <Loaded of={ingest} what="the rate of ingest" height={232}>
          {(timeline) =>
            timeline.rows.length === 0 ? (
              NO_SAMPLES
            ) : (
              <Chart
                label="Rows a second"
                height={232}
                format={perSecond}
                x={timeline.steps}
                step={timeline.step}
                series={[
                  { label: 'Rows', kind: 'area', values: valuesOf(timeline, ({ rate }) => rate, null) },
                ]}
              />
            )
          }
        </Loaded>
      </Card>
      <Card title="Query latency" note="Last 24 hours. A gap is a time without queries.">
        <Loaded of={latency} what="the latencies" height={232}>
          {(timeline) =>
            timeline.rows.length === 0 ? (
              NO_SAMPLES
            ) : (
              <Chart
                label="Query latency"
                format={duration}
                x={timeline.steps}
                step={timeline.step}
                series={(['p50', 'p99'] as const).map((label) => ({
                  label,
                  values: valuesOf(timeline, (row) => row[label], null),
                }))}
              />
            )
          }
        </Loaded>
      </Card>
    </div>
  );
}
