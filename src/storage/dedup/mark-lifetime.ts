/**
 * How long marks last. Each has an expiry: its arrival plus its window, by default 32 days. But a metered namespace
 * without a window of its own must know an id for as long as it keeps the row. Expiries are never rewritten for that.
 * Instead, lookups use an earlier time than now. If the oldest row that is kept arrived on 1 March, they use a time just
 * before 2 April, at which no mark from 1 March on had expired.
 *
 * Any namespace may get a meter later. Its ids can then be read back from its rows, but its idempotency keys cannot. So
 * their marks stay for as long as their rows do, though they count past their expiry only under a meter.
 */

import { firstWritableDay } from '../../base/model/retention.js';
import { DAY_MS } from '../../base/model/time.js';
import type { HeadView } from '../head.js';
import { namespacePartsOf } from '../state/catalog.js';
import { meteredDeletedIds } from '../state/deleted-namespaces.js';
import { namespacesOfMeter } from '../state/meter-scope.js';
import { explicitDedupWindowMs, type Namespace } from '../state/namespace.js';
import { storagePolicyOf } from '../state/records.js';
import { findNamespace, type State } from '../state/state.js';
import { isSystemNamespace } from '../state/system-namespaces.js';
import { billedThrough } from '../state/watermarks.js';
import {
  ANY_NAMESPACE_ID,
  DEFAULT_DEDUP_WINDOW_MS,
  isTimed,
  kindOfKey,
  namespaceIdOfKey,
} from './entry-marks.js';
import type { IsNeeded } from './ttl-hash.js';

/** At this time no mark has expired. */
export const BEFORE_ALL_EXPIRIES = 0;

export interface StoreView {
  readonly state: State;
  readonly head: HeadView;
}

/** The marks of the namespace's rows in parts, and of any from `firstDay` on, all expire after this time. */
function keptAfter({ catalog }: State, namespace: Namespace, firstDay: number): number {
  if (explicitDedupWindowMs(namespace) !== undefined) return Number.POSITIVE_INFINITY;
  const [firstStoredDay = firstDay] = namespacePartsOf(catalog, namespace.id).days.keys();
  // A row arrives at most a day before its own time.
  const firstArrivalMs = (Math.min(firstDay, firstStoredDay) - 1) * DAY_MS;
  return firstArrivalMs + DEFAULT_DEDUP_WINDOW_MS - 1;
}

export function isMetered({ watermarks }: State, name: string): boolean {
  return Number.isFinite(billedThrough(watermarks, name));
}

/** The time at which a write judges the marks of that name that are not timed. */
export function lookupTime(state: State, name: string, nowMs: number): number {
  if (!isMetered(state, name)) return nowMs;
  const namespace = findNamespace(state, name);
  if (namespace === undefined) return BEFORE_ALL_EXPIRIES;
  // The head has no rows below the floor.
  return Math.min(nowMs, keptAfter(state, namespace, namespace.floorDay ?? 0));
}

/** Says which marks must stay though they have expired. */
export function neededMarks({ state, head }: StoreView, nowMs: number): IsNeeded {
  const deletedIds = meteredDeletedIds(state);
  const { defaultRetention } = storagePolicyOf(state);
  const firstDayInHead = ({ id }: Namespace, latest: number): number =>
    head.blocksOf(id).reduce((first, { day }) => Math.min(first, day), latest);
  const isNeededBy = (namespace: Namespace, lastExpiry: number): boolean => {
    if (!isMetered(state, namespace.name)) return false;
    // An erased or a lost row could be sent again for as long as its day takes rows.
    const writableDay = firstWritableDay(namespace, defaultRetention, nowMs);
    return lastExpiry > keptAfter(state, namespace, firstDayInHead(namespace, writableDay));
  };
  const isNeededByAMeter = (lastExpiry: number): boolean => {
    for (const meter of state.meters.values())
      if (namespacesOfMeter(state, meter).some((namespace) => isNeededBy(namespace, lastExpiry))) return true;
    // A generation spans less than a window, so a later one has no mark from before the deletion.
    return [...state.deletedNamespaces.values()].some(
      ({ namespaceId, deletedAt }) =>
        deletedIds.has(namespaceId) && lastExpiry < deletedAt + 2 * DEFAULT_DEDUP_WINDOW_MS,
    );
  };
  const mayHaveItsRows = (namespace: Namespace, lastExpiry: number): boolean =>
    !isSystemNamespace(namespace.id) &&
    lastExpiry > keptAfter(state, namespace, firstDayInHead(namespace, Number.POSITIVE_INFINITY));
  return (key, lastExpiry) => {
    const kind = kindOfKey(key);
    if (isTimed(kind)) return false;
    const id = namespaceIdOfKey(key);
    if (id === ANY_NAMESPACE_ID) {
      for (const namespace of state.namespaces.values())
        if (mayHaveItsRows(namespace, lastExpiry)) return true;
      return isNeededByAMeter(lastExpiry);
    }
    const namespace = state.namespaces.get(id);
    if (namespace === undefined) return deletedIds.has(id);
    return (
      isNeededBy(namespace, lastExpiry) || (kind === 'requests' && mayHaveItsRows(namespace, lastExpiry))
    );
  };
}
