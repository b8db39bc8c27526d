/** The operations that answer a person's questions about billing. None changes anything. */

import { WHOLE_OPTION } from '../../../base/contract/result-schemas.js';
import { checkObject } from '../../../base/errors/checked-object.js';
import { type Context, operationsOn } from '../../../db/operation.js';
import { timeZoneOf } from '../customers/billing-periods.js';
import { METER_FAILS, readOwn, requireOwnSubject, showStatement } from '../customers/customer-access.js';
import { type BillingServices, now, readAtOneMoment } from '../operation-context.js';
import { localTimeMs } from '../plans/periods.js';
import type { Reading } from '../reading.js';
import { requireSubject } from '../statements/drafts.js';
import type { StripeChannel } from '../stripe/stripe-channel.js';
import { listAttention } from './attention.js';
import { chooseEvents } from './customer-events.js';
import { measureCustomer } from './customer-usage.js';
import { findCustomers } from './find-customers.js';
import { findDrafts } from './find-drafts.js';
import { findStatements } from './find-statements.js';
import {
  CUSTOMER_SEARCH,
  type CustomerSearch,
  EVENT_CHOICE,
  type EventChoice,
  PERIOD_CHOICE,
  type PeriodChoice,
  REVENUE_FILTER,
  type RevenueFilter,
  STATEMENT_SEARCH,
  type StatementSearch,
} from './requests.js';
import {
  ATTENTION,
  CUSTOMER_EVENTS,
  CUSTOMER_USAGE,
  type CustomerUsage,
  FOUND_CUSTOMERS,
  FOUND_DRAFTS,
  FOUND_STATEMENTS,
  type FoundCustomers,
  type FoundDrafts,
  type FoundStatements,
  type MeterFailure,
  REVENUE,
} from './results.js';
import { reportRevenue } from './revenue.js';

interface Services extends BillingServices {
  /** Undefined without a key. */
  readonly stripe: StripeChannel | undefined;
}

const operation = operationsOn<Services>();

const PAGE_OPTIONS = { offset: WHOLE_OPTION, limit: WHOLE_OPTION };

/** Searches for an admin. For a customer's token it keeps to that customer. */
function searchOwn<Search extends CustomerSearch, Found>(
  context: Context<Services>,
  search: Search,
  find: (reading: Reading, search: Search) => Promise<Found>,
): Promise<Found> {
  return readOwn(context, async (reader, state, own) => {
    const { customer = own } = search;
    requireOwnSubject(context.actor, customer);
    return find({ reader, state, nowMs: now(context.store) }, { ...search, customer });
  });
}

/** A meter's error quotes its SQL, and may quote another customer's row. */
const showFailures = (
  { actor }: Context<Services>,
  failures: readonly MeterFailure[],
): readonly MeterFailure[] =>
  actor.admin ? failures : failures.map((failure) => ({ ...failure, message: METER_FAILS }));

export const REPORT_OPERATIONS = {
  /** Finds customers by any part of a name or a subject, those under the default too. */
  findCustomers: operation({
    route: 'GET /v1/billing/customers',
    summary: 'Finds customers by any part of a name or a subject.',
    access: 'billing',
    query: CUSTOMER_SEARCH.extend(PAGE_OPTIONS),
    answer: FOUND_CUSTOMERS,
    async run(context, search: CustomerSearch = {}): Promise<FoundCustomers> {
      checkObject(CUSTOMER_SEARCH, search);
      const found = await searchOwn(context, search, findCustomers);
      if (context.actor.admin) return found;
      return { ...found, customers: found.customers.map((customer) => ({ ...customer, billedTo: null })) };
    },
  }),

  /** The open periods of the customers that match. A meter that fails is named, and the other drafts are given. */
  findDrafts: operation({
    route: 'GET /v1/billing/drafts',
    summary: 'Drafts the open periods of the customers that match a search.',
    access: 'billing',
    query: CUSTOMER_SEARCH.extend(PAGE_OPTIONS),
    answer: FOUND_DRAFTS,
    run(context, search: CustomerSearch = {}): Promise<FoundDrafts> {
      checkObject(CUSTOMER_SEARCH, search);
      return searchOwn(context, search, async (reading, own) => {
        const { drafts, matches, failures } = await findDrafts(reading, own);
        return {
          drafts: drafts.map((draft) => showStatement(reading.state, context.actor, draft)),
          matches,
          failures: showFailures(context, failures),
        };
      });
    },
  }),

  /** Searches and sorts all closed statements. Each comes without its lines, and with what has become of its delivery. */
  findStatements: operation({
    route: 'GET /v1/billing/statements',
    summary: 'Searches and sorts all closed statements.',
    access: 'billing',
    query: STATEMENT_SEARCH.extend({ ...PAGE_OPTIONS, number: WHOLE_OPTION }),
    answer: FOUND_STATEMENTS,
    async run(context, search: StatementSearch = {}): Promise<FoundStatements> {
      checkObject(STATEMENT_SEARCH, search);
      const found = await searchOwn(context, search, findStatements);
      if (context.actor.admin) return found;
      return { ...found, statements: found.statements.map((statement) => ({ ...statement, pending: [] })) };
    },
  }),

  /** What a customer has used of each priced meter, by the days of its own zone, in one of its own periods. */
  customerUsage: operation({
    route: 'GET /v1/customers/{subject}/usage',
    summary: "Gives a customer's usage by day, in one of its own periods.",
    access: 'billing',
    query: PERIOD_CHOICE,
    answer: CUSTOMER_USAGE,
    run(context, subject: string, choice: PeriodChoice = {}): Promise<CustomerUsage> {
      requireOwnSubject(context.actor, subject);
      requireSubject(subject);
      const { at } = checkObject(PERIOD_CHOICE, choice);
      return readOwn(context, async (reader, state) => {
        const nowMs = now(context.store);
        const timeMs = at === undefined ? nowMs : localTimeMs(at, timeZoneOf(state, subject));
        const usage = await measureCustomer({ reader, state, nowMs }, subject, timeMs);
        return { ...usage, failures: showFailures(context, usage.failures) };
      });
    },
  }),

  /** The namespace and the SQL condition that choose a customer's events of one meter. Give them to `voidEvents`, or to a query. */
  customerEvents: operation({
    route: 'POST /v1/customers/{subject}/events-sql',
    summary: "Gives the SQL condition for a customer's events of one meter.",
    body: EVENT_CHOICE,
    answer: CUSTOMER_EVENTS,
    run({ store }, subject: string, choice: EventChoice) {
      requireSubject(subject);
      checkObject(EVENT_CHOICE, choice);
      return chooseEvents(store.metastore.applied, subject, choice, now(store));
    },
  }),

  /** Failed runs, held statements, refused deliveries, unbilled usage and the like, each with its next step. */
  attention: operation({
    route: 'GET /v1/billing/attention',
    summary: 'Lists all that keeps usage from being billed, or a statement from being delivered.',
    answer: ATTENTION,
    run: (context) =>
      readAtOneMoment(context, (reader, state) =>
        listAttention({ reader, state, nowMs: now(context.store) }, context.stripe !== undefined),
      ),
  }),

  /** What the closed statements add up to in each currency: by month, by plan and by charge. */
  revenue: operation({
    route: 'GET /v1/billing/revenue',
    summary: 'Sums the closed statements by month, plan and charge, in each currency.',
    query: REVENUE_FILTER,
    answer: REVENUE,
    listedAs: 'currencies',
    run(context, filter: RevenueFilter = {}) {
      checkObject(REVENUE_FILTER, filter);
      return readAtOneMoment(context, (reader) => reportRevenue(reader, filter));
    },
  }),
};
