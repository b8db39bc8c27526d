/**
 * From quantities to the lines of a statement. Each line is worked out exactly and rounded once. Spend limits apply
 * to the rounded lines, a charge's before the plan's, so the lines always add up to the total.
 */

import { Decimal, decimalText, fixedText, quotient, ZERO } from '../decimal.js';
import { decimalsOf } from './currencies.js';
import type { Charge, GroupValues, PlanTerms, SpendLimits, Tier, UsagePrice } from './plan-types.js';

/**
 * A quantity that a plan prices: the usage of a meter whose groups match `when`, and match none of `unless`. For
 * example, prices for `{model: "large"}` and for the rest give two items, and the second has `{model: "large"}` in
 * `unless`.
 */
export interface BillableItem {
  /** Unique in the plan. It follows from the charge's name and `when` alone, so it outlives a change of prices. */
  readonly key: string;
  readonly charge: string;
  readonly meter: string;
  readonly when: GroupValues;
  readonly unless: readonly GroupValues[];
}

export interface PricedLine {
  /** Identifies the line among those of its period. For a metered line, it is the key of its item. */
  readonly key: string;
  readonly kind: 'charge' | 'minimum' | 'maximum';
  /** Absent from the lines for the whole plan's spend limits. */
  readonly charge?: string;
  readonly description: string;
  readonly meter?: string;
  readonly group?: GroupValues;
  readonly quantity?: string;
  /** With exactly the currency's decimals. */
  readonly amount: string;
}

export interface PricedLines {
  readonly lines: PricedLine[];
  readonly total: string;
}

/** A line without its quantity and amount, and how to work them out. */
interface LineTemplate {
  readonly line: Omit<PricedLine, 'quantity' | 'amount'>;
  /** Absent for a flat charge. */
  readonly item?: BillableItem;
  /** Absent for the usage that matches no price. */
  readonly priceQuantity?: (quantity: Decimal) => Decimal;
}

interface ExactTier {
  readonly upTo: Decimal | undefined;
  readonly rate: Decimal;
  readonly fee: Decimal;
}

const ONE = new Decimal(1);
const HUNDRED = new Decimal(100);

/**
 * A price without tiers becomes one tier. Flat fees are multiplied by `per`, so that a line is divided, and
 * rounded, only once.
 */
function toExactTiers(price: UsagePrice, per: Decimal): ExactTier[] {
  const tiers: readonly (Tier & ({ price: string } | { percent: string }))[] =
    'tiers' in price ? price.tiers : [price];
  return tiers.map((tier) => ({
    upTo: tier.upTo === undefined ? undefined : new Decimal(tier.upTo),
    rate: new Decimal('percent' in tier ? tier.percent : tier.price),
    fee: per.times(tier.flatFee ?? 0),
  }));
}

/**
 * The cost before it is divided by `per`. Say the first 10 units cost 2 each, and later ones 1. Then 15 units cost
 * 10 × 2 + 5 × 1 if the price is graduated, and 15 × 1 by volume.
 */
function costInTiers(units: Decimal, tiers: readonly ExactTier[], isByVolume: boolean): Decimal {
  let cost = ZERO;
  let floor = ZERO;
  for (const { upTo, rate, fee } of tiers) {
    if (upTo === undefined || units.lte(upTo)) return cost.plus(units.minus(floor).times(rate)).plus(fee);
    if (isByVolume) continue;
    cost = cost.plus(upTo.minus(floor).times(rate)).plus(fee);
    floor = upTo;
  }
  throw new Error('The last tier has a bound.');
}

function makePricer(price: UsagePrice, decimals: number): (quantity: Decimal) => Decimal {
  const isPercent = price.model === 'percentage' || price.model === 'graduatedPercentage';
  const per = isPercent ? HUNDRED : new Decimal(price.per ?? ONE);
  const free = new Decimal(price.freeUnits ?? 0);
  const tiers = toExactTiers(price, per);
  return (quantity) => {
    const units = quantity.minus(free);
    // Without units, no tier's flat fee is due. A negative quantity earns no credit, or anyone who writes events could grant one.
    if (units.lte(ZERO)) return ZERO;
    const billed = price.model === 'package' ? quotient(units, per, 0, 'up').times(per) : units;
    return quotient(costInTiers(billed, tiers, price.model === 'volume'), per, decimals);
  };
}

function canOverlap(one: GroupValues, other: GroupValues): boolean {
  return Object.keys(one).every((column) => !Object.hasOwn(other, column) || other[column] === one[column]);
}

/** One template for each price, in order. Usage that matches no price gets a last one, without an amount. */
function makeTemplates({ name: charge, meter = '', prices }: Charge, decimals: number): LineTemplate[] {
  const earlier: GroupValues[] = [];
  const templates: LineTemplate[] = [];
  const key = JSON.stringify([charge]);
  const add = (
    group: GroupValues | undefined,
    note: string,
    priceQuantity?: LineTemplate['priceQuantity'],
  ): void => {
    const when = group ?? {};
    const unless = earlier.filter((taken) => canOverlap(taken, when));
    const item = { key: group ? JSON.stringify([charge, group]) : key, charge, meter, when, unless };
    const description = note === '' ? charge : `${charge} (${note})`;
    const line = {
      key: item.key,
      kind: 'charge',
      charge,
      description,
      meter,
      ...(group && { group }),
    } as const;
    templates.push({ line, item, priceQuantity });
    earlier.push(when);
  };
  for (const price of prices) {
    if (price.model === 'flat') {
      const amount = quotient(new Decimal(price.price), ONE, decimals);
      return [{ line: { key, kind: 'charge', charge, description: charge }, priceQuantity: () => amount }];
    }
    if (price.when === undefined) {
      add(undefined, prices.length > 1 ? 'other' : '', makePricer(price, decimals));
      return templates;
    }
    const values = Object.entries(price.when).map(([column, value]) => `${column}: ${value}`);
    add(price.when, values.join(', '), makePricer(price, decimals));
  }
  add(undefined, 'unpriced');
  return templates;
}

type Layout = readonly { readonly charge: Charge; readonly templates: readonly LineTemplate[] }[];

/** A cache: terms never change, and one plan prices many customers. */
const layouts = new WeakMap<PlanTerms, Layout>();

function layOut(terms: PlanTerms): Layout {
  let layout = layouts.get(terms);
  if (layout === undefined) {
    layout = terms.charges.map((charge) => ({
      charge,
      templates: makeTemplates(charge, decimalsOf(terms.currency)),
    }));
    layouts.set(terms, layout);
  }
  return layout;
}

/** The quantities that a plan needs. Each unit of a meter's usage belongs to exactly one item of a charge. */
export function itemsOf(terms: PlanTerms): BillableItem[] {
  return layOut(terms).flatMap(({ templates }) => templates.flatMap(({ item }) => item ?? []));
}

/** The line that tops a sum up to its minimum, or reduces it to its maximum. Undefined if it is within both. */
function limitLine(
  sum: Decimal,
  limits: SpendLimits,
  decimals: number,
  charge?: string,
): PricedLine | undefined {
  const line = (kind: 'minimum' | 'maximum', words: string, limit: Decimal): PricedLine => ({
    key: JSON.stringify([charge ?? null, kind]),
    kind,
    ...(charge !== undefined && { charge }),
    description: `${words} spend of ${fixedText(limit, decimals)}${charge === undefined ? '' : ` for ${charge}`}`,
    amount: fixedText(limit.minus(sum), decimals),
  });
  const { minimumSpend: least, maximumSpend: most } = limits;
  if (least !== undefined && sum.lt(least))
    return line('minimum', 'Top-up to the minimum', new Decimal(least));
  if (most !== undefined && sum.gt(most))
    return line('maximum', 'Reduction to the maximum', new Decimal(most));
  return undefined;
}

/** Every price gives a line, at zero too. `quantityOf` is called once for each item, and returns a decimal. */
export function priceLines(terms: PlanTerms, quantityOf: (item: BillableItem) => string): PricedLines {
  const decimals = decimalsOf(terms.currency);
  const lines: PricedLine[] = [];
  const applyLimits = (sum: Decimal, limits: SpendLimits, charge?: string): Decimal => {
    const line = limitLine(sum, limits, decimals, charge);
    if (line === undefined) return sum;
    lines.push(line);
    return sum.plus(line.amount);
  };
  let total = ZERO;
  for (const { charge, templates } of layOut(terms)) {
    let sum = ZERO;
    for (const { line, item, priceQuantity } of templates) {
      const quantity = item === undefined ? ZERO : new Decimal(quantityOf(item));
      if (priceQuantity === undefined && quantity.eq(ZERO)) continue;
      const amount = priceQuantity?.(quantity) ?? ZERO;
      lines.push({
        ...line,
        ...(item && { quantity: decimalText(quantity) }),
        amount: fixedText(amount, decimals),
      });
      sum = sum.plus(amount);
    }
    total = total.plus(applyLimits(sum, charge, charge.name));
  }
  total = applyLimits(total, terms);
  return { lines, total: fixedText(total, decimals) };
}
