import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Charge } from '../../../../src/features/billing/plans/plan-types.js';
import type { PlanInfo } from '../../../../src/index.js';
import { useAnswer } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import { Select } from '../../ui/controls.js';
import { count, dateTime } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { byName, useSearch } from '../../ui/search.js';
import { Empty, Loaded } from '../../ui/states.js';
import { Clipped, type Column, Table } from '../../ui/table.js';
import { useOptions } from '../../ui/use-options.js';
import { PlanLink } from './links.js';
import { describeCharge, describeLimits } from './price-wording.js';

type Version = PlanInfo['versions'][number];

const latestOf = ({ versions }: PlanInfo): Version => versions.at(-1) as Version;

const PLAN_COLUMNS: readonly Column<PlanInfo>[] = [
  { title: 'Plan', sortBy: byName, cell: ({ name }) => <PlanLink name={name} /> },
  { title: 'Currency', cell: (plan) => latestOf(plan).currency },
  { title: 'Versions', isNumber: true, cell: ({ versions }) => versions.length },
  { title: 'Charges', cell: (plan) => <Clipped text={latestOf(plan).charges.map(byName).join(', ')} /> },
];

const CHARGE_COLUMNS: readonly Column<Charge>[] = [
  { title: 'Charge', cell: ({ name }) => <Clipped text={name} /> },
  {
    title: 'Price',
    wraps: true,
    cell: (charge) => (
      <div className="lines">
        {[...describeCharge(charge).entries()].map(([at, line]) => (
          <span key={at}>{line} </span>
        ))}
      </div>
    ),
  },
  {
    title: 'Meter',
    cell: ({ meter }) => meter && <Link href={path`/billing?tab=meters&meter=${meter}`}>{meter}</Link>,
  },
];

function Plan({ plan }: { readonly plan: PlanInfo }): ReactNode {
  const [options, setOptions] = useOptions({ version: '' });
  const shown = plan.versions.find(({ version }) => String(version) === options.version) ?? latestOf(plan);
  const choices = plan.versions.map(({ version, effectiveFrom }) => [
    version,
    version === 1 ? '1, from the start' : `${version}, from ${dateTime(effectiveFrom)}`,
  ]);
  const rules = [
    `In ${shown.currency}`,
    ...describeLimits(shown),
    shown.prorate === false ? 'never prorated' : 'prorated by days',
  ];
  return (
    <Card
      title={`The plan ${plan.name}`}
      note={rules.join(', ')}
      actions={
        <Select
          label="Version"
          value={String(shown.version)}
          choices={Object.fromEntries(choices)}
          onChange={(version) => setOptions({ version })}
        />
      }
    >
      <Table label="Charges" rows={shown.charges} columns={CHARGE_COLUMNS} maxHeight="none" />
    </Card>
  );
}

function PlanList({ plans }: { readonly plans: readonly PlanInfo[] }): ReactNode {
  const [options] = useOptions({ plan: '' });
  const [box, found] = useSearch('Search plans', plans, byName);
  const chosen = options.plan === '' ? plans[0] : plans.find(({ name }) => name === options.plan);
  return (
    <>
      <Card title="Plans" note={count(plans.length, 'plan')} actions={box}>
        <Table
          label="Plans"
          rows={found}
          columns={PLAN_COLUMNS}
          maxHeight="270px"
          isChosen={(plan) => plan === chosen}
        />
      </Card>
      {chosen ? <Plan plan={chosen} /> : <Empty title={`There is no plan ${options.plan}`} />}
    </>
  );
}

export function Plans(): ReactNode {
  return (
    <Loaded of={useAnswer('GET /v1/plans', {})} what="the plans" height={320}>
      {({ plans }) =>
        plans.length > 0 ? (
          <PlanList plans={plans} />
        ) : (
          <Empty title="There are no plans yet">
            Describe them in a file, and run <code>tallyhouse apply billing.yaml</code>.
          </Empty>
        )
      }
    </Loaded>
  );
}
