import type { ReactNode } from 'react';
import type { CustomerSummary } from '../../../../src/index.js';
import { useAnswer } from '../../api/hooks.js';
import { Badge, Card } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { type Column, Table } from '../../ui/table.js';
import { Failures } from './failures.js';
import { CustomerLink, PlanLink } from './links.js';
import { LIST_HEIGHT, useList } from './use-list.js';
import { describePeriod } from './wording.js';

const COLUMNS: readonly Column<CustomerSummary>[] = [
  { title: 'Customer', cell: ({ subject, name }) => <CustomerLink subject={subject} name={name} /> },
  {
    title: 'Plan',
    cell: ({ running, isListed }) =>
      running === null ? (
        <Badge>not billed now</Badge>
      ) : (
        <>
          <PlanLink name={running.plan} /> {!isListed && <Badge>default</Badge>}
        </>
      ),
  },
  { title: 'Running period', cell: ({ running }) => running && describePeriod(running) },
  { title: 'Zone', cell: ({ running }) => running?.timeZone },
];

export function Customers(): ReactNode {
  const { page, searchBox, pager } = useList();
  const empty = page.search ? (
    <Empty title="No customer matches" />
  ) : (
    <Empty title="There are no customers yet">
      Describe meters, plans and customers in a file, and run <code>tallyhouse apply billing.yaml</code>.
    </Empty>
  );
  return (
    <Card
      title="Customers"
      note="Those that are listed, and the subjects that the default plan covers"
      actions={searchBox}
    >
      <Loaded of={useAnswer('GET /v1/billing/customers', { query: page })} what="the customers" height={320}>
        {({ customers, matches, failures }) => (
          <>
            <Failures of={failures} lacks="row" />
            <Table
              label="Customers"
              rows={customers}
              columns={COLUMNS}
              empty={empty}
              maxHeight={LIST_HEIGHT}
            />
            {pager(matches, 'customer')}
          </>
        )}
      </Loaded>
    </Card>
  );
}
