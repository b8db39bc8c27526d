import type { ReactNode } from 'react';
import type { Statement } from '../../../../src/index.js';
import { useAnswer } from '../../api/hooks.js';
import { Badge, Card } from '../../ui/layout.js';
import { Empty, Loaded } from '../../ui/states.js';
import { type Column, Table } from '../../ui/table.js';
import { Failures } from './failures.js';
import { CustomerLink, PlanLink } from './links.js';
import { LIST_HEIGHT, useList } from './use-list.js';
import { describePeriod, money } from './wording.js';

const COLUMNS: readonly Column<Statement>[] = [
  {
    title: 'Customer',
    cell: ({ customer, customerName }) => <CustomerLink subject={customer} name={customerName} />,
  },
  { title: 'Total', isNumber: true, cell: ({ total, currency }) => money(total, currency) },
  {
    title: 'Period',
    wraps: true,
    minWidth: '24ch',
    cell: (draft) => (
      <>
        {describePeriod(draft)} {draft.status === 'held' && <Badge tone="warn">held</Badge>}
      </>
    ),
  },
  { title: 'Plan', cell: ({ plan }) => <PlanLink name={plan} /> },
];

export function Drafts(): ReactNode {
  const { page, searchBox, pager } = useList();
  return (
    <Card
      title="Drafts"
      note="Every period that is not closed, up to the last acknowledged event"
      actions={searchBox}
    >
      <Loaded of={useAnswer('GET /v1/billing/drafts', { query: page })} what="the drafts" height={320}>
        {({ drafts, matches, failures }) => (
          <>
            <Failures of={failures} lacks="draft" />
            <Table
              label="Drafts"
              rows={drafts}
              columns={COLUMNS}
              maxHeight={LIST_HEIGHT}
              empty={
                <Empty title={matches > 0 ? 'These customers have no draft' : 'No customer matches'}>
                  A customer has a draft while it has a plan.
                </Empty>
              }
            />
            {pager(matches, 'customer')}
          </>
        )}
      </Loaded>
    </Card>
  );
}
