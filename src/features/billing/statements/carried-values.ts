/** A meter that carries its last value on gives usage to periods that have no event. Accounts must learn of those too. */

import type { State } from '../../../storage/state/state.js';
import { billingPeriodAt } from '../customers/billing-periods.js';
import { Decimal } from '../decimal.js';
import { requireMeter } from '../meters/meters.js';
import { periodAt } from '../plans/periods.js';
import { listMeasures } from '../pricing/tariff.js';
import type { Account } from '../records.js';
import type { PeriodUsage } from './quantities.js';

/**
 * A moment in each period that a value from `fromMs` reaches, and that would not be measured anyway. A listed customer's
 * open periods always are.
 */
export function* listCarriedTimes(
  state: State,
  account: Account,
  fromMs: number,
  nowMs: number,
): Generator<number> {
  const untilMs = state.customers.has(account.id) ? account.billedThroughMs : nowMs + 1;
  let timeMs = fromMs;
  while (timeMs < untilMs) {
    yield timeMs;
    timeMs = (billingPeriodAt(state, account.id, timeMs) ?? periodAt({ timeZone: 'UTC' }, timeMs)).endMs;
  }
}

/** The period's quantities of the meters that carry their value on. */
function listCarried(state: State, { tariff, quantities }: PeriodUsage): Decimal[] {
  return listMeasures(tariff)
    .flat()
    .filter(({ key, item }) => quantities.has(key) && requireMeter(state, item.meter).carryForward)
    .map(({ key }) => new Decimal(quantities.get(key) as string));
}

/** A value of zero is carried on too, but it is no usage. */
export function hasUsage(state: State, usage: PeriodUsage): boolean {
  const used = listMeasures(usage.tariff)
    .flat()
    .filter(({ key }) => usage.quantities.has(key));
  return used.length > listCarried(state, usage).filter((value) => value.eq(0)).length;
}

export const carriesValue = (state: State, usage: PeriodUsage): boolean =>
  listCarried(state, usage).some((value) => !value.eq(0));
