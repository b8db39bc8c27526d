import type { ReactNode } from 'react';
import type { CustomerUsage } from '../../../../../src/index.js';
import { LIVE_MS, useAnswer } from '../../../api/hooks.js';
import { Chart } from '../../../ui/chart.js';
import { Select } from '../../../ui/controls.js';
import { compact, DAY_S, decimal } from '../../../ui/format.js';
import { Card } from '../../../ui/layout.js';
import { Empty, Loaded } from '../../../ui/states.js';
import { useOptions } from '../../../ui/use-options.js';
import { Failures } from '../failures.js';
import { describePeriod, type ZonedPeriod } from '../wording.js';

function Charts({
  usage: { period, dates, meters, failures },
}: {
  readonly usage: CustomerUsage;
}): ReactNode {
  if (period === null) return <Empty title="It is not billed at this time" />;
  if (meters.length + failures.length === 0) return <Empty title="Its plan prices no usage" />;
  const x = dates.map((date) => Date.parse(date) / 1000);
  return (
    <>
      <Failures of={failures} lacks="chart" />
      <div className={meters.length > 1 ? 'grid tight' : undefined}>
        {meters.map(({ meter, aggregation, quantity, days }) => (
          <div key={meter} className="stack">
            <h3>
              {meter}: {decimal(quantity)} <span className="note">({aggregation})</span>
            </h3>
            <Chart
              label={`${meter} by day`}
              height={170}
              format={compact}
              step={DAY_S}
              x={x}
              series={[
                {
                  label: meter,
                  kind: 'bars',
                  values: days.map((day) => (day === null ? null : Number(day))),
                },
              ]}
            />
          </div>
        ))}
      </div>
    </>
  );
}

/** A customer's usage in its running period, or in that of any of its drafts and recent statements. */
export function OwnUsage({
  subject,
  drafts,
}: {
  readonly subject: string;
  readonly drafts: readonly ZonedPeriod[];
}): ReactNode {
  const [{ at }, setOptions] = useOptions({ at: '' });
  const usage = useAnswer(
    'GET /v1/customers/{subject}/usage',
    { path: { subject }, query: { at: at || undefined } },
    3 * LIVE_MS,
  );
  const closed = useAnswer('GET /v1/billing/statements', { query: { customer: subject, sort: 'period' } });
  const periods = [...drafts.toReversed(), ...(closed.data?.statements ?? [])];
  const choices = Object.fromEntries(periods.map((each) => [each.periodStart, describePeriod(each)]));
  const shown = usage.data?.period;
  const value = shown?.periodStart ?? at;
  return (
    <Card
      title="Usage"
      note={shown ? `${describePeriod(shown)}, by day in ${shown.timeZone}` : 'In its own period'}
      actions={
        periods.length > 0 && (
          <Select
            label="Period"
            value={value}
            choices={
              value in choices ? choices : { [value]: shown ? describePeriod(shown) : 'Now', ...choices }
            }
            onChange={(start) => setOptions({ at: start })}
          />
        )
      }
    >
      <Loaded of={usage} what="the usage" height={200}>
        {(data) => <Charts usage={data} />}
      </Loaded>
    </Card>
  );
}
