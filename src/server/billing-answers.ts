/** What the routes of billing and alerts answer, as in answers.ts. */

import { z } from 'zod';
import type { ApplyResult } from '../api/apply-steps.js';
import type { AlertEvent, FiringInfo } from '../features/alerts/alert-history.js';
import { ALERT_DEFINITION } from '../features/alerts/alert-rules.js';
import type { BillingStatus } from '../features/billing/billing-status.js';
import { DECIMAL_OUTPUT } from '../features/billing/decimal.js';
import type { MeterInfo } from '../features/billing/meters/meters.js';
import type { UsageResult } from '../features/billing/meters/usage.js';
import { PLAN_TERMS } from '../features/billing/plans/plan-terms.js';
import type { CustomerInfo } from '../features/billing/plans/subscriptions.js';
import type { RunInfo } from '../features/billing/run-schedule.js';
import type { DeliveryInfo } from '../features/webhooks/deliveries.js';
import type { WebhookInfo } from '../features/webhooks/webhooks.js';
import { FEEDS } from '../storage/state/alerts.js';
import { AGGREGATIONS } from '../storage/state/billing.js';
import { text, time, whole, wholes } from './answer-parts.js';
import { SWEEP_RESULT } from './answers.js';

const texts = z.record(text, text);

export const METER_INFO = z.object({
  ...{
    name: text,
    namespace: text,
    aggregation: z.enum(AGGREGATIONS),
    filter: text.nullable(),
    value: text.nullable(),
    subject: text,
    groupBy: texts,
  },
  ...{
    useSampleInterval: z.boolean(),
    backfill: z.boolean(),
    description: text,
    metadata: texts,
    createdAt: time,
    updatedAt: time,
  },
  ...wholes('serial', 'skippedRows'),
}) satisfies z.ZodType<MeterInfo>;

export const USAGE_RESULT = z.object({
  meter: text,
  from: time.nullable(),
  to: time.nullable(),
  data: z.array(
    z.object({
      windowStart: time.nullable(),
      windowEnd: time.nullable(),
      subject: text.nullable(),
      groups: texts,
      quantity: DECIMAL_OUTPUT,
      events: z.number(),
    }),
  ),
}) satisfies z.ZodType<UsageResult>;

export const PLAN_INFO = z.object({
  name: text,
  versions: z.array(PLAN_TERMS.extend({ version: whole, effectiveFrom: time })),
});

const SUBSCRIPTION_INFO = z.object({
  plan: text,
  planVersion: whole.nullable(),
  timeZone: text,
  anchor: text.nullable(),
  start: time.nullable(),
  end: time.nullable(),
});

export const CUSTOMER_INFO = SUBSCRIPTION_INFO.extend({
  subject: text,
  name: text.nullable(),
  externalId: text.nullable(),
}) satisfies z.ZodType<CustomerInfo>;

export const RUN_INFO = z.object({
  trigger: z.enum(['schedule', 'retry', 'command']),
  startedAt: time,
  deadlineAt: time,
  ...wholes('durationMs', 'meters', 'rollupRows', 'statements'),
  failures: z.array(z.object({ meter: text.nullable(), message: text })),
  skipped: z.array(z.object({ meter: text, subject: text, rows: whole })),
}) satisfies z.ZodType<RunInfo>;

export const BILLING_STATUS = z.object({
  grace: text,
  deadline: text,
  periodGrace: text,
  default: SUBSCRIPTION_INFO.nullable(),
  pausedBecause: text.nullable(),
  needsStatementsAfter: whole.nullable(),
  waitingPeriods: whole,
  lostUsage: z.array(z.object({ meter: text, days: z.array(text) })),
  nextRunAt: time,
  daysToDeadline: whole.nullable(),
  statements: whole,
  runs: z.array(RUN_INFO),
}) satisfies z.ZodType<BillingStatus>;

export const APPLY_RESULT = z.object({
  dryRun: z.boolean(),
  changes: z.array(
    z.object({
      kind: z.enum(['namespace', 'meter', 'plan', 'customer', 'billing', 'alert']),
      name: text,
      action: z.enum(['create', 'change']),
      fields: z.array(z.object({ field: text, before: z.unknown(), after: z.unknown() })),
      note: text.nullable(),
    }),
  ),
  unchanged: whole,
  sweep: SWEEP_RESULT.nullable(),
}) satisfies z.ZodType<ApplyResult>;

export const ALERT_INFO = ALERT_DEFINITION.extend({ name: text });
const FOUND = { alert: text, key: text, summary: text };
export const FIRING_INFO = z.object({ ...FOUND, firedAt: time }) satisfies z.ZodType<FiringInfo>;
export const ALERT_EVENT = z.object({
  ...FOUND,
  number: whole,
  time,
  state: z.enum(['firing', 'resolved']),
  details: z.record(text, z.unknown()),
}) satisfies z.ZodType<AlertEvent>;

export const WEBHOOK_INFO = z.object({
  name: text,
  url: text,
  feeds: z.array(z.enum(FEEDS)),
}) satisfies z.ZodType<WebhookInfo>;

export const DELIVERY_INFO = z.object({
  ...{ feed: z.enum(FEEDS), target: text, waiting: whole },
  refused: z.array(z.object({ ...wholes('number', 'attempts'), error: text, nextAt: time })),
}) satisfies z.ZodType<DeliveryInfo>;
