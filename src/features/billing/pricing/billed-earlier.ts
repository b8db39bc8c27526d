/**
 * A period gets a second statement if its currency changes, or if its customer ends and comes back. Fees and minimums
 * that are not prorated are due once a period, so the second bills only what passes those of the first.
 */

import { Decimal, greatest, quotient, sumOf, ZERO } from '../decimal.js';
import { decimalsOf } from '../plans/currencies.js';
import type { Charge, FlatPrice, PlanTerms } from '../plans/plan-types.js';
import type { Tariff } from './tariff.js';

export const feeOf = ({ meter, prices }: Charge): string =>
  meter === undefined ? (prices[0] as FlatPrice).price : '0';

/** As a whole period's lines have them, each rounded. */
export function sumWholeFees({ charges, currency }: PlanTerms): Decimal {
  const round = (fee: string): Decimal => quotient(new Decimal(fee), new Decimal(1), decimalsOf(currency));
  return sumOf(charges.map(feeOf).map(round));
}

/** An amount in another currency cannot be compared, so it stands for all that is `due`. */
function findGreatest(
  { earlier, currency }: Tariff,
  due: Decimal,
  amountOf: (terms: PlanTerms) => Decimal,
): Decimal {
  return earlier
    .map(({ terms }) => terms)
    .filter((terms) => terms.prorate === false && amountOf(terms).gt(ZERO))
    .map((terms) => (terms.currency === currency ? amountOf(terms) : due))
    .reduce(greatest, ZERO);
}

export const findEarlierFees = (tariff: Tariff, due: Decimal): Decimal =>
  findGreatest(tariff, due, sumWholeFees);

/** What has been billed at least: for the charge that is named, or else for the whole plan. */
export function findEarlierMinimum(tariff: Tariff, due: Decimal, charge: string | undefined): Decimal {
  return findGreatest(tariff, due, (terms) =>
    charge === undefined
      ? greatest(new Decimal(terms.minimumSpend ?? 0), sumWholeFees(terms))
      : new Decimal(terms.charges.find(({ name }) => name === charge)?.minimumSpend ?? 0),
  );
}
