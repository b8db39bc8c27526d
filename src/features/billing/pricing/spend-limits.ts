import { Decimal, fixedText, greatest, sumOf, ZERO } from '../decimal.js';
import { decimalsOf } from '../plans/currencies.js';
import type { SpendLimits } from '../plans/plan-types.js';
import { findEarlierMinimum } from './billed-earlier.js';
import { placeInTime, type Subtotal } from './priced-line.js';
import { daysCharged, findRuns, prorate, roundInParts, showShare } from './runs.js';
import type { Tariff } from './tariff.js';

const LIMITS = [
  { field: 'minimumSpend', kind: 'minimum', words: 'Top-up to the minimum' },
  { field: 'maximumSpend', kind: 'maximum', words: 'Reduction to the maximum' },
] as const;

type Limit = (typeof LIMITS)[number];

/** A subtotal with the limits that hold for it. They are a charge's if it is named, and otherwise the plan's. */
export interface Limited {
  readonly subtotal: Subtotal;
  readonly limits: SpendLimits & { readonly name?: string; readonly meter?: string };
}

/** Adds an amount to the sums in proportion to the weights, since each span may have another discount. */
function spread(
  run: readonly Limited[],
  amount: Decimal,
  weights: readonly Decimal[],
  decimals: number,
): void {
  const shares = sumOf(weights).eq(ZERO) ? weights.map(() => new Decimal(1)) : weights;
  const round = roundInParts(sumOf(shares), decimals);
  for (const [at, { subtotal }] of run.entries())
    subtotal.sum = subtotal.sum.plus(round(amount.times(shares[at] as Decimal)));
}

/** `spent` is what earlier statements of the period have billed under the same limit. */
function applyLimit(
  tariff: Tariff,
  run: readonly Limited[],
  { field, kind, words }: Limit,
  spent: Decimal,
): void {
  const decimals = decimalsOf(tariff.currency);
  const spans = run.map(({ subtotal }) => subtotal.span);
  const sums = run.map(({ subtotal }) => subtotal.sum);
  // Terms that hold for a few hours may see no day end. A maximum of zero would make their usage free.
  const days = Math.max(daysCharged(tariff, spans), kind === 'maximum' ? 1 : 0);
  const whole = run.map(({ limits }) => new Decimal(limits[field] as string)).reduce(greatest);
  const { subtotal, limits } = run.at(-1) as Limited;
  const charge = limits.name;
  const holdsOnce = spans.some(({ terms }) => terms.prorate === false);
  const billed = !holdsOnce ? ZERO : kind === 'minimum' ? findEarlierMinimum(tariff, whole, charge) : spent;
  const limit = prorate(tariff, greatest(ZERO, whole.minus(billed)), days, decimals);
  const amount = limit.minus(sumOf(sums));
  if (kind === 'minimum' ? amount.lte(ZERO) : amount.gte(ZERO)) return;
  spread(run, amount, kind === 'minimum' ? spans.map((span) => new Decimal(span.days)) : sums, decimals);
  const description = `${words} spend of ${fixedText(limit, decimals)}${charge === undefined ? '' : ` for ${charge}`}`;
  subtotal.lines.push({
    kind,
    ...(charge !== undefined && { charge }),
    ...placeInTime(tariff, spans, description),
    ...showShare(days, tariff.cycleDays),
    amount: fixedText(amount, decimals),
  });
}

/**
 * Tops sums up to their minimum, and reduces them to their maximum. A limit runs on across a change that leaves it
 * alone. Of neighbours that are not prorated, the highest holds for all. `earlier` has the subtotals of the period's
 * earlier statements in this currency.
 */
export function applySpendLimits(
  tariff: Tariff,
  bySpan: readonly (readonly Limited[])[],
  earlier: readonly (readonly Limited[])[] = [],
): void {
  const billed = new Set(earlier.flat());
  for (const limit of LIMITS) {
    const { field } = limit;
    const isAlike = (a: Limited, b: Limited): boolean =>
      a.limits.meter === b.limits.meter &&
      (a.limits[field] === b.limits[field] ||
        [a, b].every(({ subtotal }) => subtotal.span.terms.prorate === false));
    const runs = findRuns(
      [...earlier, ...bySpan].map((all) => all.filter(({ limits }) => limits[field] !== undefined)),
      (a, b) => isAlike(a, b) && a.limits.name === b.limits.name,
      isAlike,
    );
    for (const run of runs) {
      const own = run.filter((each) => !billed.has(each));
      const spent = sumOf(run.filter((each) => billed.has(each)).map(({ subtotal }) => subtotal.sum));
      if (own.length > 0) applyLimit(tariff, own, limit, spent);
    }
  }
}
