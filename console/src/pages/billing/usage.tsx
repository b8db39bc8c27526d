import { type ReactNode, useMemo } from 'react';
import type { MeterInfo, UsageRow } from '../../../../src/index.js';
import { useAnswer, useCaller } from '../../api/hooks.js';
import { Chart } from '../../ui/chart.js';
import { named, Select } from '../../ui/controls.js';
import { compact, count, DAY_S, decimal } from '../../ui/format.js';
import { Bar, Card } from '../../ui/layout.js';
import { useSearch } from '../../ui/search.js';
import { Empty, Loaded } from '../../ui/states.js';
import { Clipped, numberColumn, Table } from '../../ui/table.js';
import { oneOf, useOptions } from '../../ui/use-options.js';

const PERIODS = { days: 'Last 30 days', month: 'This month', before: 'Last month', year: 'Last 365 days' };
const NO_USAGE = <Empty title="No usage in this period" />;

function datesOf(period: keyof typeof PERIODS): Record<'from' | 'to', string> {
  const now = new Date();
  const month = now.getUTCMonth();
  const day = now.getUTCDate();
  const dateOf = (monthIndex: number, date: number): string =>
    new Date(Date.UTC(now.getUTCFullYear(), monthIndex, date)).toISOString().slice(0, 10);
  if (period === 'before') return { from: dateOf(month - 1, 1), to: dateOf(month, 1) };
  return {
    from: dateOf(month, { days: day - 29, month: 1, year: day - 364 }[period]),
    to: dateOf(month, day + 1),
  };
}

const subjectOf = ({ subject }: UsageRow): string => subject ?? '';
const amountOf = ({ quantity }: UsageRow): number => Number(quantity);

interface CustomersProps {
  readonly rows: readonly UsageRow[];
  readonly chosen: string;
  readonly onChoose: (customer: string) => void;
}

function Customers({ rows, chosen, onChoose }: CustomersProps): ReactNode {
  const largestFirst = useMemo(() => rows.toSorted((a, b) => amountOf(b) - amountOf(a)), [rows]);
  const [box, found] = useSearch('Search customers', largestFirst, subjectOf);
  const most = Number(largestFirst[0]?.quantity);
  const nameOf = ({ subject }: UsageRow): ReactNode =>
    subject ? (
      <button type="button" className="link" onClick={() => onChoose(subject)}>
        <Clipped text={subject} />
      </button>
    ) : (
      <span className="note">no customer</span>
    );
  return (
    <Card title="By customer" note={count(rows.length, 'customer')} actions={box}>
      <Table<UsageRow>
        label="Customers"
        rows={found}
        empty={NO_USAGE}
        isChosen={({ subject }) => chosen !== '' && subject === chosen}
        columns={[
          { title: 'Customer', minWidth: '22ch', sortBy: subjectOf, cell: nameOf },
          { title: 'Quantity', isNumber: true, sortBy: amountOf, cell: ({ quantity }) => decimal(quantity) },
          {
            title: 'Against the largest',
            minWidth: '24vw',
            cell: (row) => <Bar parts={[{ share: amountOf(row) / most }]} />,
          },
          numberColumn('Events', ({ events }) => events, count),
        ]}
      />
    </Card>
  );
}

function MeterUsage({ meters }: { readonly meters: readonly MeterInfo[] }): ReactNode {
  const [{ customer, ...options }, setOptions] = useOptions({ meter: '', period: 'days', customer: '' });
  const { name, aggregation, namespace, value } =
    meters.find((meter) => meter.name === options.meter) ?? (meters[0] as MeterInfo);
  const period = oneOf(PERIODS, options.period, 'days');
  const dates = datesOf(period);
  const days = useAnswer('POST /v1/meters/{name}/usage', {
    path: { name },
    body: { ...dates, window: 'day', subjects: customer === '' ? undefined : [customer] },
  });
  const customers = useAnswer('POST /v1/meters/{name}/usage', {
    path: { name },
    body: { ...dates, groupBy: ['subject'] },
  });
  const actions = (
    <>
      {customer && (
        <button type="button" onClick={() => setOptions({ customer: '' })}>
          Show all customers
        </button>
      )}
      <Select
        label="Meter"
        value={name}
        choices={named(meters.map((meter) => meter.name))}
        onChange={(meter) => setOptions({ meter })}
      />
      <Select
        label="Period"
        value={period}
        choices={PERIODS}
        onChange={(next) => setOptions({ period: next })}
      />
    </>
  );
  return (
    <>
      <Card
        title={customer ? `Usage of ${customer}` : 'Usage'}
        note={`${aggregation}${value === null ? '' : ` of ${value}`} in ${namespace}, by UTC day`}
        actions={actions}
      >
        <Loaded of={days} height={220}>
          {({ data }) =>
            data.length === 0 ? (
              NO_USAGE
            ) : (
              <Chart
                label={`${name} by day`}
                height={220}
                format={compact}
                step={DAY_S}
                x={data.map(({ windowStart }) => Date.parse(windowStart ?? '') / 1000)}
                series={[{ label: name, kind: 'bars', values: data.map(amountOf) }]}
              />
            )
          }
        </Loaded>
      </Card>
      <Loaded of={customers} height={320}>
        {({ data }) => (
          <Customers rows={data} chosen={customer} onChoose={(next) => setOptions({ customer: next })} />
        )}
      </Loaded>
    </>
  );
}

export function Usage(): ReactNode {
  const how = useCaller().admin ? (
    <>
      Describe meters, plans and customers in a file, and run <code>tallyhouse apply billing.yaml</code>.
    </>
  ) : (
    'An admin can define one on your namespaces.'
  );
  return (
    <Loaded of={useAnswer('GET /v1/meters', {})} height={320}>
      {({ meters }) =>
        meters.length === 0 ? (
          <Empty title="There are no meters yet">{how}</Empty>
        ) : (
          <MeterUsage meters={meters} />
        )
      }
    </Loaded>
  );
}
