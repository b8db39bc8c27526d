/** Puts a plan's terms into words. */

import { describeGroup } from '../../../../src/features/billing/plans/group-values.js';
import type {
  Charge,
  Price,
  SpendLimits,
  Tier,
  UsagePrice,
} from '../../../../src/features/billing/plans/plan-types.js';
import { decimal } from '../../ui/format.js';

const describeRate = (price: string, per = '1'): string =>
  `${decimal(price)} ${per === '1' ? 'each' : `per ${decimal(per)}`}`;

function describeTiers<Own extends Tier>(tiers: readonly Own[], rateOf: (tier: Own) => string): string {
  const steps = tiers.map((tier) => {
    const fee = tier.flatFee === undefined ? '' : ` + ${decimal(tier.flatFee)}`;
    return `${rateOf(tier)}${fee}${tier.upTo === undefined ? '' : ` up to ${decimal(tier.upTo)}`}`;
  });
  return steps.join(', then ');
}

function describeModel(price: UsagePrice): string {
  switch (price.model) {
    case 'perUnit':
      return describeRate(price.price, price.per);
    case 'package':
      return `${decimal(price.price)} for each package of ${decimal(price.per ?? '1')} that is begun`;
    case 'percentage':
      return `${price.percent}%`;
    case 'graduatedPercentage':
      return describeTiers(price.tiers, ({ percent }) => `${percent}%`);
    case 'graduated':
      return describeTiers(price.tiers, (tier) => describeRate(tier.price, price.per));
    case 'volume':
      return `all units at one tier's price: ${describeTiers(price.tiers, (tier) => describeRate(tier.price, price.per))}`;
  }
}

function describePrice(price: Price): string {
  if (price.model === 'flat') return `${decimal(price.price)} a period`;
  const group = price.when === undefined ? '' : `${describeGroup(price.when)}: `;
  const free = price.freeUnits === undefined ? '' : `${decimal(price.freeUnits)} free, then `;
  return group + free + describeModel(price);
}

export const describeLimits = ({ minimumSpend, maximumSpend }: SpendLimits): string[] => [
  ...(minimumSpend === undefined ? [] : [`at least ${decimal(minimumSpend)} a period`]),
  ...(maximumSpend === undefined ? [] : [`at most ${decimal(maximumSpend)} a period`]),
];

/** A line for each of its prices, and for each rule that they share. */
export const describeCharge = (charge: Charge): string[] => [
  ...(charge.freeUnits === undefined ? [] : [`${decimal(charge.freeUnits)} free, shared by its prices`]),
  ...charge.prices.map(describePrice),
  ...(charge.inAdvance ? ['billed in advance'] : []),
  ...describeLimits(charge),
];
