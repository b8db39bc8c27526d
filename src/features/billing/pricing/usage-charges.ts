import { isDeepStrictEqual } from 'node:util';
import { Decimal, decimalText, fixedText, greatest, least, ZERO } from '../decimal.js';
import { decimalsOf } from '../plans/currencies.js';
import { canOverlap } from '../plans/group-values.js';
import type { Period } from '../plans/periods.js';
import { type BillableItem, itemsOf } from './items.js';
import { type ChargeSubtotal, emptySubtotals, type PricedLine, placeInTime } from './priced-line.js';
import { costOf, divisorOf, type Units } from './rates.js';
import { countDays, daysCharged, findRuns, prorate, roundInParts, showShare } from './runs.js';
import { extentOf, type ItemMeasure, measureOf, type Tariff, type TariffSpan } from './tariff.js';

const FREE_UNITS_DECIMALS = 12;
const MINUTE_MS = 60_000;

/** One item in one span. */
interface Usage {
  readonly subtotal: ChargeSubtotal;
  readonly item: BillableItem;
  readonly measure: ItemMeasure;
  readonly quantity: Decimal;
  /** Set once it is known how much of it is free. An item without a price has neither. */
  free?: Decimal;
  units?: Units;
  line?: PricedLine;
}

const spansOf = (run: readonly Usage[]): TariffSpan[] => run.map(({ subtotal }) => subtotal.span);

function prorateFreeUnits(tariff: Tariff, freeUnits: string | undefined, days: number): Decimal {
  return freeUnits === undefined ? ZERO : prorate(tariff, freeUnits, days, FREE_UNITS_DECIMALS);
}

/**
 * Counts a run's quantities on from each other, and gives the free units to the first. Returns how many it gave.
 *
 * A negative quantity cancels the latest units before it. It earns no credit, or anyone who writes events could
 * grant one. `billed` are the units that an earlier statement has charged for.
 */
function countUnits(run: readonly Usage[], freeUnits: Decimal, billed: Decimal): Decimal {
  const reached: Decimal[] = [];
  for (const { quantity } of run) reached.push(quantity.plus(reached.at(-1) ?? ZERO));
  for (let at = reached.length - 1; at >= 0; at--)
    reached[at] = greatest(ZERO, least(reached[at] as Decimal, reached[at + 1] ?? (reached[at] as Decimal)));
  const billable = (quantity: Decimal): Decimal => greatest(ZERO, quantity.minus(freeUnits)).plus(billed);
  const all = reached.at(-1) as Decimal;
  const total = billable(all);
  for (const [at, usage] of run.entries()) {
    const before = reached[at - 1] ?? ZERO;
    const after = reached[at] as Decimal;
    usage.free = least(after, freeUnits).minus(least(before, freeUnits));
    usage.units = { after: billable(before), upTo: billable(after), total };
  }
  return least(all, freeUnits);
}

/** What an earlier statement has used of a run: the units that it charged for, and its price's own free ones. */
interface Used {
  readonly billed: Decimal;
  readonly ownFree: Decimal;
}

const NOTHING_USED: Used = { billed: ZERO, ownFree: ZERO };

/** Some usages that are counted together, and the days that their free units are for. */
interface Count extends Used {
  readonly run: readonly Usage[];
  readonly days: number;
}

/**
 * Gives each run its price's own free units, and what the runs before it have left of the charge's. Returns what each
 * has used, and what is left of the charge's.
 */
function shareFreeUnits(
  tariff: Tariff,
  counts: readonly Count[],
  shared: Decimal,
): { used: Used[]; left: Decimal } {
  let left = shared;
  const used = counts.map(({ run, days, billed, ownFree }): Used => {
    const price = run[0]?.item.price;
    if (price === undefined) return NOTHING_USED;
    const own = prorateFreeUnits(tariff, price.freeUnits, days).minus(ownFree);
    const given = countUnits(run, own.plus(left), billed);
    left = left.minus(greatest(ZERO, given.minus(own)));
    return { billed: run.at(-1)?.units?.total ?? ZERO, ownFree: least(given, own) };
  });
  return { used, left };
}

/** Counts the earlier statements' spans as those did, and then the tariff's own, on from there. */
function countSums(
  tariff: Tariff,
  charges: readonly ChargeSubtotal[],
  runs: readonly (readonly Usage[])[],
): void {
  const isEarlier = (span: TariffSpan): boolean => tariff.earlier.includes(span);
  const sharedFor = (spans: readonly TariffSpan[]): Decimal =>
    prorateFreeUnits(tariff, charges[0]?.charge.freeUnits, daysCharged(tariff, spans));
  const spans = charges.map(({ span }) => span);
  const sharedBefore = sharedFor(spans.filter(isEarlier));
  const before = runs.map((whole): Count => {
    const run = whole.filter(({ subtotal }) => isEarlier(subtotal.span));
    return { ...NOTHING_USED, run, days: daysCharged(tariff, spansOf(run)) };
  });
  const { used, left } = shareFreeUnits(tariff, before, sharedBefore);
  const own = runs.map(
    (whole, at): Count => ({
      ...(used[at] as Used),
      run: whole.filter(({ subtotal }) => !isEarlier(subtotal.span)),
      days: daysCharged(tariff, spansOf(whole)),
    }),
  );
  shareFreeUnits(tariff, own, sharedFor(spans).minus(sharedBefore).plus(left));
}

const countMinutes = ({ startMs, endMs }: Period): number => (endMs - startMs) / MINUTE_MS;

/**
 * The time that a level's price and free units are for. Ten seats are ten in a period of two days too, so they are
 * priced for the whole cycle, and that period bills two days of it. A unique count grows with its period, and so is
 * priced for that period alone.
 */
function findLevelTime(tariff: Tariff, { span, charge }: ChargeSubtotal): { minutes: number; days: number } {
  const days = Math.max(daysCharged(tariff, [span]), countDays(tariff.spans));
  const isUnique = tariff.levelMeters.get(charge.meter as string) === 'uniqueCount';
  return isUnique || days >= tariff.cycleDays
    ? { minutes: countMinutes(extentOf(tariff.spans)), days }
    : { minutes: tariff.cycleMs / MINUTE_MS, days: tariff.cycleDays };
}

/** Gives each usage of a run its line. Neighbours that cost the same are rounded together. */
function priceRun(tariff: Tariff, run: readonly Usage[], isLevel: boolean): void {
  const decimals = decimalsOf(tariff.currency);
  const findWhole = ({ subtotal }: Usage): number => (isLevel ? findLevelTime(tariff, subtotal).minutes : 1);
  for (const alike of findRuns(
    run.map((usage) => [usage]),
    (a, b) => a.item.rates === b.item.rates && findWhole(a) === findWhole(b),
  )) {
    const { price } = (alike[0] as Usage).item;
    const whole = findWhole(alike[0] as Usage);
    const round = price && roundInParts(divisorOf(price).times(whole), decimals);
    for (const usage of alike) {
      const { subtotal, item, measure, quantity, free = ZERO, units } = usage;
      if (!item.isListed && quantity.eq(ZERO)) continue;
      const part = isLevel ? countMinutes(subtotal.span) : 1;
      const cost = price && units && costOf(price, units);
      const amount = round && cost ? round(cost.dividend.times(part)) : ZERO;
      const cancelled = units ? quantity.minus(free).minus(units.upTo.minus(units.after)) : ZERO;
      subtotal.sum = subtotal.sum.plus(amount);
      usage.line = {
        kind: 'charge',
        charge: item.charge,
        ...placeInTime(tariff, [subtotal.span], item.description),
        meter: item.meter,
        ...(item.price?.when && { group: item.when }),
        quantity: decimalText(quantity),
        ...(free.gt(ZERO) && { freeUnits: decimalText(free) }),
        ...(cancelled.gt(ZERO) && { cancelledUnits: decimalText(cancelled) }),
        ...(price === undefined ? { unpriced: [] } : { model: price.model }),
        ...cost?.details,
        ...(price !== undefined && 'per' in price && { per: price.per }),
        ...showShare(part, whole),
        amount: fixedText(amount, decimals),
        measure,
      };
    }
  }
}

/** `charges` is a run of one meter's charges that share the same free units. */
function priceChargeRun(
  tariff: Tariff,
  whole: readonly ChargeSubtotal[],
  quantityOf: (measure: ItemMeasure) => string,
): void {
  const { meter = '', freeUnits } = (whole[0] as ChargeSubtotal).charge;
  const isLevel = tariff.levelMeters.has(meter);
  const isOwn = ({ span }: ChargeSubtotal): boolean => !tariff.earlier.includes(span);
  // A level is no sum of its parts in time, so it cannot be counted on from an earlier statement's.
  const charges = isLevel ? whole.filter(isOwn) : whole;
  const bySpan = charges.map((subtotal) =>
    itemsOf(subtotal.charge).map((item): Usage => {
      const measure = measureOf(tariff, subtotal.span, item);
      return { subtotal, item, measure, quantity: new Decimal(quantityOf(measure)) };
    }),
  );
  const runs = findRuns(
    bySpan,
    ({ item: a }, { item: b }) => a.bounds === b.bounds && isDeepStrictEqual(a.when, b.when),
    ({ item: a }, { item: b }) => a.bounds === b.bounds && canOverlap(a.when, b.when),
  );
  if (isLevel) {
    // Each span prices the whole period's quantity, with the whole period's free units, and bills its share of that.
    for (const [at, usages] of bySpan.entries()) {
      const { days } = findLevelTime(tariff, charges[at] as ChargeSubtotal);
      const alone = usages.map((usage) => ({ ...NOTHING_USED, run: [usage], days }));
      shareFreeUnits(tariff, alone, prorateFreeUnits(tariff, freeUnits, days));
    }
  } else countSums(tariff, charges, runs);
  for (const run of runs)
    priceRun(
      tariff,
      run.filter(({ subtotal }) => isOwn(subtotal)),
      isLevel,
    );
  for (const { subtotal, line } of bySpan.flat()) if (line !== undefined) subtotal.lines.push(line);
}

/** Adds its lines to each metered charge. */
export function priceUsageCharges(
  tariff: Tariff,
  all: readonly (readonly ChargeSubtotal[])[],
  quantityOf: (measure: ItemMeasure) => string,
): void {
  const isAlike = ({ charge: a }: ChargeSubtotal, { charge: b }: ChargeSubtotal): boolean =>
    a.meter === b.meter && a.freeUnits === b.freeUnits;
  const runs = findRuns(
    [...emptySubtotals(tariff.earlier), ...all].map((charges) =>
      charges.filter(({ charge }) => charge.meter !== undefined),
    ),
    (a, b) => isAlike(a, b) && isDeepStrictEqual(a.charge.prices, b.charge.prices),
    (a, b) => isAlike(a, b) && a.charge.name === b.charge.name,
    isAlike,
  );
  for (const run of runs) priceChargeRun(tariff, run, quantityOf);
}
