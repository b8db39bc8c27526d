/** Says how a line's amount comes about, in the same words for every format. */

import { Decimal, decimalText } from '../decimal.js';
import type { LineTier } from '../pricing/priced-line.js';
import type { Statement, StatementLine } from './statement.js';

/** Groups the digits as text: a double would lose some. */
export function groupDigits(decimal: string): string {
  const [whole = '', ...fraction] = decimal.split('.');
  return [whole.replace(/\B(?=(\d{3})+$)/g, ','), ...fraction].join('.');
}

export function titleOf({ number, status, total }: Statement): string {
  if (number === null) return status === 'held' ? 'Held statement' : 'Draft statement';
  return `${total.startsWith('-') ? 'Credit note' : 'Statement'} ${number}`;
}

type Rate = Pick<StatementLine, 'unitPrice' | 'percent'>;

function describeProduct(quantity: string, { unitPrice = '0', percent }: Rate, per = '1'): string {
  if (percent !== undefined) return `${percent}% of ${groupDigits(quantity)}`;
  return `${groupDigits(quantity)} × ${groupDigits(unitPrice)}${per === '1' ? '' : ` per ${groupDigits(per)}`}`;
}

function describeTier(tier: LineTier, per: string | undefined): string {
  const fee = tier.flatFee === undefined ? '' : ` + ${groupDigits(tier.flatFee)}`;
  const name = tier.upTo === undefined ? 'last tier' : `tier up to ${groupDigits(tier.upTo)}`;
  return `${describeProduct(tier.quantity, tier, per)}${fee} (${name})`;
}

function describeUsage(line: StatementLine, quantity: string): string[] {
  const { freeUnits = '0', cancelledUnits = '0', per, packages, tiers } = line;
  if (quantity.startsWith('-')) return ['A quantity below zero costs nothing, and earns no credit'];
  const steps = [];
  if (cancelledUnits !== '0') steps.push(`${groupDigits(cancelledUnits)} cancelled by negative usage`);
  if (freeUnits !== '0') steps.push(`${groupDigits(freeUnits)} free`);
  if (tiers !== undefined) return [...steps, ...tiers.map((tier) => describeTier(tier, per))];
  if (packages !== undefined)
    return [...steps, `${describeProduct(packages, line)} per package of ${groupDigits(per ?? '1')}`];
  const billable = new Decimal(quantity).minus(cancelledUnits).minus(freeUnits);
  return [...steps, describeProduct(decimalText(billable), line, per)];
}

function describePrice(line: StatementLine): string[] {
  const { model, quantity, unitPrice, percent } = line;
  if (model === undefined) return percent === undefined ? [] : [`${percent}% off the charges for this time`];
  if (quantity !== undefined) return describeUsage(line, quantity);
  return [`${groupDigits(unitPrice ?? '0')} for a whole period`];
}

function describeNewQuantity(quantity: string, billed: string): string {
  const change = new Decimal(quantity).minus(billed);
  const size = groupDigits(decimalText(change.abs()));
  const comparison = change.eq(0) ? 'The same as' : `${size} ${change.gt(0) ? 'more' : 'less'} than`;
  return `${comparison} the ${groupDigits(billed)} counted before`;
}

/** One step a row, such as "1,000 free" and "50,000 × 0.002 (tier up to 50,000)". A line of format 1 has none. */
export function listWorkings(line: StatementLine): string[] {
  const { quantity, proration, adjusts } = line;
  const steps = describePrice(line);
  if (proration !== undefined) steps.push(`Prorated to ${proration} of the period`);
  if (adjusts?.billedQuantity !== undefined && quantity !== undefined)
    steps.unshift(describeNewQuantity(quantity, adjusts.billedQuantity));
  if (adjusts?.billedAmount !== undefined)
    steps.push(`Less ${groupDigits(adjusts.billedAmount)} that was billed before`);
  return steps;
}
