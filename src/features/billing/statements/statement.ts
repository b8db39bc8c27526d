import { z } from 'zod';
import {
  list,
  named,
  type Result,
  record,
  result,
  text,
  time,
} from '../../../base/contract/result-schemas.js';
import { DECIMAL_OUTPUT } from '../decimal.js';

const PERIOD = {
  periodStart: time,
  /** Not included. */
  periodEnd: time.describe('Not included.'),
};

const ADJUSTED = result({
  statement: z.int().positive(),
  ...PERIOD,
  /** What had been billed for that period before this adjustment. */
  billedQuantity: DECIMAL_OUTPUT.optional(),
}).strict();
/** The earlier statement that an adjustment corrects. */
export interface Adjusted extends Result<typeof ADJUSTED> {}

const LINE = result({
  kind: z.enum(['charge', 'minimum', 'maximum', 'adjustment']),
  /** Absent from the lines for the whole plan's spend limits. */
  charge: text.optional(),
  description: text,
  meter: text.optional(),
  group: record(text).optional().describe('The group values that chose its price.'),
  quantity: DECIMAL_OUTPUT.optional(),
  /** With exactly the currency's decimals. */
  amount: DECIMAL_OUTPUT,
  /** A query that gives the quantity. */
  sql: text.optional().describe('A query that gives the quantity.'),
  adjusts: named<Adjusted>(ADJUSTED)
    .optional()
    .describe('The earlier statement that an adjustment corrects.'),
}).strict();
export interface StatementLine extends Result<typeof LINE> {}

export const STATEMENT = result({
  /** Null for a draft. */
  number: z.int().positive().nullable().describe('Null for a draft.'),
  status: z.enum(['draft', 'closed']),
  customer: text,
  customerName: text.nullable(),
  /** The customer's id at the billing provider. */
  externalId: text.nullable().describe("The customer's id at the billing provider."),
  plan: text,
  planVersion: z.int().positive(),
  currency: text,
  ...PERIOD,
  timeZone: text,
  closedAt: time.nullable(),
  lines: list<StatementLine>(LINE),
  total: DECIMAL_OUTPUT.describe('The sum of the lines.'),
}).strict();
/** What one customer owes for one period. Times are RFC 3339 in UTC, and amounts have the currency's decimals. */
export interface Statement extends Result<typeof STATEMENT> {}
