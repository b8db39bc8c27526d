import type { Slot } from '../base/model/columns.js';
import { retentionOf } from '../base/model/retention.js';
import { slotsIn } from '../base/model/slot-set.js';
import { dateOf, dayOf, timeText } from '../base/model/time.js';
import type { Limits } from './state/limits.js';
import type { Hold, Namespace } from './state/namespace.js';
import { weightOf } from './state/namespace.js';
import { storagePolicyOf } from './state/records.js';
import { type Usage, usageOf } from './usage.js';
import type { Snapshot } from './workshop.js';

export interface HoldInfo {
  readonly name: string;
  readonly reason: string;
  /** The first and the last UTC day that it holds; `null` where it is open. */
  readonly from: string | null;
  readonly to: string | null;
  readonly placedAt: string;
}

export function infoOfHold({ name, reason, fromMs, toMs, placedAt }: Hold): HoldInfo {
  const from = fromMs === undefined ? null : dateOf(dayOf(fromMs));
  return {
    name,
    reason,
    from,
    to: toMs === undefined ? null : dateOf(dayOf(toMs) - 1),
    placedAt: timeText(placedAt),
  };
}

export interface NamespaceInfo extends Usage {
  readonly name: string;
  /** RFC 3339. */
  readonly createdAt: string;
  /** Its own, and the one in force, which may be the store's default. */
  readonly retention: string | null;
  readonly effectiveRetention: string | null;
  readonly minRetention: string | null;
  readonly weight: number;
  /** Only an admin is told of them. */
  readonly holds?: readonly HoldInfo[];
  readonly dedupWindow: string;
  readonly limits: Limits;
  /** Its own names for slots. */
  readonly columns: Readonly<Record<string, Slot>>;
  /** The slots that have held a value, and so keep their meaning. */
  readonly usedSlots: readonly Slot[];
}

export function infoOf(snapshot: Snapshot, namespace: Namespace, isForAdmin: boolean): NamespaceInfo {
  return {
    name: namespace.name,
    createdAt: new Date(namespace.createdAt).toISOString(),
    retention: namespace.retention ?? null,
    effectiveRetention: retentionOf(namespace, storagePolicyOf(snapshot.state).defaultRetention) ?? null,
    minRetention: namespace.minRetention ?? null,
    weight: weightOf(namespace),
    ...(isForAdmin && { holds: (namespace.holds ?? []).map(infoOfHold) }),
    dedupWindow: namespace.dedupWindow,
    limits: namespace.limits ?? {},
    columns: Object.fromEntries(namespace.columns),
    usedSlots: slotsIn(namespace.usedSlots),
    ...usageOf(snapshot, namespace.id),
  };
}
