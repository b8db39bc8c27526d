/**
 * The one pricing function. Drafts, statements, balances and corrections all get their amounts here.
 *
 * The order is charges, each charge's spend limits, the plan's, and the discount. Each line is worked out exactly and
 * rounded once, and later steps use the rounded lines, so the lines always add up to the total.
 */

import { Decimal, fixedText, quotient, sumOf } from '../decimal.js';
import { decimalsOf } from '../plans/currencies.js';
import { priceFlatCharges } from './flat-charges.js';
import {
  type ChargeSubtotal,
  emptySubtotals,
  type PricedLine,
  placeInTime,
  type Subtotal,
} from './priced-line.js';
import { findRuns } from './runs.js';
import { applySpendLimits, type Limited } from './spend-limits.js';
import { earlierPartOf, type ItemMeasure, type Tariff } from './tariff.js';
import { priceUsageCharges } from './usage-charges.js';

const HUNDRED = new Decimal(100);

export interface PricedPeriod {
  readonly lines: PricedLine[];
  /** After the discount, and before any credit. */
  readonly total: string;
}

/** What a discount takes off an amount. It is negative. */
export const discountOn = (amount: Decimal, percent: string, currency: string): Decimal =>
  quotient(amount.times(percent), HUNDRED, decimalsOf(currency)).neg();

function discountLines(tariff: Tariff, subtotals: readonly Subtotal[]): PricedLine[] {
  const runs = findRuns(
    subtotals.map((subtotal) => [subtotal]),
    (a, b) => a.span.discountPercent === b.span.discountPercent,
  );
  return runs.flatMap((run): PricedLine[] => {
    const percent = run[0]?.span.discountPercent;
    if (percent === undefined) return [];
    const amount = discountOn(sumOf(run.map(({ sum }) => sum)), percent, tariff.currency);
    return [
      {
        kind: 'discount',
        ...placeInTime(
          tariff,
          run.map(({ span }) => span),
          `Discount of ${percent}%`,
        ),
        percent,
        amount: fixedText(amount, decimalsOf(tariff.currency)),
      },
    ];
  });
}

/** The subtotals of each span's charges and of the spans themselves, within their spend limits. */
function priceSpans(
  tariff: Tariff,
  quantityOf: (measure: ItemMeasure) => string,
): { ofCharges: Limited[][]; ofPlans: Limited[][] } {
  const inCurrency = tariff.earlier.filter(({ terms }) => terms.currency === tariff.currency);
  const before =
    inCurrency.length > 0
      ? priceSpans({ ...earlierPartOf(tariff), spans: inCurrency }, quantityOf)
      : undefined;
  const bySpan = emptySubtotals(tariff.spans);
  priceFlatCharges(tariff, bySpan);
  priceUsageCharges(tariff, bySpan, quantityOf);
  const ofCharges = bySpan.map((charges) =>
    charges.map((subtotal) => ({ subtotal, limits: subtotal.charge })),
  );
  applySpendLimits(tariff, ofCharges, before?.ofCharges);
  const ofPlans = tariff.spans.map((span, at) => {
    const charges = bySpan[at] as ChargeSubtotal[];
    const subtotal = {
      span,
      lines: charges.flatMap(({ lines }) => lines),
      sum: sumOf(charges.map(({ sum }) => sum)),
    };
    return [{ subtotal, limits: span.terms }];
  });
  applySpendLimits(tariff, ofPlans, before?.ofPlans);
  return { ofCharges, ofPlans };
}

/** Every price gives a line, at zero too. `quantityOf` is called for each of the measures that the tariff needs. */
export function pricePeriod(tariff: Tariff, quantityOf: (measure: ItemMeasure) => string): PricedPeriod {
  const subtotals = priceSpans(tariff, quantityOf)
    .ofPlans.flat()
    .map(({ subtotal }) => subtotal);
  const lines = [...subtotals.flatMap((subtotal) => subtotal.lines), ...discountLines(tariff, subtotals)];
  return { lines, total: sumLines(lines, tariff.currency) };
}

export const sumLines = (lines: readonly { readonly amount: string }[], currency: string): string =>
  fixedText(sumOf(lines.map(({ amount }) => amount)), decimalsOf(currency));
