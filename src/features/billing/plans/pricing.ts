/**
 * From quantities to the lines of a statement. Each line is worked out exactly and rounded once. Spend limits apply
 * to the rounded lines, a charge's before the plan's, so the lines always add up to the total.
 */

import { Decimal, decimalText, fixedText, quotient, ZERO } from '../decimal.js';
import { decimalsOf } from './currencies.js';
import type { Charge, GroupValues, PlanTerms, SpendLimits, Tier, UsagePrice } from './plan.js';

/** A quantity that a plan needs: a meter's usage that has all of `when`, and not all of any one in `unless`. */
export interface Item {
  /** Unique in the plan. It follows from the charge's name and `when` alone, so it outlives a change of prices. */
  readonly key: string;
  readonly charge: string;
  readonly meter: string;
  readonly when: GroupValues;
  readonly unless: readonly GroupValues[];
}

export interface PricedLine {
  /** That of its item, if it has one. */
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

/** A line that is ready but for its figures. */
interface Slot {
  readonly line: Omit<PricedLine, 'quantity' | 'amount'>;
  /** Absent for a flat charge. */
  readonly item?: Item;
  /** Absent for the usage that matches no price. */
  readonly amountOf?: (quantity: Decimal) => Decimal;
}

interface Step {
  readonly upTo: Decimal | undefined;
  readonly rate: Decimal;
  readonly fee: Decimal;
}

const ONE = new Decimal(1);
const HUNDRED = new Decimal(100);

/** Fees are multiplied by `per`, so that a whole line takes one division. */
function stepsOf(price: UsagePrice, per: Decimal): Step[] {
  const tiers: readonly (Tier & ({ price: string } | { percent: string }))[] =
    'tiers' in price ? price.tiers : [price];
  return tiers.map((tier) => ({
    upTo: tier.upTo === undefined ? undefined : new Decimal(tier.upTo),
    rate: new Decimal('percent' in tier ? tier.percent : tier.price),
    fee: per.times(tier.flatFee ?? 0),
  }));
}

/** By volume, every unit costs what the last one does. Otherwise each costs the rate of its own tier. */
function costOf(units: Decimal, steps: readonly Step[], isByVolume: boolean): Decimal {
  let [cost, floor] = [ZERO, ZERO];
  for (const { upTo, rate, fee } of steps) {
    if (upTo === undefined || units.lte(upTo)) return cost.plus(units.minus(floor).times(rate)).plus(fee);
    if (!isByVolume) [cost, floor] = [cost.plus(upTo.minus(floor).times(rate)).plus(fee), upTo];
  }
  throw new Error('The last tier has a bound.');
}

function pricerOf(price: UsagePrice, decimals: number): (quantity: Decimal) => Decimal {
  const isPercent = price.model === 'percentage' || price.model === 'graduatedPercentage';
  const per = isPercent ? HUNDRED : new Decimal(price.per ?? ONE);
  const free = new Decimal(price.freeUnits ?? 0);
  const steps = stepsOf(price, per);
  return (quantity) => {
    const units = quantity.minus(free);
    // No tier is used, so no fee is due. Nor is a negative quantity a credit, or any writer could grant one.
    if (units.lte(ZERO)) return ZERO;
    const billed = price.model === 'package' ? quotient(units, per, 0, 'up').times(per) : units;
    return quotient(costOf(billed, steps, price.model === 'volume'), per, decimals);
  };
}

function canOverlap(one: GroupValues, other: GroupValues): boolean {
  return Object.keys(one).every((column) => !Object.hasOwn(other, column) || other[column] === one[column]);
}

function slotsOf({ name: charge, meter = '', prices }: Charge, decimals: number): Slot[] {
  const earlier: GroupValues[] = [];
  const slots: Slot[] = [];
  const key = JSON.stringify([charge]);
  const add = (group: GroupValues | undefined, note: string, amountOf?: Slot['amountOf']): void => {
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
    slots.push({ line, item, amountOf });
    earlier.push(when);
  };
  for (const price of prices) {
    if (price.model === 'flat') {
      const amount = quotient(new Decimal(price.price), ONE, decimals);
      return [{ line: { key, kind: 'charge', charge, description: charge }, amountOf: () => amount }];
    }
    if (price.when === undefined) {
      add(undefined, prices.length > 1 ? 'other' : '', pricerOf(price, decimals));
      return slots;
    }
    const values = Object.entries(price.when).map(([column, value]) => `${column}: ${value}`);
    add(price.when, values.join(', '), pricerOf(price, decimals));
  }
  add(undefined, 'unpriced');
  return slots;
}

type Layout = readonly { readonly charge: Charge; readonly slots: readonly Slot[] }[];

/** Terms never change, and one plan prices many customers. */
const layouts = new WeakMap<PlanTerms, Layout>();

function layoutOf(terms: PlanTerms): Layout {
  let layout = layouts.get(terms);
  if (layout === undefined) {
    layout = terms.charges.map((charge) => ({ charge, slots: slotsOf(charge, decimalsOf(terms.currency)) }));
    layouts.set(terms, layout);
  }
  return layout;
}

/** The items of one charge share out all its meter's usage between them. */
export function itemsOf(terms: PlanTerms): Item[] {
  return layoutOf(terms).flatMap(({ slots }) => slots.flatMap(({ item }) => item ?? []));
}

/** The line that brings a sum within its limits, unless it is there already. */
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
export function priceLines(terms: PlanTerms, quantityOf: (item: Item) => string): PricedLines {
  const decimals = decimalsOf(terms.currency);
  const lines: PricedLine[] = [];
  const limited = (sum: Decimal, limits: SpendLimits, charge?: string): Decimal => {
    const line = limitLine(sum, limits, decimals, charge);
    if (line === undefined) return sum;
    lines.push(line);
    return sum.plus(line.amount);
  };
  let total = ZERO;
  for (const { charge, slots } of layoutOf(terms)) {
    let sum = ZERO;
    for (const { line, item, amountOf } of slots) {
      const quantity = item === undefined ? ZERO : new Decimal(quantityOf(item));
      if (amountOf === undefined && quantity.eq(ZERO)) continue;
      const amount = amountOf?.(quantity) ?? ZERO;
      lines.push({
        ...line,
        ...(item && { quantity: decimalText(quantity) }),
        amount: fixedText(amount, decimals),
      });
      sum = sum.plus(amount);
    }
    total = total.plus(limited(sum, charge, charge.name));
  }
  total = limited(total, terms);
  return { lines, total: fixedText(total, decimals) };
}
