import type { ReactNode } from 'react';
import type { StatementSummary } from '../../../../src/index.js';
import { LIVE_MS, useAnswer, useCaller } from '../../api/hooks.js';
import { Select } from '../../ui/controls.js';
import { count } from '../../ui/format.js';
import { Card } from '../../ui/layout.js';
import { Empty, Loaded, Notice } from '../../ui/states.js';
import { Clipped, type Column, Table } from '../../ui/table.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { Reprice } from './customer/reprice.js';
import { Delivery } from './delivery.js';
import { CustomerLink, StatementLink } from './links.js';
import { LIST_HEIGHT, useList } from './use-list.js';
import { describePeriod, money } from './wording.js';

const SORTS = { number: true, customer: true, period: true, total: true };

const NUMBER: Column<StatementSummary> = {
  title: 'Number',
  sortKey: 'number',
  cell: ({ number }) => <StatementLink number={number} />,
};
const CUSTOMER: Column<StatementSummary> = {
  title: 'Customer',
  sortKey: 'customer',
  cell: ({ customer, name }) => <CustomerLink subject={customer} name={name} />,
};
const DETAILS: readonly Column<StatementSummary>[] = [
  { title: 'Total', isNumber: true, sortKey: 'total', cell: ({ total, currency }) => money(total, currency) },
  { title: 'Period', sortKey: 'period', cell: describePeriod },
  { title: 'Plan', cell: ({ plan }) => <Clipped text={plan} /> },
  { title: 'Delivery', cell: (statement) => <Delivery of={statement} /> },
];
const REPRICE: Column<StatementSummary> = {
  title: 'Correct',
  cell: ({ number }) => <Reprice number={number} className="link" />,
};

/** The closed statements of one customer, or of all. The server sorts them, so an order holds across pages. */
export function Statements({ customer }: { readonly customer?: string }): ReactNode {
  const { admin } = useCaller();
  const { page, searchBox, pager } = useList();
  const [options, setOptions] = useOptions({ sort: 'number', order: 'descending', currency: '', page: '1' });
  const sort = oneOf(SORTS, options.sort, 'number');
  const order = options.order === 'ascending' ? 'ascending' : 'descending';
  const query = { ...page, customer, sort, order, currency: options.currency || undefined } as const;
  const found = useAnswer('GET /v1/billing/statements', { query }, 3 * LIVE_MS);
  const currencies = (found.data?.currencies ?? []).map(({ currency, statements }) => [
    currency,
    `${currency} (${count(statements)})`,
  ]);
  const actions = (
    <>
      {(currencies.length > 1 || options.currency !== '') && (
        <Select
          label="Currency"
          value={options.currency}
          choices={{
            '': 'All',
            [options.currency]: options.currency || 'All',
            ...Object.fromEntries(currencies),
          }}
          onChange={(currency) => setOptions({ currency, page: '1' })}
        />
      )}
      {customer === undefined && searchBox}
    </>
  );
  return (
    <Card
      title="Statements"
      note={sort === 'total' ? 'By total, within each currency' : 'A closed statement never changes'}
      actions={actions}
    >
      <Loaded of={found} what="the statements" height={customer === undefined ? 320 : 120}>
        {({ statements, matches, isCut }) => (
          <>
            {isCut && (
              <Notice>
                Too many customers match, so some of their statements are left out. Type more of the name.
              </Notice>
            )}
            <Table
              label="Statements"
              rows={statements}
              columns={
                customer === undefined
                  ? [NUMBER, CUSTOMER, ...DETAILS]
                  : [NUMBER, ...DETAILS, ...(admin ? [REPRICE] : [])]
              }
              order={{ key: sort, isRising: order === 'ascending' }}
              onOrder={({ key, isRising }) =>
                setOptions({ sort: key, order: isRising ? 'ascending' : 'descending', page: '1' })
              }
              maxHeight={LIST_HEIGHT}
              empty={
                <Empty
                  title={
                    page.search || options.currency ? 'No statement matches' : 'No period has closed yet'
                  }
                >
                  A period closes at the first daily run after its end.
                </Empty>
              }
            />
            {pager(matches, 'statement')}
          </>
        )}
      </Loaded>
    </Card>
  );
}
