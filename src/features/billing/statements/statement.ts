import { z } from 'zod';
import { DECIMAL_OUTPUT } from '../decimal.js';
import type { PricedLine } from '../plans/pricing.js';

/** What one customer owes for one period. Times are RFC 3339 in UTC, and amounts have the currency's decimals. */
export interface Statement {
  /** Null for a draft. */
  readonly number: number | null;
  readonly status: 'draft' | 'closed';
  readonly customer: string;
  readonly customerName: string | null;
  /** The customer's id at the billing provider. */
  readonly externalId: string | null;
  readonly plan: string;
  readonly planVersion: number;
  readonly currency: string;
  readonly periodStart: string;
  /** Not included. */
  readonly periodEnd: string;
  readonly timeZone: string;
  readonly closedAt: string | null;
  readonly lines: readonly StatementLine[];
  readonly total: string;
}

export interface StatementLine extends Omit<PricedLine, 'key' | 'kind'> {
  readonly kind: PricedLine['kind'] | 'adjustment';
  /** A query that gives the quantity. */
  readonly sql?: string;
  readonly adjusts?: Adjusted;
}

/** The earlier statement that an adjustment corrects. */
export interface Adjusted {
  readonly statement: number;
  readonly periodStart: string;
  readonly periodEnd: string;
  /** What had been billed for that period before this adjustment. */
  readonly billedQuantity?: string;
}

const TIME = z.iso.datetime();
const PERIOD = { periodStart: TIME, periodEnd: TIME.describe('Not included.') };

const LINE = z.strictObject({
  kind: z.enum(['charge', 'minimum', 'maximum', 'adjustment']),
  charge: z.string().optional(),
  description: z.string(),
  meter: z.string().optional(),
  group: z.record(z.string(), z.string()).optional().describe('The group values that chose its price.'),
  quantity: DECIMAL_OUTPUT.optional(),
  amount: DECIMAL_OUTPUT,
  sql: z.string().optional().describe('A query that gives the quantity.'),
  adjusts: z
    .strictObject({ statement: z.int().positive(), ...PERIOD, billedQuantity: DECIMAL_OUTPUT.optional() })
    .optional()
    .describe('The earlier statement that an adjustment corrects.'),
});

export const STATEMENT = z.strictObject({
  number: z.int().positive().nullable().describe('Null for a draft.'),
  status: z.enum(['draft', 'closed']),
  customer: z.string(),
  customerName: z.string().nullable(),
  externalId: z.string().nullable().describe("The customer's id at the billing provider."),
  plan: z.string(),
  planVersion: z.int().positive(),
  currency: z.string(),
  ...PERIOD,
  timeZone: z.string(),
  closedAt: TIME.nullable(),
  lines: z.array(LINE),
  total: DECIMAL_OUTPUT.describe('The sum of the lines.'),
}) satisfies z.ZodType<Statement>;
