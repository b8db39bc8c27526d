import { z } from 'zod';
import { list, named, type Result, result, text, time } from '../../../base/contract/result-schemas.js';
import { timeText } from '../../../base/model/time.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';
import type { Period } from '../plans/periods.js';
import { PRICED_KINDS, PRICED_LINE } from '../pricing/priced-line.js';
import type { TermsSpan } from '../records.js';
import { INVOICING, type Invoicing } from '../stripe/invoicing.js';
import { INVOICE, type Invoice } from '../stripe/results.js';

const NUMBER = z.int().positive();

const PERIOD = {
  periodStart: time,
  /** Not included. */
  periodEnd: time.describe('Not included.'),
};

const ADJUSTED = result({
  statement: NUMBER,
  ...PERIOD,
  /** The kind of line that an adjustment corrects. */
  kind: z.enum(PRICED_KINDS).optional(),
  /** What had been billed for that period before this adjustment. */
  billedQuantity: DECIMAL_OUTPUT.optional(),
  billedAmount: DECIMAL_OUTPUT.optional(),
}).strict();
/** The earlier statement that a line corrects. */
export interface Adjusted extends Result<typeof ADJUSTED> {}

export const STATEMENT_LINE = result({
  ...PRICED_LINE.shape,
  kind: z.enum([...PRICED_KINDS, 'adjustment', 'advance', 'oneOff', 'grantFee', 'credit']),
  /** A query that gives the quantity. */
  sql: text.optional().describe('A query that gives the quantity.'),
  /** A query that lists the events behind it, while they are kept. */
  eventsSql: text.optional().describe('A query that lists the events behind the quantity.'),
  grant: text.optional(),
  oneOff: text.optional(),
  /** The statement whose fees in advance this line takes off again. */
  billedOn: NUMBER.optional().describe('The statement whose fees in advance this line takes off again.'),
  adjusts: named<Adjusted>(ADJUSTED).optional().describe('The earlier statement that it corrects.'),
}).strict();
export interface StatementLine extends Result<typeof STATEMENT_LINE> {}

const STATED_TERMS = result({
  from: time,
  to: time,
  plan: text,
  planVersion: NUMBER,
  discountPercent: DECIMAL_OUTPUT.optional(),
  /** It was closed with the usage free that had no price up to this version of the plan. */
  pricesThrough: NUMBER.optional(),
}).strict();
/** The terms of a span of time. */
export interface StatedTerms extends Result<typeof STATED_TERMS> {}

const REPRICED = result({ statement: NUMBER, ...PERIOD, terms: list<StatedTerms>(STATED_TERMS) }).strict();
/** The new terms of an earlier statement's period. */
export interface Repriced extends Result<typeof REPRICED> {}

export const STATEMENT = result({
  /** Null until it closes. */
  number: NUMBER.nullable().describe('Null until it closes.'),
  /** It is `held` if its period has ended, and some of its usage has no price. */
  status: z.enum(['draft', 'held', 'closed']),
  customer: text,
  customerName: text.nullable(),
  /** The customer's id at the billing provider. */
  externalId: text.nullable().describe("The customer's id at the billing provider."),
  /** How the customer was to be invoiced, if it said. It holds once the customer is deleted. */
  invoicing: named<Invoicing>(INVOICING).optional(),
  /** At the period's end. */
  plan: text,
  planVersion: NUMBER,
  currency: text,
  ...PERIOD,
  timeZone: text,
  /** The whole month that fees are prorated against. */
  cycleStart: time.optional(),
  cycleEnd: time.optional(),
  /** Only a statement that bills its period has them, and none that closed under format 1. */
  terms: list<StatedTerms>(STATED_TERMS).optional(),
  /** Those of the same month that earlier statements billed, before a change of currency or the customer's return. */
  earlierTerms: list<StatedTerms>(STATED_TERMS).optional(),
  repriced: list<Repriced>(REPRICED).optional(),
  closedAt: time.nullable(),
  lines: list<StatementLine>(STATEMENT_LINE),
  total: DECIMAL_OUTPUT.describe(
    'The sum of the lines: what is left to pay. Below zero, it is a credit note.',
  ),
  /** What has become of it at Stripe so far. It is looked up on each read, and is no part of what is stored. */
  invoice: named<Invoice>(INVOICE).optional().describe('What has become of it at Stripe so far.'),
}).strict();
/** What one customer owes for one period. Times are RFC 3339 in UTC, and amounts have the currency's decimals. */
export interface Statement extends Result<typeof STATEMENT> {}

export const isPricedKind = (kind: StatementLine['kind']): kind is (typeof PRICED_KINDS)[number] =>
  (PRICED_KINDS as readonly string[]).includes(kind);

/** False if it has only corrections, or fees that are due at once. */
export const hasOwnPeriod = ({ terms, lines }: Statement): boolean =>
  terms !== undefined || lines.length === 0 || lines.some(({ kind }) => isPricedKind(kind));

export const parsePeriod = ({ periodStart, periodEnd }: Pick<Statement, keyof typeof PERIOD>): Period => ({
  startMs: Date.parse(periodStart),
  endMs: Date.parse(periodEnd),
});

export const showPeriod = ({ startMs, endMs }: Period): Pick<Statement, keyof typeof PERIOD> => ({
  periodStart: timeText(startMs),
  periodEnd: timeText(endMs),
});

export const parseTerms = (terms: readonly StatedTerms[]): TermsSpan[] =>
  terms.map(({ from, to, ...rest }) => ({ startMs: Date.parse(from), endMs: Date.parse(to), ...rest }));

export const showTerms = (spans: readonly TermsSpan[]): StatedTerms[] =>
  spans.map(({ startMs, endMs, plan, planVersion, discountPercent, pricesThrough }) => ({
    from: timeText(startMs),
    to: timeText(endMs),
    plan,
    planVersion,
    ...(discountPercent !== undefined && { discountPercent }),
    ...(pricesThrough !== undefined && { pricesThrough }),
  }));
