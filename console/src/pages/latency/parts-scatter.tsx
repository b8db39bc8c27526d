import type { ReactNode } from 'react';
import { useSql } from '../../api/hooks.js';
import { Chart } from '../../ui/chart.js';
import { signed } from '../../ui/flame-graph.js';
import { count, duration } from '../../ui/format.js';
import { Card, Figure } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';

const DOTS_MAX = 2000;

/** Left out are queries of the store's own tables, such as this page's, and those that reused earlier work. */
const QUERIES =
  "FROM _queries WHERE timestamp > now() - INTERVAL 14 DAY AND outcome = 'ok' AND parts_read > 0 AND reused = '' AND NOT startsWith(namespaces, '_')";
const MEASURES = 'parts_stored AS parts, duration_ms - client_wait_ms AS ms';
const DOTS_SQL = `SELECT parts, ms FROM (SELECT ${MEASURES} ${QUERIES} ORDER BY cityHash64(query_id) LIMIT ${DOTS_MAX}) ORDER BY parts`;
const FIT_SQL =
  'SELECT toFloat64(count()) AS queries, avg(parts) AS meanParts, avg(ms) AS meanMs, corr(parts, ms) AS correlation, ' +
  `covarPop(parts, ms) / varPop(parts) AS slope FROM (SELECT ${MEASURES} ${QUERIES})`;

type Dot = Readonly<Record<'parts' | 'ms', number>>;
type Fit = Readonly<
  Record<'queries' | 'meanParts' | 'meanMs', number> & Record<'slope' | 'correlation', number | null>
>;

function Scatter({
  dots,
  fit: { queries, meanParts, meanMs, slope, correlation },
}: {
  readonly dots: readonly Dot[];
  readonly fit: Fit;
}): ReactNode {
  const x = dots.map(({ parts }) => parts);
  const unit = (x.at(-1) ?? 0) - (x[0] ?? 0) < 1000 ? 1 : 1000;
  return (
    <>
      <dl className="figures plain">
        <Figure
          label="Slope"
          value={slope === null ? '–' : signed(unit * slope)}
          note={slope === null ? 'the parts have not changed' : `for ${count(unit, 'part')} more`}
        />
        <Figure
          label="Correlation"
          value={correlation === null ? '–' : correlation.toFixed(2)}
          note="near 0 is as it should be"
        />
        <Figure
          label="Queries"
          value={count(queries)}
          note={queries > DOTS_MAX ? `${count(DOTS_MAX)} of them drawn` : undefined}
        />
      </dl>
      <Chart
        label="Query duration against parts stored"
        height={340}
        format={duration}
        formatX={(parts) => (Number.isInteger(parts) ? count(parts, 'part') : '')}
        x={x}
        series={[
          { label: 'A query', kind: 'dots', values: dots.map(({ ms }) => ms) },
          {
            label: 'Least-squares line',
            values: x.map((parts) => (slope === null ? null : meanMs + slope * (parts - meanParts))),
          },
        ]}
      />
    </>
  );
}

export function PartsScatter(): ReactNode {
  const dots = useSql<Dot>(DOTS_SQL);
  const fits = useSql<Fit>(FIT_SQL);
  return (
    <Card
      title="Query duration against parts stored"
      note="Over 14 days, without queries that reused earlier work. The line rises if queries slow down as parts pile up, or if they come to read more."
    >
      <Loaded of={dots} what="the queries" height={420}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title="No query has run yet" />
          ) : (
            <Loaded of={fits} what="the line" height={420}>
              {([fit]) => fit && <Scatter dots={rows} fit={fit} />}
            </Loaded>
          )
        }
      </Loaded>
    </Card>
  );
}
