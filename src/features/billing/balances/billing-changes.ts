/** Finds what has changed between two states that a tally may rest on, other than new rows. It costs what has changed. */

import { isSameRecord } from '../../../db/named-records.js';
import { readsNamespace } from '../../../storage/state/meter-scope.js';
import { counterValue } from '../../../storage/state/records.js';
import { forEachChange, type SortedMap } from '../../../storage/state/sorted-map.js';
import type { State } from '../../../storage/state/state.js';
import { daysToRebuild } from '../../../storage/state/watermarks.js';
import { ownerOf } from '../customers/owned-records.js';
import { findNamesRead } from '../meters/meter-rows.js';
import { watermarkOf } from '../meters/meters.js';
import {
  type Account,
  accountOf,
  BILLED_THROUGH_MS,
  billingPolicyOf,
  LAST_LOST_STATEMENT,
  type Meter,
} from '../records.js';
import { pricedMeters } from '../statements/accounts.js';
import { hasOtherLines } from './read-tallies.js';
import type { Tally } from './tally.js';

export interface BillingChanges {
  /** Those whose terms or members have changed. */
  readonly customers: readonly string[];
  /** Those whose grants or one-off lines have. */
  readonly owners: ReadonlySet<string>;
  readonly accounts: readonly string[];
  /** Absent unless a change may reach any number of customers. */
  readonly outdates?: (tally: Tally) => boolean;
}

function changedKeys<Key, Value>(before: SortedMap<Key, Value>, after: SortedMap<Key, Value>): Key[] {
  const keys: Key[] = [];
  if (before !== after) forEachChange(before, after, (key) => keys.push(key));
  return keys;
}

/** The priced meters whose usage so far is no longer what it was. The tallies have counted the rows up to `through`. */
function findChangedMeters(before: State, after: State, through: number): Meter[] {
  const namespaceIds = changedKeys(before.namespaces, after.namespaces);
  if (before.meters === after.meters && before.watermarks === after.watermarks && namespaceIds.length === 0)
    return [];

  function hasOtherRows(meter: Meter, namespaceId: number): boolean {
    const old = before.namespaces.get(namespaceId);
    const next = after.namespaces.get(namespaceId);
    if (old === undefined || !readsNamespace(meter, old.name)) return false;
    if (next === undefined) return true;
    // Rows go only once they are rolled up, which may be before the tallies have seen them.
    const hasLostRows = next.lostRowsIndex !== old.lostRowsIndex || next.tombstones !== old.tombstones;
    if (hasLostRows && watermarkOf(after, meter).through > through) return true;
    return findNamesRead(meter).some((name) => old.columns.get(name) !== next.columns.get(name));
  }

  return pricedMeters(before).filter((meter) => {
    if (after.meters.get(meter.id) !== meter) return true;
    const old = watermarkOf(before, meter);
    const next = watermarkOf(after, meter);
    if (old.voidedIndex !== next.voidedIndex) return true;
    if (old.through !== next.through && daysToRebuild(old).length > 0) return true;
    return namespaceIds.some((id) => hasOtherRows(meter, id));
  });
}

export const restsOnMeter = ({ basis }: Tally, { id }: Meter): boolean =>
  basis.dependsOnPast || basis.period.meters.has(id);

/** Learning of its own usage changes nothing for a tally. Nor does closing the period before it, if it has no credit. */
export function restsOnAccount({ basis }: Tally, before: State, after: State): boolean {
  const { customer, period, dependsOnPast } = basis;
  const old = accountOf(before, customer);
  const next = accountOf(after, customer);
  if (!dependsOnPast) return ![period.startMs, old.billedThroughMs].includes(next.billedThroughMs);
  const pastOf = (account: Account): Account => ({
    ...account,
    unbilled: account.unbilled.filter(([firstMs]) => firstMs < period.startMs),
  });
  return old.billedThroughMs !== next.billedThroughMs || !isSameRecord(pastOf(old), pastOf(next));
}

/** The accounts know of all the usage that was logged up to this index. */
export const findNoticedIndex = (state: State): number =>
  Math.min(...pricedMeters(state).map((meter) => watermarkOf(state, meter).noticed));

/**
 * Whether everything before the tally's period is on closed statements, so that its grants say what credit it has. Its
 * account knows of the past usage that the tally was read with. Any that came later has put the tally behind, or will.
 */
export function hasSettledPast({ basis, behindSinceMs }: Tally, state: State, noticedIndex: number): boolean {
  if (!basis.dependsOnPast || behindSinceMs !== undefined || basis.index > noticedIndex) return false;
  const account = accountOf(state, basis.customer);
  return (
    account.billedThroughMs === basis.period.startMs && !account.isStale && !hasOtherLines(state, account)
  );
}

function findWideChange(before: State, after: State, through: number): BillingChanges['outdates'] {
  const isForAll =
    (before.billing !== after.billing &&
      !isSameRecord(
        { ...billingPolicyOf(before).defaultSubscription },
        { ...billingPolicyOf(after).defaultSubscription },
      )) ||
    [BILLED_THROUGH_MS, LAST_LOST_STATEMENT].some(
      (id) => counterValue(before, id) !== counterValue(after, id),
    );
  if (isForAll) return () => true;
  const meters = findChangedMeters(before, after, through);
  const plans = new Set(
    changedKeys(before.plans, after.plans).filter((id) => {
      const old = before.plans.get(id);
      return old !== undefined && old.versions.length !== after.plans.get(id)?.versions.length;
    }),
  );
  if (meters.length + plans.size === 0) return undefined;
  return (tally) => {
    const { hasOtherBills, period } = tally.basis;
    if (meters.some((meter) => restsOnMeter(tally, meter))) return true;
    return (
      plans.size > 0 &&
      (hasOtherBills ||
        [...period.tariff.earlier, ...period.tariff.spans].some(({ plan }) => plans.has(plan)))
    );
  };
}

export function findBillingChanges(before: State, after: State, through: number): BillingChanges {
  const owned = changedKeys(before.grants, after.grants).concat(changedKeys(before.oneOffs, after.oneOffs));
  return {
    customers: changedKeys(before.customers, after.customers).concat(
      changedKeys(before.memberships, after.memberships),
    ),
    owners: new Set(owned.map(ownerOf)),
    accounts: changedKeys(before.accounts, after.accounts),
    outdates: findWideChange(before, after, through),
  };
}
