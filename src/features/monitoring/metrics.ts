import type { Counters } from '../../base/observe/instruments.js';
import type { LatencySummary } from '../../base/observe/latency-samples.js';
import type { Stage } from '../../base/observe/stages.js';
import { type Backlog, type StoreWith, withSnapshot } from '../../storage/interfaces.js';
import { tenantParts } from '../../storage/state/catalog.js';
import { findLastMarginMs } from '../billing/index.js';

export type MeasuredStore = StoreWith<'env' | 'metastore' | 'parts' | 'budget' | 'marks' | 'maintenance'>;

export interface StageMetrics extends LatencySummary {
  /** Since the store was opened; the sum is in microseconds. */
  readonly total: { readonly count: number; readonly sum: number };
}

export interface Gauges extends Backlog {
  readonly namespaces: number;
  readonly parts: number;
  readonly sharedParts: number;
  readonly damagedParts: number;
  /** On disk, with the product's own. */
  readonly partBytes: number;
  /** Of the local copies of parts that are in a bucket. */
  readonly cacheBytes: number;
  readonly following: 0 | 1;
  readonly marksBytes: number;
  readonly diskBytes: number;
  readonly diskFreeBytes: number;
  /** 0 without one. */
  readonly diskBudgetBytes: number;
  readonly sweepsPaused: 0 | 1;
  readonly erasuresPending: number;
  readonly billingPaused: 0 | 1;
  /** By how much the last day's work that is done beat its deadline. NaN before the first. */
  readonly billingMarginSeconds: number;
  readonly alertsFiring: number;
  readonly deliveriesRefused: number;
  /** Background jobs that have made no progress for `jobStallMs`. */
  readonly jobsStalled: number;
}

export interface Metrics {
  /** Of the last minute. */
  readonly stages: Readonly<Record<Stage, StageMetrics>>;
  readonly gauges: Gauges;
  /** Since the store was opened. */
  readonly counters: Readonly<
    Counters & { marksIteratorSkips: number; fetchedBytes: number; engineStalls: number }
  >;
}

/** The gauges and the counters. It costs the same however much is stored. */
export async function collectLevels(store: MeasuredStore): Promise<Omit<Metrics, 'stages'>> {
  const { marks, budget } = store;
  const { instruments, settings } = store.env;
  const { bucket } = store.parts;
  // A failure of the dedup index must not hide the other figures.
  const { bytes, iteratorSkips } = await marks
    .stats()
    .catch(() => ({ bytes: Number.NaN, iteratorSkips: Number.NaN }));
  const disk = await budget.measure().catch(() => undefined);
  return withSnapshot(
    store.metastore,
    ({ state, state: { namespaces, catalog, damagedParts, schedules, erasures, firings, retries } }) => ({
      gauges: {
        namespaces: namespaces.size,
        parts: tenantParts(catalog),
        sharedParts: catalog.sharedParts.size,
        damagedParts: damagedParts.size,
        partBytes: catalog.bytes,
        cacheBytes: bucket?.cache.bytes ?? 0,
        following: store.metastore.isFollower ? 1 : 0,
        marksBytes: bytes,
        diskBytes: disk?.usedBytes ?? Number.NaN,
        diskFreeBytes: disk?.space.freeBytes ?? Number.NaN,
        diskBudgetBytes: Number.isFinite(budget.bytes) ? budget.bytes : 0,
        sweepsPaused: schedules.get('sweep')?.pausedBecause === undefined ? 0 : 1,
        erasuresPending: [...erasures.values()].filter(({ purgedAt }) => purgedAt === undefined).length,
        billingPaused: schedules.get('billing')?.pausedBecause === undefined ? 0 : 1,
        billingMarginSeconds: (findLastMarginMs(state) ?? Number.NaN) / 1000,
        alertsFiring: firings.size,
        deliveriesRefused: retries.size,
        jobsStalled: instruments.stalls.stalledJobs(settings.jobStallMs).length,
        ...store.maintenance.backlog,
      },
      counters: {
        ...instruments.counters,
        engineStalls: instruments.stalls.engineStalls,
        marksIteratorSkips: iteratorSkips,
        fetchedBytes: bucket?.fetchedBytes ?? 0,
      },
    }),
  );
}

export async function collectMetrics(store: MeasuredStore): Promise<Metrics> {
  const stages = Object.entries(store.env.instruments.stages).map(([stage, recorder]) => [
    stage,
    { ...recorder.summary(), total: recorder.total() },
  ]);
  return { stages: Object.fromEntries(stages), ...(await collectLevels(store)) };
}
