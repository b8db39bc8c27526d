/** Subscriptions and customers as users give them. */

import { z } from 'zod';
import { count } from '../../../base/errors/wording.js';
import { INDEX_BYTES_MAX } from '../../../base/model/row.js';
import { NAME } from '../../../db/named-records.js';
import { Decimal } from '../decimal.js';
import { DECIMAL } from '../decimal-schemas.js';
import { ANCHOR, LOCAL_TIME, TIME_ZONE } from '../plans/periods.js';
import { INVOICING, type Invoicing } from '../stripe/invoicing.js';

const SUBJECTS_MAX = 1000;
const EXPECTED_SUBJECT = `expected text of 1 to ${INDEX_BYTES_MAX} bytes`;

/** A date is the subscription's own midnight, and a time moves back to its quarter hour. */
export interface SubscriptionDefinition {
  readonly plan: string;
  /** Keeps it on one version of the plan. */
  readonly planVersion?: number;
  /** By default UTC. */
  readonly timeZone?: string;
  /** A local date, or date and time, whose day and time start each period. Without it, calendar months. */
  readonly anchor?: string;
  /** Only usage between them is billed. */
  readonly start?: string;
  readonly end?: string;
}

/**
 * Without `start`, it is billed from the period that is running when it is first listed. If the default subscription
 * has covered it, the default's terms hold up to `from`.
 */
export interface CustomerDefinition extends SubscriptionDefinition, Invoicing {
  readonly name?: string;
  /** Its id at the billing provider. */
  readonly externalId?: string;
  /** The subjects that it pays for beside its own. */
  readonly subjects?: readonly string[];
  readonly discountPercent?: string | number;
  /** Its balance allows no more once a period's spend reaches this. It changes no bill. */
  readonly spendLimit?: string | number;
  /** Its balance allows no more once its credit is used up. */
  readonly prepaid?: boolean;
  /** When its plan, version, subjects, discount, spend limit and `prepaid` change. By default now. */
  readonly from?: string;
}

/** A field that is left out stays as it is, and `null` clears one. */
export type CustomerChanges = {
  readonly [Field in keyof CustomerDefinition]?:
    | CustomerDefinition[Field]
    | (Field extends 'plan' ? never : null);
};

export const SUBJECT = z
  .string(EXPECTED_SUBJECT)
  .refine(
    (text) => text !== '' && text.isWellFormed() && Buffer.byteLength(text) <= INDEX_BYTES_MAX,
    EXPECTED_SUBJECT,
  );

export const SUBSCRIPTION_DEFINITION = z.strictObject({
  plan: NAME,
  planVersion: z.int().positive().optional(),
  timeZone: TIME_ZONE.optional(),
  anchor: ANCHOR.optional(),
  start: LOCAL_TIME.optional(),
  end: LOCAL_TIME.optional(),
});

const LABEL = z.string('expected text; put a number in quotes').min(1).max(256).optional();
const PERCENT = DECIMAL.refine((given) => new Decimal(given).lte(100), {
  message: 'expected at most 100',
  when: ({ issues }) => issues.length === 0,
});

export const CUSTOMER_DEFINITION = SUBSCRIPTION_DEFINITION.extend({
  name: LABEL,
  externalId: LABEL,
  ...INVOICING.shape,
  subjects: z
    .array(SUBJECT, 'expected a list of subjects')
    .max(SUBJECTS_MAX, `expected at most ${count(SUBJECTS_MAX, 'subject')}`)
    .optional(),
  discountPercent: PERCENT.optional(),
  spendLimit: DECIMAL.optional(),
  prepaid: z.boolean().optional(),
  from: LOCAL_TIME.optional().describe(
    'When the plan, version, subjects, discount, spend limit and prepaid change.',
  ),
});

const { plan: _, ...CLEARABLE } = CUSTOMER_DEFINITION.shape;
type Nullable<Shape extends z.ZodRawShape> = { [Field in keyof Shape]: z.ZodNullable<Shape[Field]> };

export const CUSTOMER_CHANGES = z.strictObject({
  plan: NAME.optional(),
  ...(Object.fromEntries(
    Object.entries(CLEARABLE).map(([field, schema]) => [field, schema.nullable()]),
  ) as Nullable<typeof CLEARABLE>),
});

/** The changes that replace all of a customer. Only its start stays if none is given. */
export function clearingTheRest(definition: CustomerDefinition): CustomerChanges {
  const fields = Object.keys(CUSTOMER_DEFINITION.shape) as (keyof CustomerDefinition)[];
  return Object.fromEntries(fields.map((field) => [field, definition[field] ?? null]));
}
