import type { ReactNode } from 'react';
import { LIVE_MS, useAnswer, useCaller } from '../../api/hooks.js';
import { inPeriod, stepStartSql, useTimeline, valuesOf } from '../../api/timeline.js';
import { Chart } from '../../ui/chart.js';
import { bytes, compact, count, DAY_S, HOUR_S } from '../../ui/format.js';
import { Card, Figure } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';

const EVENTS_SQL = `SELECT ${stepStartSql()} AS time, toFloat64(sum(_sample_interval)) AS events FROM _all WHERE ${inPeriod()} GROUP BY time ORDER BY time`;

export function TenantOverview(): ReactNode {
  const hasCounts = useCaller().index === null;
  const stats = useAnswer('GET /v1/stats', hasCounts ? {} : null, LIVE_MS).data;
  const hours = useTimeline<Readonly<Record<'time' | 'events', number>>>(
    { sql: EVENTS_SQL, seconds: DAY_S, step: HOUR_S },
    6 * LIVE_MS,
  );
  return (
    <>
      <dl className="figures">
        <Figure
          label="Events"
          value={hours.data && count(hours.data.rows.reduce((sum, { events }) => sum + events, 0))}
          note="last 24 hours"
        />
        {hasCounts && (
          <>
            <Figure label="Rows stored" value={stats && count(stats.rows)} />
            <Figure label="Size" value={stats && bytes(stats.bytes)} />
            <Figure
              label="Parts"
              value={stats && count(stats.parts)}
              note={stats && `in ${count(stats.namespaces, 'namespace')}`}
            />
          </>
        )}
      </dl>
      <Card title="Events" note="Each hour, last 24 hours">
        <Loaded of={hours} what="the counts of events" height={260}>
          {(timeline) =>
            timeline.rows.length === 0 ? (
              <Empty title="No events in the last 24 hours" />
            ) : (
              <Chart
                label="Events each hour"
                height={260}
                format={compact}
                step={HOUR_S}
                x={timeline.steps}
                series={[
                  { label: 'Events', kind: 'bars', values: valuesOf(timeline, ({ events }) => events, 0) },
                ]}
              />
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
