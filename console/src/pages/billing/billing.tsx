import type { ComponentType, ReactNode } from 'react';
import { useLocation } from 'wouter';
import { useCaller } from '../../api/hooks.js';
import { path } from '../../api/request.js';
import { Segments } from '../../ui/controls.js';
import { Page } from '../../ui/layout.js';
import { Empty } from '../../ui/states.js';
import { oneOf, useOptions } from '../../ui/use-options.js';
import { Alerts } from './alerts.js';
import { Attention } from './attention.js';
import { Customer } from './customer/customer.js';
import { Customers } from './customers.js';
import { Drafts } from './drafts.js';
import { Meters } from './meters.js';
import { Plans } from './plans.js';
import { Revenue } from './revenue.js';
import { Runs } from './runs.js';
import { StatementPage } from './statement.js';
import { Statements } from './statements.js';
import { Usage } from './usage.js';
import './billing.css';

const TABS = {
  customers: 'Customers',
  attention: 'Needs attention',
  usage: 'Usage',
  drafts: 'Drafts',
  statements: 'Statements',
  revenue: 'Revenue',
  plans: 'Plans',
  meters: 'Meters',
  runs: 'Job runs',
  alerts: 'Alerts',
};
const CONTENTS: Readonly<Record<keyof typeof TABS, ComponentType>> = {
  customers: Customers,
  attention: Attention,
  usage: Usage,
  drafts: Drafts,
  statements: Statements,
  revenue: Revenue,
  plans: Plans,
  meters: Meters,
  runs: Runs,
  alerts: Alerts,
};

function Tabs(): ReactNode {
  const [{ search, ...options }] = useOptions({ tab: '', search: '' });
  const [, navigate] = useLocation();
  const tab = oneOf(TABS, options.tab, 'customers');
  const Content = CONTENTS[tab];
  // Another tab keeps only the search.
  const open = (next: string): void =>
    navigate(path`/billing?tab=${next}` + (search && path`&search=${search}`));
  return (
    <Page title="Billing">
      <Segments label="Section" value={tab} choices={TABS} onChange={open} />
      <Content />
    </Page>
  );
}

/** An admin gets everything, a customer's token its own page, and any other token the usage of its meters. */
export function Billing(): ReactNode {
  const { admin, billing, index, read } = useCaller();
  const [options] = useOptions({ customer: '', statement: '', tab: '' });
  const readsRows = read.length > 0;
  const own = billing && !(readsRows && options.tab === 'usage') ? (index ?? '') : '';
  const customer = admin ? options.customer : own;
  if ((admin || own !== '') && /^\d{1,15}$/.test(options.statement))
    return <StatementPage key={options.statement} number={Number(options.statement)} />;
  if (customer !== '') return <Customer key={customer} subject={customer} />;
  if (admin) return <Tabs />;
  return (
    <Page title="Billing">
      {readsRows ? (
        <Usage />
      ) : (
        <Empty title="This token is for programs that check balances">
          To see a customer's bills, sign in with that customer's own token, or with an admin's.
        </Empty>
      )}
    </Page>
  );
}
