import { isDiskFull } from '../../base/errors/tallyhouse-error.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { Job } from '../../base/jobs/job.js';
import { inSlices, type Sliced } from '../../base/jobs/slices.js';
import { FOREVER, retentionMs } from '../../base/model/retention.js';
import { DAY_MS, dayOf } from '../../base/model/time.js';
import { type Actor, mayManage, OWNER } from '../../db/access/actor.js';
import type { CompactedStore } from '../../storage/compaction/rewriter.js';
import { sharedBytesOf } from '../../storage/disk/disk-budget.js';
import { type StoreWith, withSnapshot } from '../../storage/interfaces.js';
import { DAYS_PER_NAMESPACE } from '../../storage/parts/part-plan.js';
import { PauseGuard } from '../../storage/pause-guard.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import { isSystemNamespace } from '../../storage/state/system-namespaces.js';
import { type Expiry, expireAttachedDays, listExpiries } from '../attach/index.js';
import { type DiskFacts, measureDisk } from './disk-facts.js';
import { dropDays, plannedOf } from './drop-days.js';
import type { SweepResult } from './results.js';
import { type DropReason, planSweep, type SweepPlan } from './sweep-plan.js';
import { type DayOutcome, summarizeSweep } from './sweep-result.js';
import { listUnflushedDays } from './unflushed-days.js';

type SweptStore = CompactedStore & StoreWith<'marks' | 'maintenance'>;

/** Rewriting a pack frees a little less than its days' share of it, so a budget may need another round. */
const ROUNDS_MAX = 4;
const DOWNTIME_MS_MAX = 7 * DAY_MS;
const PAUSED = 'Automatic sweeps are paused. Check with "tallyhouse sweep --dry-run"; a sweep resumes them';

/** The plan of the latest sweep. Until the next one, it decides which writes the disk budget refuses. */
export interface LatestSweep {
  readonly plan: SweepPlan;
  readonly disk: DiskFacts;
  readonly atMs: number;
  readonly keepsAll: boolean;
}

/** Runs sweeps, by the clock, on request, and when a write finds the budget full. They never overlap. */
export class Sweeper {
  latest: LatestSweep | undefined;
  readonly #store: SweptStore;
  readonly #job: Job;
  readonly #pausable: PauseGuard;

  constructor(store: SweptStore) {
    const { settings } = store.env;
    this.#store = store;
    this.#pausable = new PauseGuard(store, 'sweep', DOWNTIME_MS_MAX, PAUSED);
    const sweep = async (): Promise<number> => {
      if (await this.#mayRunByItself()) await this.#sweep(SYSTEM_ID, false);
      return settings.sweepIntervalMs;
    };
    this.#job = new Job('sweep', store.env, sweep, ['sweep', 'merge']);
    this.#job.schedule(settings.sweepIntervalMs);
  }

  /** Sweeps now, and resumes automatic sweeps if they are paused. */
  sweep(tokenId: string): Promise<SweepResult> {
    return this.#job.inTurn(async () => {
      await this.#pausable.resume(tokenId);
      await this.#flushIfItMatters(this.#store.metastore.applied);
      return this.#sweep(tokenId, false);
    });
  }

  /** Flushes, if that makes a preview under the policies that `assume` gives the state more exact. */
  async prepareForPreview(assume: (state: State) => Sliced<State>, actor: Actor): Promise<void> {
    const { env, metastore } = this.#store;
    // A flush writes every tenant's rows, so a manager who could ask for one would fill the store with small parts.
    if (actor.admin)
      await this.#flushIfItMatters(await inSlices(env.host.clock, assume(metastore.applied), actor));
  }

  /** What a sweep would delete under the policies that `assume` gives the state, of the namespaces that the actor manages. */
  async preview(assume: (state: State) => Sliced<State>, actor: Actor = OWNER): Promise<SweepResult> {
    const store = this.#store;
    const { clock } = store.env.host;
    await this.prepareForPreview(assume, actor);
    return withSnapshot(store.metastore, async (snapshot) => {
      const assumed = await inSlices(clock, assume(snapshot.state), actor);
      const disk = await measureDisk(store, assumed);
      const plan = await inSlices(
        clock,
        planSweep(assumed, clock.now(), disk, { hasAll: !actor.admin }),
        actor,
      );
      const tenants = plan.tenants.filter(({ namespace }) => mayManage(actor, namespace.name));
      const unflushed = await inSlices(clock, listUnflushedDays(snapshot, tenants), actor);
      const expiries = listExpiries(assumed, clock.now()).filter(({ namespace }) =>
        mayManage(actor, namespace.name),
      );
      return inSlices(clock, summarizeSweep({ tenants, unflushed }, expiries), actor);
    });
  }

  /**
   * Flushes and sweeps, unless `isNeeded` is false by the time that its turn comes. Returns whether room is still
   * needed.
   */
  makeRoom(isNeeded: (isAfterSweep: boolean) => boolean): Promise<boolean> {
    return this.#job.inTurn(async () => {
      if (!isNeeded(false)) return false;
      const store = this.#store;
      await store.maintenance.flush().catch(unlessDiskFull);
      if (sharedBytesOf(store.metastore.applied) > store.budget.headroomBytes / 8)
        await store.maintenance
          .inTurn('merge', () => store.maintenance.splitSharedParts())
          .then(() => store.maintenance.checkpoint(), unlessDiskFull);
      await this.#sweep(SYSTEM_ID, !(await this.#mayRunByItself()));
      return isNeeded(true);
    });
  }

  /** Runs `work` while the namespace takes no rows, unless its policy changes meanwhile. */
  whileClosed<T>(namespace: Namespace, work: () => Promise<T>): Promise<T> {
    const close = (before: number): Promise<State> =>
      this.#store.metastore.administer(SYSTEM_ID, () => ({
        entry: { kind: 'close', closed: [{ ...plannedOf(namespace), before }] },
        acts: [],
      }));
    // If a crash leaves the namespace closed, the next sweep opens it.
    return this.#job.inTurn(() =>
      close(DAYS_PER_NAMESPACE)
        .then(work)
        .finally(() => close(0)),
    );
  }

  close(): Promise<void> {
    return this.#job.close();
  }

  #hasPolicy(): boolean {
    const state = this.#store.metastore.applied;
    const { defaultRetention, diskBudget } = storagePolicyOf(state);
    if (diskBudget !== undefined || Number.isFinite(retentionMs(defaultRetention))) return true;
    for (const { retention, closedBefore } of state.namespaces.values())
      if (closedBefore !== undefined || (retention && retention !== FOREVER)) return true;
    return false;
  }

  async #mayRunByItself(): Promise<boolean> {
    if (!Number.isFinite(this.#store.env.settings.sweepIntervalMs)) return false;
    if (this.#hasPolicy()) return this.#pausable.mayRun();
    this.#pausable.trustClock();
    return false;
  }

  /**
   * A plan sees only parts, so flush first if the head could change it. On a full disk the sweep goes on without the
   * flush.
   */
  async #flushIfItMatters(assumed: State): Promise<void> {
    const today = dayOf(this.#store.env.host.clock.now());
    const matters = await withSnapshot(this.#store.metastore, ({ head }) =>
      [...head.namespaceIds()].some(
        (id) => !isSystemNamespace(id) && head.blocksOf(id).some(({ day }) => day < today),
      ),
    );
    if (matters || storagePolicyOf(assumed).diskBudget !== undefined)
      await this.#store.maintenance.flush().catch(unlessDiskFull);
  }

  async #plan(isPaused: boolean): Promise<LatestSweep> {
    const store = this.#store;
    const disk = await measureDisk(store, store.metastore.applied);
    const atMs = store.env.host.clock.now();
    // The clock may have jumped while this sweep was under way.
    const keepsAll = isPaused || this.#pausable.hasClockJumped;
    const plan = await inSlices(
      store.env.host.clock,
      planSweep(store.metastore.applied, atMs, disk, { keepsAll }),
    );
    return { plan, disk, atMs, keepsAll };
  }

  /**
   * Logs what was dropped. A budget that is too small deletes history within a minute, and the operator should see
   * that.
   */
  #record(droppedNow: readonly DayOutcome<DropReason>[]): void {
    const { instruments, logger } = this.#store.env;
    for (const [reason, outcomes] of groupBy(droppedNow, (outcome) => outcome.reason)) {
      const rows = outcomes.reduce((sum, { stored }) => sum + stored.rows, 0);
      const namespaces = new Set(outcomes.map(({ namespace }) => namespace.id)).size;
      instruments.counters.rowsDropped += rows;
      logger.info({ reason, namespaces, days: outcomes.length, rows }, 'Deleted old days; _audit lists them');
    }
  }

  #sweep(tokenId: string, isPaused: boolean): Promise<SweepResult> {
    const store = this.#store;
    return store.env.instruments.time('sweep', async () => {
      store.metastore.requireWritable();
      // Measuring shrinks a reserve file made before the budget was set. Otherwise tenants would lose days to make
      // room for it.
      if (store.budget.isSet) await store.room.measure()?.catch(() => {});
      let dropped: DayOutcome<DropReason>[] = [];
      let expired: Expiry[] = [];
      for (let round = 1; ; round++) {
        const latest = await this.#plan(isPaused);
        this.latest = latest;
        const droppedNow = await dropDays(store, tokenId, latest.plan);
        if (!latest.keepsAll) expired = expired.concat(await expireAttachedDays(store, tokenId, latest.atMs));
        dropped = dropped.concat(droppedNow);
        this.#record(droppedNow);
        // Free expired marks first, or the next plan would evict rows in their place. The marks' own job reports a
        // failure.
        if (droppedNow.length > 0 && store.budget.isSet) await store.marks.reclaim().catch(() => {});
        if (droppedNow.length === 0 || !store.budget.isSet || round === ROUNDS_MAX)
          return inSlices(store.env.host.clock, summarizeSweep(latest.plan, expired, dropped));
      }
    });
  }
}

function unlessDiskFull(error: unknown): void {
  if (!isDiskFull(error)) throw error;
}
