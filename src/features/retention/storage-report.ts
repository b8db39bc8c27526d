import { type Sliced, slicedMap, slicedSort } from '../../base/jobs/slices.js';
import { FOREVER, retentionMs } from '../../base/model/retention.js';
import { DAY_MS, dateOf, dayOf } from '../../base/model/time.js';
import { DAYS_PER_NAMESPACE } from '../../storage/parts/part-plan.js';
import type { NamespaceParts } from '../../storage/state/catalog.js';
import { type Namespace, weightOf } from '../../storage/state/namespace.js';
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

/** The day from which holds keep all days: 0 if they keep every day, and Infinity if each has an end. */
function findEndlessHoldStart({ holds = [] }: Namespace): number {
  const starts = holds.map(({ fromMs = 0, toMs }) =>
    toMs === undefined ? dayOf(fromMs) : Number.POSITIVE_INFINITY,
  );
  return Math.min(...starts);
}

/** The days that each tenant keeps once all have reached their retention or their share. */
function* forecastDaysKept(
  tenants: readonly Tenant[],
  rates: readonly number[],
  disk: DiskFacts,
  today: number,
): Sliced<number[]> {
  const fixedBytes = ({ namespace, spared }: Tenant): number =>
    (disk.fixedBytes.get(namespace.id) ?? 0) + bytesOfDays(spared);
  const keepsAll = ({ namespace, retention }: Tenant): boolean =>
    retention === FOREVER || namespace.minRetention === FOREVER || findEndlessHoldStart(namespace) === 0;
  /** The newest days, which a hold without an end keeps. The budget takes only from those before them. */
  const newestHeld = ({ namespace, holding }: Tenant): { days: number; bytes: number } => {
    const first = findEndlessHoldStart(namespace);
    if (first > today) return { days: 0, bytes: 0 };
    return { days: today - first, bytes: bytesOfDays(storedDays(holding, first, DAYS_PER_NAMESPACE)) };
  };
  const claims = yield* slicedMap(tenants, (tenant, at): Claim => {
    const { namespace, retention, bytes } = tenant;
    const rate = rates[at] ?? 0;
    const weight = weightOf(namespace);
    // A namespace that keeps all new days has no final size, so it counts at today's size.
    if (keepsAll(tenant)) return { demand: bytes, floor: bytes, weight };
    if (Number.isFinite(findEndlessHoldStart(namespace)))
      return { demand: bytes, floor: Math.min(bytes, fixedBytes(tenant) + newestHeld(tenant).bytes), weight };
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
    const held = newestHeld(tenant);
    const days = held.days + Math.max(0, Math.floor((share - fixedBytes(tenant) - held.bytes) / rate));
    return Math.max(minRetention ? daysOf(minRetention) : 0, Math.min(days, daysOf(tenant.retention)));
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
  const expectedDays = yield* forecastDaysKept(tenants, rates, disk, dayOf(nowMs));
  const finite = (value = Number.NaN): number | null => (Number.isFinite(value) ? value : null);
  const namespaces = yield* slicedMap(tenants, (tenant, at): NamespaceStorage => {
    const { namespace, holding } = tenant;
    const [oldest] = holding.days.keys();
    const heldFrom = findEndlessHoldStart(namespace);
    const marksBytes = disk.marksBytes.get(namespace.id) ?? 0;
    return {
      name: namespace.name,
      bytes: holding.bytes + (disk.fixedBytes.get(namespace.id) ?? 0),
      marksBytes,
      shareBytes: diskBudget === null ? null : tenant.shareBytes,
      isOverShare: tenant.going.budget.length > 0 || isOverShare(tenant),
      weight: weightOf(namespace),
      oldestDay: oldest === undefined ? null : dateOf(oldest),
      bytesPerDay: Math.round(rates[at] as number),
      retention: tenant.retention ?? null,
      expectedDays: finite(expectedDays[at]),
      isCutShort: (expectedDays[at] as number) < daysOf(tenant.retention),
      holds: namespace.holds?.length ?? 0,
      heldFrom: heldFrom > 0 && Number.isFinite(heldFrom) ? dateOf(heldFrom) : null,
      isRefused: excessBytes > 0 && isOverShare(tenant),
    };
  });
  return {
    defaultRetention: defaultRetention ?? null,
    diskBudget,
    budgetBytes: finite(disk.budgetBytes),
    roomBytes: finite(disk.roomBytes),
    usedBytes: disk.usedBytes,
    usedShare: Number.isFinite(disk.budgetBytes) ? disk.usedBytes / disk.budgetBytes : null,
    bytesPerDay: namespaces.reduce((sum, { bytesPerDay }) => sum + bytesPerDay, 0),
    use: disk.use,
    freeBytes: disk.space.freeBytes,
    pausedBecause,
    namespaces: yield* slicedSort(namespaces, (a, b) => (a.name < b.name ? -1 : 1)),
  };
}
