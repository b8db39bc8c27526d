import type { ReactNode } from 'react';
import type { Revenue as Report } from '../../../../src/index.js';
import { useAnswer } from '../../api/hooks.js';
import { Chart } from '../../ui/chart.js';
import { named, Select } from '../../ui/controls.js';
import { compact, decimal } from '../../ui/format.js';
import { Card, Figure } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { fillSteps, listSteps } from '../../ui/steps.js';
import { Clipped, type Column, Table } from '../../ui/table.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { PlanLink } from './links.js';
import { money } from './wording.js';

type Month = Report['months'][number];

const SPANS = { year: 'Last 12 months', all: 'All time' };
const OTHER_LINES: Readonly<Record<string, string>> = {
  minimum: 'Minimum spend',
  maximum: 'Maximum spend',
  discount: 'Discounts',
  oneOff: 'One-off lines',
  adjustment: 'Adjustments',
};

function monthAYearAgo(): string {
  const now = new Date();
  return new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - 12)).toISOString().slice(0, 7);
}

const amountColumn = <Row,>(title: string, of: (row: Row) => string): Column<Row> => ({
  title,
  isNumber: true,
  sortBy: (row) => Number(of(row)),
  cell: (row) => decimal(of(row)),
});

function MonthChart({ months }: Pick<Report, 'months'>): ReactNode {
  const startOf = ({ month }: Month): number => Date.parse(month) / 1000;
  const x = listSteps(startOf(months[0] as Month), startOf(months.at(-1) as Month), 'month');
  const values = fillSteps(x, months, startOf, ({ revenue }) => Number(revenue), 0);
  return (
    <Chart
      label="Revenue by month"
      format={compact}
      step="month"
      x={x}
      series={[{ label: 'Revenue', kind: 'bars', values }]}
    />
  );
}

function Breakdown({
  report: { plans, charges, currency },
  span,
}: {
  readonly report: Report;
  readonly span: string;
}): ReactNode {
  const note = `${span}, in ${currency}`;
  const plan = { title: 'Plan', cell: (row: { readonly plan: string }) => <PlanLink name={row.plan} /> };
  const revenue = amountColumn('Revenue', (row: { readonly revenue: string }) => row.revenue);
  const describe = ({ kind, charge }: Report['charges'][number]): ReactNode => (
    <Clipped text={[charge, OTHER_LINES[kind]].filter(Boolean).join(': ')} />
  );
  return (
    <div className="grid">
      <Card title="By plan" note={note}>
        <Table label="Plans" rows={plans} columns={[plan, revenue]} />
      </Card>
      <Card title="By charge" note={note}>
        <Table
          label="Charges"
          rows={charges}
          columns={[plan, { title: 'Charge', cell: describe }, revenue]}
        />
      </Card>
    </div>
  );
}

function MonthBreakdown({ month, currency }: Readonly<Record<'month' | 'currency', string>>): ReactNode {
  return (
    <Loaded
      of={useAnswer('GET /v1/billing/revenue', { query: { from: month, through: month } })}
      what={`the revenue of ${month}`}
    >
      {({ currencies }) => {
        const report = currencies.find((each) => each.currency === currency);
        return report && <Breakdown report={report} span={month} />;
      }}
    </Loaded>
  );
}

function Figures({
  report: { revenue, prepaid, credit, billed, currency },
}: {
  readonly report: Report;
}): ReactNode {
  return (
    <dl className="figures">
      <Figure label="Revenue" value={money(revenue, currency)} note="after discounts, before credit" />
      <Figure label="Prepaid" value={money(prepaid, currency)} note="grants' fees and fees in advance" />
      <Figure label="Credit" value={money(credit, currency)} note="paid by grants" />
      <Figure label="Billed" value={money(billed, currency)} note="the sum of those" />
    </dl>
  );
}

export function Revenue(): ReactNode {
  const [options, setOptions] = useOptions({ span: 'year', currency: '', month: '' });
  const span = oneOf(SPANS, options.span, 'year');
  const found = useAnswer('GET /v1/billing/revenue', {
    query: { from: span === 'year' ? monthAYearAgo() : undefined },
  });
  const reports = found.data?.currencies ?? [];
  const [largest] = reports.toSorted((a, b) => Number(b.revenue) - Number(a.revenue));
  const report = reports.find(({ currency }) => currency === options.currency) ?? largest;
  const chosen = report?.months.find(({ month }) => month === options.month)?.month;
  const actions = (
    <>
      {report && reports.length > 1 && (
        <Select
          label="Currency"
          value={report.currency}
          choices={named(reports.map(({ currency }) => currency))}
          onChange={(currency) => setOptions({ currency })}
        />
      )}
      <Select label="Months" value={span} choices={SPANS} onChange={(next) => setOptions({ span: next })} />
    </>
  );
  const columns: Column<Month>[] = [
    {
      title: 'Month',
      cell: ({ month }) => (
        <button
          type="button"
          className="link"
          aria-pressed={month === chosen}
          onClick={() => setOptions({ month: month === chosen ? '' : month })}
        >
          {month}
        </button>
      ),
    },
    amountColumn('Revenue', ({ revenue }) => revenue),
    amountColumn('Prepaid', ({ prepaid }) => prepaid),
    amountColumn('Credit', ({ credit }) => credit),
    amountColumn('Billed', ({ billed }) => billed),
  ];
  return (
    <>
      {report && <Figures report={report} />}
      <Card
        title="Revenue by month"
        note="Of closed statements, by the month in which each customer's period starts"
        actions={actions}
      >
        <Loaded of={found} what="the revenue" height={320}>
          {() =>
            report === undefined ? (
              <Empty title="No period of these months has closed" />
            ) : (
              <>
                <MonthChart months={report.months} />
                <Table
                  label="Months"
                  rows={report.months.toReversed()}
                  columns={columns}
                  isChosen={({ month }) => month === chosen}
                />
              </>
            )
          }
        </Loaded>
      </Card>
      {report &&
        (chosen ? (
          <MonthBreakdown month={chosen} currency={report.currency} />
        ) : (
          <Breakdown report={report} span={SPANS[span]} />
        ))}
    </>
  );
}
