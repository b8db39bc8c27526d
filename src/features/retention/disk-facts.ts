import { inSlices, slicedMap } from '../../base/jobs/slices.js';
import { headroomOf, journalRoomOf, type Measurement, parseBudget } from '../../storage/disk/disk-budget.js';
import type { StoreWith } from '../../storage/interfaces.js';
import { namespacePartsOf } from '../../storage/state/catalog.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import { valuesUnder } from '../../storage/state/sorted-map.js';
import type { State } from '../../storage/state/state.js';
import {
  MONITOR_NAMESPACES,
  ROLLUPS_NAMESPACE,
  SYSTEM_NAMESPACES,
} from '../../storage/state/system-namespaces.js';
import { ROLLUP_WEIGHTS } from '../../storage/state/watermarks.js';

/** The most that one dedup mark is charged. Otherwise the first few would pay for RocksDB's fixed overhead. */
const MARK_BYTES_MAX = 128;

/** What the fair share needs to know of the disk. */
export interface DiskFacts extends Measurement {
  /** Infinity without a budget. */
  readonly budgetBytes: number;
  /** What the namespaces share: the budget, less its headroom and the lasting files that are no tenant's. */
  readonly roomBytes: number;
  /** The size of each namespace's dedup marks, by its id. */
  readonly marksBytes: ReadonlyMap<number, number>;
  /** A namespace's marks and its part of the rollups. They count toward its share, and cannot be evicted. */
  readonly fixedBytes: ReadonlyMap<number, number>;
}

/** The most that each of `_metrics`, `_queries` and `_traces` may take, so that they cannot crowd out the tenants. */
export function monitorBytesMaxOf(state: State, { env, budget }: StoreWith<'env' | 'budget'>): number {
  const { monitorBytesMax = env.settings.monitorBytesMax } = storagePolicyOf(state);
  return Math.min(monitorBytesMax, budget.headroomBytes / MONITOR_NAMESPACES.length);
}

/** Rollups share files, so each namespace is charged by how much it has put in. */
function apportionRollups({ catalog, counters, namespaces }: State): [id: number, bytes: number][] {
  const weights = [...valuesUnder(counters, ROLLUP_WEIGHTS)];
  const bytesPerWeight =
    namespacePartsOf(catalog, ROLLUPS_NAMESPACE.id).bytes / weights.reduce((sum, { last }) => sum + last, 0);
  return weights
    .map(({ id, last }): [number, number] => [
      Number(id.slice(ROLLUP_WEIGHTS.length)),
      Math.floor(last * bytesPerWeight),
    ])
    .filter(([id]) => namespaces.has(id));
}

export async function measureDisk(
  store: StoreWith<'env' | 'budget' | 'marks'>,
  state: State,
): Promise<DiskFacts> {
  const { budget, marks } = store;
  const measurement = await budget.measure();
  const { use, space } = measurement;
  const { diskBudget } = storagePolicyOf(state);
  const budgetBytes =
    diskBudget === undefined ? Number.POSITIVE_INFINITY : parseBudget(diskBudget, space.totalBytes);
  const counts = [...marks.counts()];
  const bytesPerMark = Math.min(
    use.marks / counts.reduce((sum, [, count]) => sum + count, 0),
    MARK_BYTES_MAX,
  );
  const marksBytes = new Map<number, number>();
  const fixedBytes = new Map<number, number>();
  const chargeMarks = ([id, count]: [number, number]): void => {
    if (!state.namespaces.has(id)) return;
    for (const sizes of [marksBytes, fixedBytes]) sizes.set(id, Math.floor(count * bytesPerMark));
  };
  await inSlices(store.env.host.clock, slicedMap(counts, chargeMarks));
  for (const [id, bytes] of apportionRollups(state)) fixedBytes.set(id, (fixedBytes.get(id) ?? 0) + bytes);
  const charged = [...fixedBytes.values()].reduce((sum, bytes) => sum + bytes, 0);
  // Monitoring rows beyond their limit are about to be dropped, so they do not count.
  const lastingBytes = (own: Namespace): number =>
    Math.min(
      namespacePartsOf(state.catalog, own.id).bytes,
      MONITOR_NAMESPACES.includes(own) ? monitorBytesMaxOf(state, store) : Number.POSITIVE_INFINITY,
    );
  const ownParts = SYSTEM_NAMESPACES.reduce((sum, own) => sum + lastingBytes(own), 0);
  const overhead = use.state + use.reserve + use.other + use.marks + ownParts - charged;
  const keptFree = headroomOf(budgetBytes) + journalRoomOf(budgetBytes, use.state);
  const roomBytes =
    diskBudget === undefined ? budgetBytes : Math.max(0, Math.floor(budgetBytes - keptFree - overhead));
  return { ...measurement, budgetBytes, roomBytes, marksBytes, fixedBytes };
}
