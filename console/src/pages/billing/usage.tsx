import type { ReactNode } from 'react';
import type { MeterInfo, TopSubject, UsageRow } from '../../../../src/index.js';
import { useAnswer, useCaller } from '../../api/hooks.js';
import { Chart } from '../../ui/chart.js';
import { named, Select } from '../../ui/controls.js';
import { compact, count, DAY_S, decimal } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { fillSteps, listSteps } from '../../ui/steps.js';
import { Clipped, type Column, Table } from '../../ui/table.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { CustomerLink } from './links.js';
import { describeMeasure, WithMeters } from './meters.js';
import { useList } from './use-list.js';
import { describePeriod } from './wording.js';

/** Customers have periods of their own, so these say that their months are UTC's. */
const SPANS = {
  days: 'Last 30 days',
  month: 'This UTC month',
  before: 'Last UTC month',
  year: 'Last 365 days',
};

interface Choice {
  readonly meter: MeterInfo;
  /** UTC dates. The range lacks its end. */
  readonly dates: Readonly<Record<'from' | 'to', string>>;
}

function datesOf(span: keyof typeof SPANS): Choice['dates'] {
  const now = new Date();
  const month = now.getUTCMonth();
  const day = now.getUTCDate();
  const dateOf = (monthIndex: number, date: number): string =>
    new Date(Date.UTC(now.getUTCFullYear(), monthIndex, date)).toISOString().slice(0, 10);
  if (span === 'before') return { from: dateOf(month - 1, 1), to: dateOf(month, 1) };
  return {
    from: dateOf(month, { days: day - 29, month: 1, year: day - 364 }[span]),
    to: dateOf(month, day + 1),
  };
}

function DailyChart({
  meter: { name, aggregation },
  dates,
  subject,
}: Choice & { readonly subject: string }): ReactNode {
  const usage = useAnswer('POST /v1/meters/{name}/usage', {
    path: { name },
    body: { ...dates, window: 'day', subjects: subject === '' ? undefined : [subject] },
  });
  const x = listSteps(Date.parse(dates.from) / 1000, Date.parse(dates.to) / 1000 - DAY_S, DAY_S);
  const dayOf = ({ windowStart }: UsageRow): number => Date.parse(windowStart ?? '') / 1000;
  const idle = aggregation === 'sum' || aggregation === 'count' ? 0 : null;
  return (
    <Loaded of={usage} what={`the usage of ${name}`} height={220}>
      {({ data }) =>
        data.length === 0 ? (
          <Empty title="No usage on these days" />
        ) : (
          <Chart
            label={`${name} by day`}
            height={220}
            format={compact}
            step={DAY_S}
            x={x}
            series={[
              {
                label: name,
                kind: 'bars',
                values: fillSteps(x, data, dayOf, ({ quantity }) => Number(quantity), idle),
              },
            ]}
          />
        )
      }
    </Loaded>
  );
}

function nameSubject({ subject, customer, name }: TopSubject): ReactNode {
  if (subject === '') return <span className="note">no customer</span>;
  if (customer === null) return <Clipped text={subject} />;
  return (
    <>
      {customer !== subject && (
        <>
          <Clipped text={subject} /> of{' '}
        </>
      )}
      <CustomerLink subject={customer} name={name} />
    </>
  );
}

const OWN_PERIOD: readonly Column<TopSubject>[] = [
  { title: 'In its own period', isNumber: true, cell: ({ running }) => running && decimal(running.quantity) },
  {
    title: 'That period',
    cell: ({ running }) => running && `${describePeriod(running)}, ${running.timeZone}`,
  },
];

function Largest({ meter: { name }, dates }: Choice): ReactNode {
  const { admin } = useCaller();
  const { page, searchBox, pager } = useList();
  const [{ subject: charted }, setOptions] = useOptions({ subject: '' });
  const found = useAnswer('POST /v1/meters/{name}/top', { path: { name }, body: { ...dates, ...page } });
  const days = describePeriod({ periodStart: dates.from, periodEnd: dates.to, timeZone: 'UTC' });
  const columns: Column<TopSubject>[] = [
    { title: 'Customer', cell: nameSubject },
    { title: 'On these UTC days', isNumber: true, cell: ({ quantity }) => decimal(quantity) },
    ...(admin
      ? OWN_PERIOD
      : [{ title: 'Events', isNumber: true, cell: ({ events }: TopSubject) => count(events) }]),
    {
      title: 'By day',
      cell: ({ subject }) =>
        subject && (
          <button
            type="button"
            className="link"
            aria-label={`Chart ${subject}`}
            onClick={() => setOptions({ subject })}
          >
            Chart
          </button>
        ),
    },
  ];
  return (
    <Card
      title="By customer"
      note={`The largest first, from ${days} in UTC${admin ? ". A draft bills the customer's own period" : ''}`}
      actions={searchBox}
    >
      <Loaded of={found} what={`the customers of ${name}`} height={320}>
        {({ subjects, matches }) => (
          <>
            <Table
              label="Customers"
              rows={subjects}
              columns={columns}
              isChosen={({ subject }) => charted !== '' && subject === charted}
              empty={
                <Empty
                  title={
                    page.search
                      ? 'No customer that matches has usage on these days'
                      : 'No usage on these days'
                  }
                />
              }
            />
            {pager(matches, 'customer')}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function MeterUsage({ meters }: { readonly meters: readonly MeterInfo[] }): ReactNode {
  const [{ subject, ...options }, setOptions] = useOptions({
    meter: '',
    period: 'days',
    subject: '',
    page: '1',
  });
  const meter = options.meter === '' ? meters[0] : meters.find(({ name }) => name === options.meter);
  if (meter === undefined) return <Empty title={`There is no meter ${options.meter}`} />;
  const span = oneOf(SPANS, options.period, 'days');
  const choice = { meter, dates: datesOf(span) };
  const actions = (
    <>
      {subject && (
        <button type="button" onClick={() => setOptions({ subject: '' })}>
          Show all customers
        </button>
      )}
      <Select
        label="Meter"
        value={meter.name}
        choices={named(meters.map(({ name }) => name))}
        onChange={(name) => setOptions({ meter: name, page: '1' })}
      />
      <Select
        label="Period"
        value={span}
        choices={SPANS}
        onChange={(period) => setOptions({ period, page: '1' })}
      />
    </>
  );
  return (
    <>
      <Card
        title={subject ? `Usage of ${subject}` : 'Usage'}
        note={`${describeMeasure(meter)} in ${meter.namespace}, by UTC day`}
        actions={actions}
      >
        <DailyChart {...choice} subject={subject} />
      </Card>
      <Largest {...choice} />
    </>
  );
}

export const Usage = (): ReactNode => <WithMeters>{(meters) => <MeterUsage meters={meters} />}</WithMeters>;
