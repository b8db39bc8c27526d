import { z } from 'zod';
import {
  date,
  list,
  named,
  nested,
  type Result,
  result,
  text,
  time,
  whole,
} from '../../base/contract/result-schemas.js';
import { PLAN_TERMS } from './plans/plan-terms.js';
import type { PlanTerms } from './plans/plan-types.js';
import { INVOICING } from './stripe/invoicing.js';

const VERSION = z.object({ version: whole, effectiveFrom: time });

/** OpenAPI describes terms as they may be given. Those that are stored are one of those forms, and have a narrower type. */
const PLAN_VERSION: z.ZodType = PLAN_TERMS.extend(VERSION.shape);

export const PLAN_INFO = result({
  name: text,
  /** Oldest first. The first also prices all earlier periods. */
  versions: list(PLAN_VERSION as z.ZodType<PlanTerms & Readonly<z.output<typeof VERSION>>>),
});
export interface PlanInfo extends Result<typeof PLAN_INFO> {}

const SUBSCRIPTION_INFO = result({
  plan: text,
  planVersion: whole.nullable(),
  timeZone: text,
  anchor: text.nullable(),
  start: time.nullable(),
  end: time.nullable(),
});
export interface SubscriptionInfo extends Result<typeof SUBSCRIPTION_INFO> {}

const PRICING_TERMS = {
  from: time,
  plan: text,
  planVersion: whole.nullable(),
  discountPercent: text.nullable(),
};

/** Its dated fields are those of now. */
export const CUSTOMER_INFO = result({
  ...SUBSCRIPTION_INFO.shape,
  subject: text,
  name: text.nullable(),
  externalId: text.nullable(),
  subjects: list(text),
  discountPercent: text.nullable(),
  spendLimit: text.nullable(),
  prepaid: z.boolean(),
  collection: INVOICING.shape.collection.unwrap().nullable(),
  daysUntilDue: whole.nullable(),
  automaticTax: z.boolean().nullable(),
  /** Its plans and discounts so far, oldest first. */
  history: list(nested(PRICING_TERMS)),
  /** The changes that are still to come, each with all the dated fields. */
  planned: list(
    nested({ ...PRICING_TERMS, spendLimit: text.nullable(), prepaid: z.boolean(), subjects: list(text) }),
  ),
});
export interface CustomerInfo extends Result<typeof CUSTOMER_INFO> {}

export const RUN_INFO = result({
  trigger: z.enum(['schedule', 'retry', 'command']),
  startedAt: time,
  deadlineAt: time,
  durationMs: whole,
  meters: whole,
  rollupRows: whole,
  statements: whole,
  /** A failure of the run as a whole has no meter. */
  failures: list(nested({ meter: text.nullable(), message: text })),
  /** Whose rows it could not count: up to 20 subjects for each meter, and 100 in all. */
  skipped: list(nested({ meter: text, subject: text, rows: whole })),
});
export interface RunInfo extends Result<typeof RUN_INFO> {}

const BILLING_DAY = result({
  /** The UTC date that the job was due on. */
  date,
  /** Null on the day that billing was set up, when the job cannot be late. */
  deadlineAt: time.nullable(),
  /** Of the day's first run that succeeded, whether the schedule or an admin started it. Null if none has. */
  startedAt: time.nullable(),
  endedAt: time.nullable(),
  durationMs: whole.nullable(),
  /** By how much that run beat the deadline. Below zero it was late, or it is today's and is overdue by so much. */
  marginMs: whole.nullable(),
});
/** How the daily job did on one day. */
export interface BillingDay extends Result<typeof BILLING_DAY> {}

const LOST_USAGE = result({
  meter: text,
  /** UTC dates. */
  days: list(text),
});
/** Usage that may be on no statement, since a salvage gave up its rollups and some of its rows were gone too. */
export interface LostUsage extends Result<typeof LOST_USAGE> {}

const HELD_STATEMENT = result({
  customer: text,
  periodStart: time,
  periodEnd: time,
  /** The description of its first line without a price. */
  unpriced: text,
});
/** A statement that cannot close, since some of its usage has no price. */
export interface HeldStatement extends Result<typeof HELD_STATEMENT> {}

export const BILLING_STATUS = result({
  grace: text,
  deadline: text,
  periodGrace: text,
  default: named<SubscriptionInfo>(SUBSCRIPTION_INFO).nullable(),
  /** How Stripe invoices the customers that do not say. */
  ...INVOICING.required().shape,
  /** Why it does not run by itself. */
  pausedBecause: text.nullable(),
  /** After a restore or a salvage: it resumes once it is given the statements issued after this number. */
  needsStatementsAfter: whole.nullable(),
  /** How many periods ended before their terms were set, and wait for `closePeriods`, as of the last run. */
  waitingPeriods: whole,
  /** How many customers have a statement that is held, as of the last run. `held` has the first hundred. */
  heldStatements: whole,
  held: list<HeldStatement>(HELD_STATEMENT),
  lostUsage: list<LostUsage>(LOST_USAGE),
  nextRunAt: time,
  /** In how many days the trend of its duration reaches the deadline. `null` if it does not. */
  daysToDeadline: whole.nullable(),
  /** How many statements there are. */
  statements: whole,
  /** How many of them a webhook or Stripe lacks. `deliveries` says why. */
  undeliveredStatements: whole,
  /** The last hundred, newest first. */
  runs: list<RunInfo>(RUN_INFO),
  /** The last hundred days that have a run or are overdue, newest first. */
  days: list<BillingDay>(BILLING_DAY),
});
export interface BillingStatus extends Result<typeof BILLING_STATUS> {}
