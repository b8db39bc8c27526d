import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { MeterInfo } from '../../../../src/index.js';
import { useAnswer, useCaller } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import { count, dateTime } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { byName, useSearch } from '../../ui/search.js';
import { Empty, Loaded } from '../../ui/states.js';
import { Clipped, type Column, numberColumn, Table } from '../../ui/table.js';
import { useOptions } from '../../ui/use-options.js';

export const describeMeasure = ({ aggregation, value }: MeterInfo): string =>
  value === null ? aggregation : `${aggregation} of ${value}`;

const COLUMNS: readonly Column<MeterInfo>[] = [
  {
    title: 'Meter',
    sortBy: byName,
    cell: ({ name }) => (
      <Link href={path`/billing?tab=meters&meter=${name}`}>
        <Clipped text={name} />
      </Link>
    ),
  },
  { title: 'Measures', cell: (meter) => <Clipped text={describeMeasure(meter)} /> },
  {
    title: 'Namespace',
    sortBy: ({ namespace }) => namespace,
    cell: ({ namespace }) => <Clipped text={namespace} />,
  },
  numberColumn('Skipped rows', ({ skippedRows }) => skippedRows, count),
];

type Field = readonly [name: string, value: ReactNode];

const code = (sql: string): ReactNode => <code>{sql}</code>;

function listFields(meter: MeterInfo): Field[] {
  const { filter, subject, groupBy, awaitedColumns = [] } = meter;
  return [
    ['Measures', code(describeMeasure(meter))],
    ['In', meter.namespace],
    ['Counts', filter === null ? 'every row' : code(filter)],
    ['Subject', code(subject)],
    ...Object.entries(groupBy).map(([name, sql]): Field => [`Group ${name}`, code(sql)]),
    ['A sampled row', meter.useSampleInterval ? 'counts for all that it stands for' : 'counts once'],
    ['Earlier rows', meter.backfill ? 'count too' : 'do not count'],
    ...(meter.carryForward ? [['Without an event', 'the last value carries on'] as const] : []),
    ...awaitedColumns.map((name): Field => ['Waits for the column', code(name)]),
    ...Object.entries(meter.metadata),
    ['Changed', `${dateTime(meter.updatedAt)} UTC`],
  ];
}

function MeterList({ meters }: { readonly meters: readonly MeterInfo[] }): ReactNode {
  const [options] = useOptions({ meter: '' });
  const [box, found] = useSearch('Search meters', meters, byName);
  const chosen = options.meter === '' ? meters[0] : meters.find(({ name }) => name === options.meter);
  return (
    <>
      <Card title="Meters" note={count(meters.length, 'meter')} actions={box}>
        <Table
          label="Meters"
          rows={found}
          columns={COLUMNS}
          maxHeight="270px"
          isChosen={(meter) => meter === chosen}
        />
      </Card>
      {chosen === undefined ? (
        <Empty title={`There is no meter ${options.meter}`} />
      ) : (
        <Card
          title={`The meter ${chosen.name}`}
          note={chosen.description}
          actions={<Link href={path`/billing?tab=usage&meter=${chosen.name}`}>Its usage</Link>}
        >
          <Table<Field>
            label="Definition"
            rows={listFields(chosen)}
            maxHeight="none"
            columns={[
              { title: 'Field', cell: ([name]) => <Clipped text={name} /> },
              { title: 'Value', wraps: true, cell: ([, value]) => value },
            ]}
          />
        </Card>
      )}
    </>
  );
}

/** Loads the meters that the token may read, of which `children` gets at least one. */
export function WithMeters({
  children,
}: {
  readonly children: (meters: readonly MeterInfo[]) => ReactNode;
}): ReactNode {
  const none = useCaller().admin ? (
    <Empty title="There are no meters yet">
      Describe meters, plans and customers in a file, and run <code>tallyhouse apply billing.yaml</code>.
    </Empty>
  ) : (
    <Empty title="This token can read no meter">An admin can define one on your namespaces.</Empty>
  );
  return (
    <Loaded of={useAnswer('GET /v1/meters', {})} what="the meters" height={320}>
      {({ meters }) => (meters.length === 0 ? none : children(meters))}
    </Loaded>
  );
}

export const Meters = (): ReactNode => <WithMeters>{(meters) => <MeterList meters={meters} />}</WithMeters>;
