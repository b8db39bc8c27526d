import { z } from 'zod';
import type { Engine } from '../../base/engine/engine.js';
import { checkedObject } from '../../base/errors/checked-object.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import { Job } from '../../base/jobs/job.js';
import { durationMs } from '../../base/model/duration.js';
import { DAY_MS } from '../../base/model/time.js';
import type { QueryRunner } from '../../db/query/query-runner.js';
import { Pausable } from '../../storage/pausable.js';
import { SYSTEM_ID } from '../../storage/state/audit.js';
import type { State } from '../../storage/state/state.js';
import type { Store } from '../../storage/store.js';
import { billingSettingsOf } from './billing-policy.js';
import type { RunOrder } from './billing-run.js';
import { BillingRun } from './billing-run.js';
import { atDesk } from './desk.js';
import { LOCAL_TIME, localTimeMs } from './plans/periods.js';
import { SUBJECT } from './plans/subscriptions.js';
import type { Meter, Run } from './records.js';
import type { Failure } from './rollups/roll-up.js';
import type { AtDesk, Share } from './rollups/rollup-lanes.js';
import { RollupLanes, sumOfRolled } from './rollups/rollup-lanes.js';
import { outlookOf } from './run-schedule.js';
import type { ResumeRequest } from './statements/resume.js';
import { closeGap, requireNoGap } from './statements/resume.js';

/** After a shorter downtime it catches up by itself. */
const DOWNTIME_MS_MAX = 62 * DAY_MS;
const PAUSED = 'Billing is paused. "tallyhouse billing status" says how to resume it';

export interface CloseRequest {
  /** Only this one's periods. */
  readonly customer?: string;
  /** Only those that have ended by this UTC time. */
  readonly until?: string;
}

export const CLOSE_REQUEST = z.strictObject({ customer: SUBJECT.optional(), until: LOCAL_TIME.optional() });

/** Starts an engine that calls `onProgress` as its statements advance. */
export type NewEngine = (onProgress: () => void) => Engine;

type MeterTest = (meter: Meter) => boolean;

/** Makes a change give up the job's turn, since these must be rolled up first. */
class LargeRollups extends Error {
  readonly shares: readonly Share[];

  constructor(shares: readonly Share[]) {
    super();
    this.shares = shares;
  }
}

/** The daily job: it rolls up, then closes what is due. Its runs take turns with each other and with changes of billing. */
export class BillingJob {
  readonly #store: Store;
  readonly #queries: QueryRunner;
  readonly #newEngine: NewEngine;
  readonly #job: Job;
  readonly #pausable: Pausable;
  readonly #lanes: RollupLanes;
  /** Those that have not ended, by the day that they were due on. */
  readonly #scheduledRuns = new Map<number, Promise<unknown>>();

  constructor(store: Store, queries: QueryRunner, newEngine: NewEngine) {
    const { settings } = store.workshop;
    this.#store = store;
    this.#queries = queries;
    this.#newEngine = newEngine;
    this.#pausable = new Pausable(store, 'billing', DOWNTIME_MS_MAX, PAUSED);
    this.#job = new Job('billing job', store.workshop, () =>
      this.#runIfDue().then(() => settings.billingIntervalMs),
    );
    this.#lanes = new RollupLanes(store, this.#job, this.#atDesk);
    this.#job.schedule(settings.billingIntervalMs);
  }

  /** As the schedule would. It ends a pause that the clock has caused. */
  run(tokenId: string): Promise<Run> {
    return this.#command(tokenId, (nowMs) => ({ dueByMs: this.#dueByMs(nowMs) }));
  }

  /** The same, without waiting for the periods' grace, and also for those that ended before their terms were set. */
  async closePeriods(tokenId: string, request: CloseRequest): Promise<Run> {
    const { customer, until } = checkedObject(CLOSE_REQUEST, request);
    const run = await this.#command(tokenId, (nowMs) => ({
      customer,
      includesBackdated: true,
      dueByMs: until === undefined ? nowMs : Math.min(nowMs, localTimeMs(until, 'UTC')),
    }));
    // Only the run finds out whether a subject that is not listed has usage.
    const { customers, accounts } = this.#store.applied;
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

  /** Ends the pause that follows a restore or a salvage. */
  resume(tokenId: string, request: ResumeRequest): Promise<void> {
    return this.#job.inTurn(async () => {
      await this.#lanes.settling(() =>
        this.#atDesk(({ store, reader }) => closeGap(store, reader, tokenId, request), 'turn'),
      );
      if (!request.hasMore) await this.#pausable.resume(tokenId);
    });
  }

  /** For rows that are about to go. It waits for large rollups outside the job's turn. */
  async rollUp(isWanted: MeterTest): Promise<readonly Failure[]> {
    const { failures, left } = await this.#job.inTurn(() => this.#rollUpSmall(isWanted));
    return [...failures, ...(await this.#rollUpAside(left))];
  }

  /** The same, but it only starts the large rollups. `finishRollups` waits for them. */
  async startRollUp(isWanted: MeterTest): Promise<void> {
    const { left } = await this.#job.inTurn(() => this.#rollUpSmall(isWanted));
    void this.#rollUpAside(left.filter((share) => !this.#lanes.isAside(share)));
  }

  /** Says whether there was any large rollup to wait for. */
  finishRollups(): Promise<boolean> {
    return this.#lanes.settle();
  }

  /**
   * Runs a change of meters or plans while no run reads them. It may roll up first, before it commits anything. If that
   * rollup is large, the change gives up its turn for it, and is then run again from its start.
   */
  async between<T>(change: (rollUpFirst: (isWanted: MeterTest) => Promise<void>) => Promise<T>): Promise<T> {
    let failures: readonly Failure[];
    try {
      return await this.#job.inTurn(() =>
        change(async (isWanted) => {
          const { left } = await this.#rollUpSmall(isWanted);
          if (left.length > 0) throw new LargeRollups(left);
        }),
      );
    } catch (error) {
      if (!(error instanceof LargeRollups)) throw error;
      failures = await this.#rollUpAside(error.shares);
    }
    // Only the rows that came meanwhile are left, and a meter that has just failed is not tried again.
    const rollUpRest = async (isWanted: MeterTest): Promise<void> => {
      const failed = new Set(failures.map(({ meter }) => meter));
      const names = this.#metersWhere(isWanted).flatMap(({ id }) => (failed.has(id) ? [] : [id]));
      await this.#atDesk((desk) => this.#lanes.rollUpNow(desk, names), 'turn');
    };
    return this.#job.inTurn(() => change(rollUpRest));
  }

  async close(): Promise<void> {
    await this.#job.close();
    await Promise.allSettled([this.#lanes.settle(), ...this.#scheduledRuns.values()]);
  }

  #dueByMs(nowMs: number): number {
    return nowMs - durationMs(billingSettingsOf(this.#store.applied).periodGrace);
  }

  #metersWhere(isWanted: MeterTest): Meter[] {
    return [...this.#store.applied.meters.values()].filter(isWanted);
  }

  async #rollUpSmall(isWanted: MeterTest): Promise<{ failures: readonly Failure[]; left: Share[] }> {
    const meters = this.#metersWhere(isWanted);
    if (meters.length === 0) return { failures: [], left: [] };
    return this.#atDesk((desk) => this.#lanes.rollUpSmall(desk, meters), 'turn');
  }

  async #rollUpAside(shares: readonly Share[]): Promise<readonly Failure[]> {
    return sumOfRolled(await Promise.all(shares.map((share) => this.#lanes.rollUpAside(share)))).failures;
  }

  async #command(tokenId: string, closingAt: (nowMs: number) => RunOrder['closing']): Promise<Run> {
    const { finished } = await this.#job.inTurn(async () => {
      requireNoGap(this.#store.applied);
      await this.#pausable.resume(tokenId);
      const closing = closingAt(this.#store.workshop.host.clock.now());
      return this.#startRun({ tokenId, trigger: 'command', closing });
    });
    return finished;
  }

  async #runIfDue(): Promise<void> {
    const { host, logger, signal } = this.#store.workshop;
    if (!hasBilling(this.#store.applied)) return this.#pausable.trustClock();
    if (!(await this.#pausable.mayRun())) return;
    const nowMs = host.clock.now();
    const { day, nextRunAt, attempts } = outlookOf(this.#store.applied, nowMs);
    if (nowMs < nextRunAt || this.#pausable.hasClockJumped || this.#scheduledRuns.has(day)) return;
    const trigger = attempts === 0 ? 'schedule' : 'retry';
    const closing = { dueByMs: this.#dueByMs(nowMs) };
    const { finished } = await this.#startRun({ tokenId: SYSTEM_ID, trigger, closing });
    const ended = finished
      .catch((err: unknown) => signal.aborted || logger.error({ err }, 'The billing job failed'))
      .finally(() => this.#scheduledRuns.delete(day));
    this.#scheduledRuns.set(day, ended);
  }

  /** Within the turn. The run may go on after it, so `finished` must be waited for outside. */
  async #startRun(order: RunOrder): Promise<{ finished: Promise<Run> }> {
    const run = new BillingRun(
      { store: this.#store, job: this.#job, lanes: this.#lanes, atDesk: this.#atDesk },
      order,
    );
    await run.start();
    const { hasWorkAside } = run;
    const finished = run.finish();
    if (!hasWorkAside) await finished;
    return { finished };
  }

  readonly #atDesk: AtDesk = (work, lane) => {
    // Work aside must not hide that the turn has stalled.
    const engine = this.#newEngine(() => lane === 'turn' && this.#job.noteProgress());
    const run = (): ReturnType<typeof work> => atDesk(this.#store, this.#queries, engine, work);
    // A tenant's own meters have no deadline, and take nothing from others' queries.
    return lane === 'unpriced' ? run() : this.#queries.withRightOfWay(run);
  };
}

export const hasBilling = ({ meters, plans }: State): boolean => meters.size + plans.size > 0;
