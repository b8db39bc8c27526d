import { z } from 'zod';
import {
  date,
  list,
  nested,
  type Result,
  result,
  text,
  time,
  whole,
} from '../../../base/contract/result-schemas.js';
import { PENDING_DELIVERY, type PendingDelivery } from '../../webhooks/index.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';
import { AGGREGATIONS } from '../records.js';
import { STATEMENT, type Statement } from '../statements/statement.js';

const METER_FAILURE = result({
  meter: text,
  message: text,
  /** Those of the page whose usage it cannot measure. */
  customers: list(nested({ subject: text, name: text.nullable() })),
});
/** A meter that throws, and so leaves something out of an answer. */
export interface MeterFailure extends Result<typeof METER_FAILURE> {}

const CUSTOMER_SUMMARY = result({
  subject: text,
  name: text.nullable(),
  /** False for a subject that is known only by its usage or its statements. */
  isListed: z.boolean(),
  /** The other customer that pays for this subject now. Only an admin is told. */
  billedTo: text.nullable(),
  /** Null if it is not billed now. */
  running: nested({ plan: text, periodStart: time, periodEnd: time, timeZone: text }).nullable(),
});
export interface CustomerSummary extends Result<typeof CUSTOMER_SUMMARY> {}

export const FOUND_CUSTOMERS = result({
  /** In order of subject. */
  customers: list<CustomerSummary>(CUSTOMER_SUMMARY),
  /** How many match, on all pages. */
  matches: whole,
  /** A subject that is not listed, and has only new usage of these meters, is missing. */
  failures: list<MeterFailure>(METER_FAILURE),
});
export interface FoundCustomers extends Result<typeof FOUND_CUSTOMERS> {}

export const FOUND_DRAFTS = result({
  /** Every period of the page's customers that has begun and is not closed, in order of subject and time. */
  drafts: list<Statement>(STATEMENT),
  /** How many customers match, on all pages. */
  matches: whole,
  /** The customers that they name have no draft in `drafts`. */
  failures: list<MeterFailure>(METER_FAILURE),
});
export interface FoundDrafts extends Result<typeof FOUND_DRAFTS> {}

const STATEMENT_SUMMARY = result({
  number: whole,
  customer: text,
  /** The name that the customer has now. */
  name: text.nullable(),
  plan: text,
  currency: text,
  total: DECIMAL_OUTPUT,
  periodStart: time,
  periodEnd: time,
  timeZone: text,
  invoice: STATEMENT.shape.invoice,
  /** The webhooks, and Stripe, that have yet to take it. Only an admin is told. */
  pending: list<PendingDelivery>(PENDING_DELIVERY),
});
export interface StatementSummary extends Result<typeof STATEMENT_SUMMARY> {}

export const FOUND_STATEMENTS = result({
  statements: list<StatementSummary>(STATEMENT_SUMMARY),
  /** How many match, on all pages. */
  matches: whole,
  /** What the search finds in each currency, whichever one was asked for. */
  currencies: list(nested({ currency: text, statements: whole, total: DECIMAL_OUTPUT })),
  /** Over 1,000 customers match the search, and only the statements of the first 1,000 are here. */
  isCut: z.boolean(),
});
export interface FoundStatements extends Result<typeof FOUND_STATEMENTS> {}

export const CUSTOMER_USAGE = result({
  /** Null if the customer is not billed at that time. */
  period: nested({ periodStart: time, periodEnd: time, timeZone: text }).nullable(),
  /** The period's dates, in that zone. */
  dates: list(date),
  /** Those that its plans price in the period. */
  meters: list(
    nested({
      meter: text,
      aggregation: z.enum(AGGREGATIONS),
      /** Of the whole period, late events too. */
      quantity: DECIMAL_OUTPUT,
      /** One for each date. A day without events has "0" for a sum or a count, and otherwise null, as has one that is still to come. */
      days: list(DECIMAL_OUTPUT.nullable()),
    }),
  ),
  failures: list<MeterFailure>(METER_FAILURE),
});
/** A customer's usage in one of its own periods. */
export interface CustomerUsage extends Result<typeof CUSTOMER_USAGE> {}

export const CUSTOMER_EVENTS = result({
  namespace: text,
  /** An SQL condition on that namespace's rows, for a query or a void. */
  where: text,
});
export interface CustomerEvents extends Result<typeof CUSTOMER_EVENTS> {}

/** The most urgent first. */
export const ATTENTION_KINDS = [
  'paused',
  'failed',
  'late',
  'held',
  'waiting',
  'skipped',
  'lost',
  'undelivered',
  'unbilled',
] as const;
const ATTENTION_KIND = z.enum(ATTENTION_KINDS);

const ATTENTION_ITEM = result({
  kind: ATTENTION_KIND,
  /** What is wrong, what that holds up, and the next step. */
  summary: text,
  holdsUp: text,
  advice: text,
  /** What it is about, if anything. */
  customer: text.nullable(),
  name: text.nullable(),
  meter: text.nullable(),
  statement: whole.nullable(),
});
export interface AttentionItem extends Result<typeof ATTENTION_ITEM> {}

export const ATTENTION = result({
  /** In the order of the kinds, with up to 100 of each. */
  items: list<AttentionItem>(ATTENTION_ITEM),
  /** The kinds of which there are more. */
  cutKinds: list(ATTENTION_KIND),
});
/** All that keeps usage from being billed, or a statement from being delivered. */
export interface Attention extends Result<typeof ATTENTION> {}

const AMOUNTS = {
  /** Charges, spend limits, discounts and one-off lines, with their corrections. */
  revenue: DECIMAL_OUTPUT,
  /** Fees in advance, less those that were taken off again, and the fees of grants. */
  prepaid: DECIMAL_OUTPUT,
  /** What grants have paid, below zero. */
  credit: DECIMAL_OUTPUT,
  /** The sum of those three. */
  billed: DECIMAL_OUTPUT,
};

export const REVENUE = result({
  currency: text,
  ...AMOUNTS,
  /** Oldest first. A month without a statement is left out. */
  months: list(nested({ month: text, ...AMOUNTS })),
  /** These two have the largest first. */
  plans: list(nested({ plan: text, revenue: DECIMAL_OUTPUT })),
  charges: list(
    nested({
      plan: text,
      /** The kind of line, such as `charge` or `discount`. */
      kind: text,
      /** Null for a line that is about the whole plan. */
      charge: text.nullable(),
      revenue: DECIMAL_OUTPUT,
    }),
  ),
});
/** What the closed statements in one currency add up to. */
export interface Revenue extends Result<typeof REVENUE> {}
