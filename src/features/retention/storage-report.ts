import { type Sliced, slicedMap, slicedSort } from '../../base/jobs/slices.js';
import { FOREVER, retentionMs } from '../../base/model/retention.js';
import { DAY_MS, dateOf, dayOf } from '../../base/model/time.js';
import type { NamespaceParts } from '../../storage/state/catalog.js';
import { weightOf } from '../../storage/state/namespace.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import type { DiskFacts } from './disk-facts.js';
import { type Claim, shareAt, slicedFairLevel } from './fair-share.js';
import type { NamespaceStorage, StorageReport } from './results.js';
import { bytesOfDays, storedDays } from './stored-days.js';
import { isOverShare, planSweep, type Tenant, withFloorsThatFit } from './sweep-plan.js';

/** Growth per day is the mean over this many days before today. */
const GROWTH_DAYS = 7;

function measureGrowth(holding: NamespaceParts, nowMs: number): number {
  const today = dayOf(nowMs);
  const [oldest = today] = holding.days.keys();
  const days = Math.min(GROWTH_DAYS, today - oldest);
  return days > 0 ? bytesOfDays(storedDays(holding, today - days, today)) / days : holding.bytes;
}

const daysOf = (retention: string | null | undefined): number => retentionMs(retention) / DAY_MS;

/** The days that each tenant keeps once all have reached their retention or their share. */
function* forecastDaysKept(
  tenants: readonly Tenant[],
  rates: readonly number[],
  disk: DiskFacts,
): Sliced<number[]> {
  const fixedBytes = ({ namespace, spared }: Tenant): number =>
    (disk.fixedBytes.get(namespace.id) ?? 0) + bytesOfDays(spared);
  const keepsAll = ({ namespace, retention }: Tenant): boolean =>
    retention === FOREVER ||
    namespace.minRetention === FOREVER ||
    !!namespace.holds?.some(({ toMs }) => toMs === undefined);
  const claims = yield* slicedMap(tenants, (tenant, at): Claim => {
    const { namespace, retention, bytes } = tenant;
    const rate = rates[at] ?? 0;
    const weight = weightOf(namespace);
    // A namespace that keeps everything has no final size, so it counts at today's size.
    if (keepsAll(tenant)) return { demand: bytes, floor: bytes, weight };
    if (rate === 0) return { demand: retention === undefined ? bytes : fixedBytes(tenant), floor: 0, weight };
    const floor =
      bytesOfDays(tenant.spared) + (namespace.minRetention ? rate * daysOf(namespace.minRetention) : 0);
    return { demand: fixedBytes(tenant) + rate * daysOf(retention), floor, weight };
  });
  const fitting = withFloorsThatFit(claims, disk.roomBytes);
  const level = Number.isFinite(disk.roomBytes)
    ? yield* slicedFairLevel(fitting, disk.roomBytes)
    : Number.POSITIVE_INFINITY;
  return yield* slicedMap(tenants, (tenant, at) => {
    const { minRetention } = tenant.namespace;
    const claim = fitting[at] as Claim;
    const rate = rates[at] as number;
    if (keepsAll(tenant)) return Number.POSITIVE_INFINITY;
    const share = shareAt(level, claim);
    if (rate === 0 || share >= claim.demand) return daysOf(tenant.retention);
    return Math.max(minRetention ? daysOf(minRetention) : 0, Math.floor((share - fixedBytes(tenant)) / rate));
  });
}

export function* buildStorageReport(state: State, nowMs: number, disk: DiskFacts): Sliced<StorageReport> {
  const { defaultRetention, diskBudget = null } = storagePolicyOf(state);
  const pausedBecause = state.schedules.get('sweep')?.pausedBecause ?? null;
  const { tenants, excessBytes } = yield* planSweep(state, nowMs, disk, {
    hasAll: true,
    keepsAll: pausedBecause !== null,
  });
  const rates = yield* slicedMap(tenants, ({ holding }) => measureGrowth(holding, nowMs));
  const expectedDays = yield* forecastDaysKept(tenants, rates, disk);
  const finite = (value = Number.NaN): number | null => (Number.isFinite(value) ? value : null);
  const namespaces = yield* slicedMap(tenants, (tenant, at): NamespaceStorage => {
    const { namespace, holding } = tenant;
    const [oldest] = holding.days.keys();
    const marksBytes = disk.marksBytes.get(namespace.id) ?? 0;
    return {
      name: namespace.name,
      bytes: holding.bytes + (disk.fixedBytes.get(namespace.id) ?? 0),
      marksBytes,
      shareBytes: diskBudget === null ? null : tenant.shareBytes,
      weight: weightOf(namespace),
      oldestDay: oldest === undefined ? null : dateOf(oldest),
      bytesPerDay: Math.round(rates[at] as number),
      retention: tenant.retention ?? null,
      expectedDays: finite(expectedDays[at]),
      isRefused: excessBytes > 0 && isOverShare(tenant),
    };
  });
  return {
    defaultRetention: defaultRetention ?? null,
    diskBudget,
    budgetBytes: finite(disk.budgetBytes),
    roomBytes: finite(disk.roomBytes),
    usedBytes: disk.usedBytes,
    use: disk.use,
    freeBytes: disk.space.freeBytes,
    pausedBecause,
    namespaces: yield* slicedSort(namespaces, (a, b) => (a.name < b.name ? -1 : 1)),
  };
}
