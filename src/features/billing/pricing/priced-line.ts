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
import { timeText } from '../../../base/model/time.js';
import { type Decimal, ZERO } from '../decimal.js';
import { DECIMAL_OUTPUT } from '../decimal-schemas.js';
import { describeDates, type Period } from '../plans/periods.js';
import type { Charge, GroupValues } from '../plans/plan-types.js';
import { extentOf, type ItemMeasure, type Tariff, type TariffSpan } from './tariff.js';

const TIER = result({
  /** The tier's last unit, counted from the first that is not free. */
  upTo: DECIMAL_OUTPUT.optional(),
  /** How many of the line's units are in it. */
  quantity: DECIMAL_OUTPUT,
  unitPrice: DECIMAL_OUTPUT.optional(),
  percent: DECIMAL_OUTPUT.optional(),
  flatFee: DECIMAL_OUTPUT.optional(),
}).strict();
export interface LineTier extends Result<typeof TIER> {}

export const PRICED_KINDS = ['charge', 'minimum', 'maximum', 'discount'] as const;

export const PRICED_LINE = result({
  kind: z.enum(PRICED_KINDS),
  /** Absent from the lines that are about the whole plan. */
  charge: text.optional(),
  description: text,
  meter: text.optional(),
  group: named<GroupValues>(record(z.union([text, z.array(text)])))
    .optional()
    .describe('The group values that chose its price.'),
  /** The span of time that it is for, without its end. */
  from: time.optional(),
  to: time.optional(),
  plan: text.optional(),
  planVersion: z.int().positive().optional(),
  quantity: DECIMAL_OUTPUT.optional(),
  /** How much of the quantity was free. */
  freeUnits: DECIMAL_OUTPUT.optional().describe('How much of the quantity was free.'),
  /** How much of it is cancelled by a negative quantity in another span of the period. */
  cancelledUnits: DECIMAL_OUTPUT.optional(),
  model: text.optional(),
  /** For `per` units, for a package, or for a whole period. */
  unitPrice: DECIMAL_OUTPUT.optional().describe('For `per` units, for a package, or for a whole period.'),
  per: DECIMAL_OUTPUT.optional(),
  percent: DECIMAL_OUTPUT.optional(),
  packages: DECIMAL_OUTPUT.optional(),
  /** The tiers that its units fell in. */
  tiers: list<LineTier>(TIER).optional(),
  /** The share that is billed, such as `10/31`: of days for a fee or a spend limit, and of minutes for usage. */
  proration: text.optional().describe('The share that is billed, such as 10/31.'),
  /** Up to 20 of the groups whose usage matches no price. */
  unpriced: list(record(text)).optional().describe('Groups whose usage matches no price.'),
  /** With exactly the currency's decimals. */
  amount: DECIMAL_OUTPUT,
});

export interface PricedLine extends Result<typeof PRICED_LINE> {
  /** What its quantity is of. */
  readonly measure?: ItemMeasure;
  readonly inAdvance?: true;
}

/** Lines that are being collected, and their sum. */
export interface Subtotal {
  readonly span: TariffSpan;
  readonly lines: PricedLine[];
  sum: Decimal;
}

/** One charge in one span. */
export interface ChargeSubtotal extends Subtotal {
  readonly charge: Charge;
}

/** For each span, one for each of its charges. */
export const emptySubtotals = (spans: readonly TariffSpan[]): ChargeSubtotal[][] =>
  spans.map((span) => span.terms.charges.map((charge) => ({ span, charge, lines: [], sum: ZERO })));

/** A line's fields that say which time it is for. Its description has the dates if that is only part of the period. */
export function placeInTime(
  tariff: Tariff,
  spans: readonly TariffSpan[],
  description: string,
  dates: Period = extentOf(spans),
): Pick<PricedLine, 'description' | 'from' | 'to' | 'plan' | 'planVersion'> {
  const extent = extentOf(spans);
  const { plan, planVersion } = spans.at(-1) as TariffSpan;
  const isWhole = spans.length === tariff.spans.length;
  return {
    description: isWhole ? description : `${description}, ${describeDates(dates, tariff.timeZone)}`,
    from: timeText(extent.startMs),
    to: timeText(extent.endMs),
    plan,
    planVersion,
  };
}
