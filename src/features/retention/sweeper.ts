import { isDiskFull } from '../../base/errors/tallyhouse-error.js';
import { groupBy } from '../../base/jobs/group-by.js';
import { Job } from '../../base/jobs/job.js';
import { inSlices, type Sliced } from '../../base/jobs/slices.js';
import { FOREVER, retentionMs } from '../../base/model/retention.js';
import { DAY_MS, dayOf } from '../../base/model/time.js';
import { sharedBytesOf } from '../../storage/disk/disk-budget.js';
import { DAYS_PER_NAMESPACE } from '../../storage/parts/part-plan.js';
import { Pausable } from '../../storage/pausable.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { isOwnNamespace } from '../../storage/state/own-namespaces.js';
import { storagePolicyOf } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import type { Store } from '../../storage/store.js';
import { withSnapshot } from '../../storage/workshop.js';
import { expireAttachedDays } from '../attach/expire.js';
import type { DiskFacts } from './disk-facts.js';
import { measureDisk } from './disk-facts.js';
import { dropDays, plannedOf } from './drop-days.js';
import type { SweepResult } from './results.js';
import type { DropReason, SweepPlan } from './sweep-plan.js';
import { planSweep } from './sweep-plan.js';
import type { Fate } from './sweep-result.js';
import { sweepResultOf } from './sweep-result.js';

/** Rewriting a pack frees a little less than its days' share of it, so a budget may need another round. */
const ROUNDS_MAX = 4;
const DOWNTIME_MS_MAX = 7 * DAY_MS;
const PAUSED = 'Automatic sweeps are paused. Check with "tallyhouse sweep --dry-run"; a sweep resumes them';

/** The last plan that was carried out, by which writes are judged until the next. */
export interface Standing {
  readonly plan: SweepPlan;
  readonly disk: DiskFacts;
  readonly atMs: number;
  readonly keepsAll: boolean;
}

/** Runs sweeps, by the clock, on request, and when a write finds the budget full. They never overlap. */
export class Sweeper {
  standing: Standing | undefined;
  readonly #store: Store;
  readonly #job: Job;
  readonly #pausable: Pausable;

  constructor(store: Store) {
    const { settings } = store.workshop;
    this.#store = store;
    this.#pausable = new Pausable(store, 'sweep', DOWNTIME_MS_MAX, PAUSED);
    const sweep = async (): Promise<number> => {
      if (await this.#mayRunByItself()) await this.#sweep(SYSTEM_ID, false);
      return settings.sweepIntervalMs;
    };
    this.#job = new Job('sweep', store.workshop, sweep, ['sweep', 'merge']);
    this.#job.schedule(settings.sweepIntervalMs);
  }

  /** It ends a pause. */
  sweep(tokenId: string): Promise<SweepResult> {
    return this.#job.inTurn(async () => {
      await this.#pausable.resume(tokenId);
      await this.#flushIfItMatters(this.#store.applied);
      return this.#sweep(tokenId, false);
    });
  }

  /** What a sweep would delete under the policies that `assume` gives the state. */
  async preview(assume: (state: State) => Sliced<State>): Promise<SweepResult> {
    const store = this.#store;
    const { clock } = store.workshop.host;
    await this.#flushIfItMatters(await inSlices(clock, assume(store.applied)));
    const assumed = await inSlices(clock, assume(store.applied));
    const disk = await measureDisk(store.workshop, assumed);
    const plan = await inSlices(clock, planSweep(assumed, clock.now(), disk));
    return inSlices(clock, sweepResultOf(plan));
  }

  /** Empties the log and evicts, if `isNeeded` still holds at its turn. It answers whether that holds afterwards. */
  makeRoom(isNeeded: (isAfterSweep: boolean) => boolean): Promise<boolean> {
    return this.#job.inTurn(async () => {
      if (!isNeeded(false)) return false;
      const store = this.#store;
      await store.upkeep.flush().catch(unlessDiskFull);
      if (sharedBytesOf(store.applied) > store.workshop.budget.headroomBytes / 8)
        await store.upkeep
          .inTurn('merge', () => store.upkeep.splitSharedParts())
          .then(() => store.upkeep.checkpoint(), unlessDiskFull);
      await this.#sweep(SYSTEM_ID, !(await this.#mayRunByItself()));
      return isNeeded(true);
    });
  }

  /** Runs `work` while the namespace takes no rows, unless its policy changes meanwhile. */
  whileClosed<T>(namespace: Namespace, work: () => Promise<T>): Promise<T> {
    const close = (before: number): Promise<State> =>
      this.#store.administer(SYSTEM_ID, () => ({
        entry: { kind: 'close', closed: [{ ...plannedOf(namespace), before }] },
        acts: [],
      }));
    // What a crash leaves closed, the next sweep opens.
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
    const state = this.#store.applied;
    const { defaultRetention, diskBudget } = storagePolicyOf(state);
    if (diskBudget !== undefined || Number.isFinite(retentionMs(defaultRetention))) return true;
    for (const { retention, closedBefore } of state.namespaces.values())
      if (closedBefore !== undefined || (retention && retention !== FOREVER)) return true;
    return false;
  }

  async #mayRunByItself(): Promise<boolean> {
    if (!Number.isFinite(this.#store.workshop.settings.sweepIntervalMs)) return false;
    if (this.#hasPolicy()) return this.#pausable.mayRun();
    this.#pausable.trustClock();
    return false;
  }

  /** A plan sees only parts. A full disk must still be able to lose those. */
  async #flushIfItMatters(assumed: State): Promise<void> {
    const today = dayOf(this.#store.workshop.host.clock.now());
    const matters = await withSnapshot(this.#store, ({ head }) =>
      [...head.namespaceIds()].some(
        (id) => !isOwnNamespace(id) && head.blocksOf(id).some(({ day }) => day < today),
      ),
    );
    if (matters || storagePolicyOf(assumed).diskBudget !== undefined)
      await this.#store.upkeep.flush().catch(unlessDiskFull);
  }

  async #plan(isPaused: boolean): Promise<Standing> {
    const store = this.#store;
    const disk = await measureDisk(store.workshop, store.applied);
    const atMs = store.workshop.host.clock.now();
    // The clock may have jumped while this sweep was under way.
    const keepsAll = isPaused || this.#pausable.hasClockJumped;
    const plan = await inSlices(
      store.workshop.host.clock,
      planSweep(store.applied, atMs, disk, { keepsAll }),
    );
    return { plan, disk, atMs, keepsAll };
  }

  /** A budget that is too small takes history within a minute, which the log should show. */
  #record(went: readonly Fate<DropReason>[]): void {
    const { instruments, logger } = this.#store.workshop;
    for (const [reason, fates] of groupBy(went, (fate) => fate.reason)) {
      const rows = fates.reduce((sum, { stored }) => sum + stored.rows, 0);
      const namespaces = new Set(fates.map(({ namespace }) => namespace.id)).size;
      instruments.counters.rowsDropped += rows;
      logger.info({ reason, namespaces, days: fates.length, rows }, 'Deleted old days; _audit lists them');
    }
  }

  #sweep(tokenId: string, isPaused: boolean): Promise<SweepResult> {
    const store = this.#store;
    return store.workshop.instruments.time('sweep', async () => {
      store.requireWritable();
      // This shrinks a reserve from before the budget, which would otherwise cost tenants their days.
      if (store.workshop.budget.isSet) await store.workshop.room.measure()?.catch(() => {});
      let dropped: Fate<DropReason>[] = [];
      for (let round = 1; ; round++) {
        const standing = await this.#plan(isPaused);
        this.standing = standing;
        const went = await dropDays(store, tokenId, standing.plan);
        if (!standing.keepsAll) await expireAttachedDays(store, tokenId, standing.atMs);
        dropped = dropped.concat(went);
        this.#record(went);
        // The next plan must not evict rows for marks that can go. If they cannot be written, their own job says so.
        if (went.length > 0 && store.workshop.budget.isSet)
          await store.workshop.marks.reclaim().catch(() => {});
        if (went.length === 0 || !store.workshop.budget.isSet || round === ROUNDS_MAX)
          return inSlices(store.workshop.host.clock, sweepResultOf(standing.plan, dropped));
      }
    });
  }
}

function unlessDiskFull(error: unknown): void {
  if (!isDiskFull(error)) throw error;
}
