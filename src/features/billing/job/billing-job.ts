import { z } from 'zod';
import type { Engine } from '../../../base/engine/engine.js';
import { checkObject } from '../../../base/errors/checked-object.js';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { shown } from '../../../base/errors/wording.js';
import { Job } from '../../../base/jobs/job.js';
import { durationMs } from '../../../base/model/duration.js';
import { DAY_MS } from '../../../base/model/time.js';
import type { QueryRunner } from '../../../db/query/query-runner.js';
import { PauseGuard } from '../../../storage/pause-guard.js';
import { SYSTEM_ID } from '../../../storage/state/audit.js';
import { billingSettingsOf } from '../billing-policy.js';
import { SUBJECT } from '../customers/definitions.js';
import { LOCAL_TIME, localTimeMs } from '../plans/periods.js';
import type { Meter, Run } from '../records.js';
import type { RollupFailure } from '../rollups/roll-up.js';
import { RollupLanes, type Share, sumResults, type WithEngine } from '../rollups/rollup-lanes.js';
import { closeGap, type ResumeRequest, requireNoGap } from '../statements/resume.js';
import { BillingRun, type BillingStore, type RunOptions } from './billing-run.js';
import { type JobEngine, withJobEngine } from './job-engine.js';
import { hasBilling, scheduleAt } from './run-schedule.js';

/**
 * After a shorter downtime the job catches up by itself. After a longer one it pauses, since the clock may be
 * wrong.
 */
const DOWNTIME_MS_MAX = 62 * DAY_MS;
const PAUSED = 'Billing is paused. "tallyhouse billing status" says how to resume it';

export interface CloseRequest {
  /** Only this one's periods. */
  readonly customer?: string;
  /** Only those that have ended by this UTC time. */
  readonly until?: string;
  /** Closes the statements that are held, and makes their usage that has no price free. */
  readonly unpricedAsFree?: boolean;
  /** Gives the corrections and one-off lines that wait for a next statement one of their own. */
  readonly corrections?: boolean;
}

export const CLOSE_REQUEST = z.strictObject({
  customer: SUBJECT.optional(),
  until: LOCAL_TIME.optional(),
  unpricedAsFree: z.boolean().optional(),
  corrections: z.boolean().optional(),
});

/** Starts an engine that calls `onProgress` as its queries advance. */
type NewEngine = (onProgress: () => void) => Engine;

export type MeterTest = (meter: Meter) => boolean;

/** Thrown out of a change to make it give up the job's turn, while these shares are rolled up in the background. */
class LargeRollups extends Error {
  readonly shares: readonly Share[];

  constructor(shares: readonly Share[]) {
    super();
    this.shares = shares;
  }
}

/**
 * The daily job: it rolls up, then closes what is due. Runs and changes of meters, plans or customers take turns,
 * so none sees another half done.
 */
export class BillingJob {
  readonly #store: BillingStore;
  readonly #queries: QueryRunner;
  readonly #newEngine: NewEngine;
  readonly #job: Job;
  readonly #pausable: PauseGuard;
  readonly #lanes: RollupLanes;
  /** The scheduled runs that have not ended, by the day that they were due on. */
  readonly #scheduledRuns = new Map<number, Promise<unknown>>();

  constructor(store: BillingStore, queries: QueryRunner, newEngine: NewEngine) {
    const { settings } = store.env;
    this.#store = store;
    this.#queries = queries;
    this.#newEngine = newEngine;
    this.#pausable = new PauseGuard(store, 'billing', DOWNTIME_MS_MAX, PAUSED);
    this.#job = new Job('billing job', store.env, () =>
      this.#runIfDue().then(() => settings.billingIntervalMs),
    );
    this.#lanes = new RollupLanes(store, this.#job, this.#withEngine);
    this.#job.schedule(settings.billingIntervalMs);
  }

  /** Runs now, as the schedule would. It also ends a pause that a jump of the clock has caused. */
  run(tokenId: string): Promise<Run> {
    return this.#runOnCommand(tokenId, (nowMs) => ({ dueByMs: this.#dueByMs(nowMs) }));
  }

  /** Runs now, and closes ended periods without waiting for their grace, backdated ones too. */
  async closePeriods(tokenId: string, request: CloseRequest): Promise<Run> {
    const { customer, until, unpricedAsFree, corrections } = checkObject(CLOSE_REQUEST, request);
    const run = await this.#runOnCommand(tokenId, (nowMs) => ({
      customer,
      unpricedAsFree,
      corrections,
      includesBackdated: true,
      dueByMs: until === undefined ? nowMs : Math.min(nowMs, localTimeMs(until, 'UTC')),
    }));
    // Only the run finds out whether a subject that is not listed has usage.
    const { customers, accounts } = this.#store.metastore.applied;
    if (
      customer === undefined ||
      run.failures.length > 0 ||
      customers.has(customer) ||
      accounts.has(customer)
    )
      return run;
    throw new TallyhouseError(
      'not-found',
      `${shown(customer)} is not a listed customer, and has no usage to bill.`,
    );
  }

  /** Closes a customer's periods up to its end, which may be minutes away. If billing is paused, a later run does. */
  async closeLastPeriod(tokenId: string, customer: string, endMs: number): Promise<void> {
    if (this.#store.metastore.applied.schedules.get('billing')?.pausedBecause !== undefined) return;
    await this.#runOnCommand(tokenId, () => ({ customer, dueByMs: endMs }));
  }

  /** Ends the pause that follows a restore or a salvage. */
  resume(tokenId: string, request: ResumeRequest): Promise<void> {
    return this.#job.inTurn(async () => {
      await this.#lanes.trackSettlement(() =>
        this.#withEngine(({ reader }) => closeGap(this.#store, reader, tokenId, request), 'turn'),
      );
      if (!request.hasMore) await this.#pausable.resume(tokenId);
    });
  }

  /** Rolls up meters whose rows are about to be deleted. It waits for large rollups outside the job's turn. */
  async rollUp(isWanted: MeterTest): Promise<readonly RollupFailure[]> {
    const { failures, left } = await this.#job.inTurn(() => this.#rollUpSmall(isWanted));
    return [...failures, ...(await this.#rollUpInBackground(left))];
  }

  /** Like `rollUp`, but only starts the large rollups. `finishRollups` waits for them. */
  async startRollUp(isWanted: MeterTest): Promise<void> {
    const { left } = await this.#job.inTurn(() => this.#rollUpSmall(isWanted));
    void this.#rollUpInBackground(left.filter((share) => !this.#lanes.isInBackground(share)));
  }

  /** Waits for the background rollups, and says whether there were any. */
  finishRollups(): Promise<boolean> {
    return this.#lanes.waitForBackground();
  }

  /**
   * Runs a change of meters or plans between runs. The change may call `rollUpFirst`, but only before it commits
   * anything: if that rollup is large, the change is aborted, the rollup runs in the background, and the change
   * runs again from its start.
   */
  async between<T>(change: (rollUpFirst: (isWanted: MeterTest) => Promise<void>) => Promise<T>): Promise<T> {
    let failures: readonly RollupFailure[];
    try {
      return await this.#job.inTurn(() =>
        change(async (isWanted) => {
          const { left } = await this.#rollUpSmall(isWanted);
          if (left.length > 0) throw new LargeRollups(left);
        }),
      );
    } catch (error) {
      if (!(error instanceof LargeRollups)) throw error;
      failures = await this.#rollUpInBackground(error.shares);
    }
    // Only the rows that came meanwhile are left, and a meter that has just failed is not tried again.
    const rollUpRest = async (isWanted: MeterTest): Promise<void> => {
      const failed = new Set(failures.map(({ meter }) => meter));
      const names = this.#metersWhere(isWanted).flatMap(({ id }) => (failed.has(id) ? [] : [id]));
      await this.#withEngine((engine) => this.#lanes.rollUpNow(engine, names), 'turn');
    };
    return this.#job.inTurn(() => change(rollUpRest));
  }

  /** Runs work between runs, with an engine of its own. */
  betweenWithEngine<T>(work: (engine: JobEngine) => Promise<T>): Promise<T> {
    return this.#job.inTurn(() => this.#withEngine(work, 'turn'));
  }

  async close(): Promise<void> {
    await this.#job.close();
    await Promise.allSettled([this.#lanes.waitForBackground(), ...this.#scheduledRuns.values()]);
  }

  #dueByMs(nowMs: number): number {
    return nowMs - durationMs(billingSettingsOf(this.#store.metastore.applied).periodGrace);
  }

  #metersWhere(isWanted: MeterTest): Meter[] {
    return [...this.#store.metastore.applied.meters.values()].filter(isWanted);
  }

  async #rollUpSmall(isWanted: MeterTest): Promise<{ failures: readonly RollupFailure[]; left: Share[] }> {
    const meters = this.#metersWhere(isWanted);
    if (meters.length === 0) return { failures: [], left: [] };
    return this.#withEngine((engine) => this.#lanes.rollUpSmall(engine, meters), 'turn');
  }

  async #rollUpInBackground(shares: readonly Share[]): Promise<readonly RollupFailure[]> {
    return sumResults(await Promise.all(shares.map((share) => this.#lanes.rollUpInBackground(share))))
      .failures;
  }

  async #runOnCommand(tokenId: string, closingAt: (nowMs: number) => RunOptions['closing']): Promise<Run> {
    const { finished } = await this.#job.inTurn(async () => {
      requireNoGap(this.#store.metastore.applied);
      await this.#pausable.resume(tokenId);
      const nowMs = this.#store.env.host.clock.now();
      const closing = closingAt(nowMs);
      const isPartial = closing.customer !== undefined || closing.dueByMs < this.#dueByMs(nowMs);
      return this.#startRun({ tokenId, trigger: 'command', isPartial, closing });
    });
    return finished;
  }

  async #runIfDue(): Promise<void> {
    const { host, logger, signal } = this.#store.env;
    if (!hasBilling(this.#store.metastore.applied)) return this.#pausable.trustClock();
    if (!(await this.#pausable.mayRun())) return;
    const nowMs = host.clock.now();
    const { day, nextRunAt, attempts } = scheduleAt(this.#store.metastore.applied, nowMs);
    if (nowMs < nextRunAt || this.#pausable.hasClockJumped || this.#scheduledRuns.has(day)) return;
    const trigger = attempts === 0 ? 'schedule' : 'retry';
    const closing = { dueByMs: this.#dueByMs(nowMs) };
    const { finished } = await this.#startRun({ tokenId: SYSTEM_ID, trigger, closing });
    const ended = finished
      .catch((err: unknown) => signal.aborted || logger.error({ err }, 'The billing job failed'))
      .finally(() => this.#scheduledRuns.delete(day));
    this.#scheduledRuns.set(day, ended);
  }

  /**
   * Call it within the turn, and await `finished` outside it. The promise is wrapped so that `await` does not wait
   * for it.
   */
  async #startRun(options: RunOptions): Promise<{ finished: Promise<Run> }> {
    const run = new BillingRun(
      { store: this.#store, job: this.#job, lanes: this.#lanes, withEngine: this.#withEngine },
      options,
    );
    await run.start();
    const { hasBackgroundWork } = run;
    const finished = run.finish();
    if (!hasBackgroundWork) await finished;
    return { finished };
  }

  readonly #withEngine: WithEngine = (work, lane) => {
    // Progress in the background must not hide a stall within the turn.
    const engine = this.#newEngine(() => lane === 'turn' && this.#job.noteProgress());
    const run = (): ReturnType<typeof work> => withJobEngine(this.#store, this.#queries, engine, work);
    // Unpriced meters have no deadline, so they get no priority over users' queries.
    return lane === 'unpriced' ? run() : this.#queries.withRightOfWay(run);
  };
}
