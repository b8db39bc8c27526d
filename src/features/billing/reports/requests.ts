import { z } from 'zod';
import { type Given, requestSchema } from '../../../base/contract/result-schemas.js';
import { NAME } from '../../../db/named-records.js';
import { FOUND_LIMIT, SEARCH_TEXT } from '../customers/customer-search.js';
import { SUBJECT } from '../customers/definitions.js';
import { LOCAL_TIME } from '../plans/periods.js';

const SEARCH = {
  /** Any part of a customer's name, of its subject or of one of its further subjects, in any case. */
  search: SEARCH_TEXT,
  /** Only this one. A customer's token gets only its own. */
  customer: SUBJECT.optional(),
  /** How many to pass over. */
  offset: z.int().min(0).optional(),
  /** Up to 100, which is the default. */
  limit: FOUND_LIMIT,
};

export const CUSTOMER_SEARCH = requestSchema(SEARCH);
export interface CustomerSearch extends Given<typeof CUSTOMER_SEARCH> {}

export const STATEMENT_SEARCH = requestSchema({
  ...SEARCH,
  /** Only the statement with this number. */
  number: z.int().min(1).optional(),
  currency: z
    .string()
    .regex(/^[A-Z]{3}$/, 'expected a code such as USD')
    .optional(),
  /** By default `number`. Totals are sorted within each currency. */
  sort: z
    .enum(['number', 'customer', 'period', 'total'], 'expected number, customer, period or total')
    .optional(),
  /** By default `descending`. */
  order: z.enum(['ascending', 'descending'], 'expected ascending or descending').optional(),
});
export interface StatementSearch extends Given<typeof STATEMENT_SEARCH> {}

export const PERIOD_CHOICE = requestSchema({
  /** A time in the period, or a date in the customer's zone. By default now. */
  at: LOCAL_TIME.optional(),
});
export interface PeriodChoice extends Given<typeof PERIOD_CHOICE> {}

export const EVENT_CHOICE = requestSchema({
  meter: NAME,
  /** Only needed if the meter is over a pattern, and several of its namespaces may have the customer's events. */
  namespace: z.string('expected text').optional(),
  /** Dates or times in the customer's zone. The range lacks its end, which is at the latest now. */
  from: LOCAL_TIME,
  to: LOCAL_TIME.optional(),
  /** A further SQL condition on one row. */
  where: z.string('expected an SQL condition, as text').optional(),
});
export interface EventChoice extends Given<typeof EVENT_CHOICE> {}

const MONTH = z.string().regex(/^(19[7-9]|2\d\d)\d-(0[1-9]|1[0-2])$/, 'expected a month such as "2026-03"');

export const REVENUE_FILTER = requestSchema({
  /** The first and the last month, as YYYY-MM. Both are included. */
  from: MONTH.optional(),
  through: MONTH.optional(),
});
export interface RevenueFilter extends Given<typeof REVENUE_FILTER> {}
