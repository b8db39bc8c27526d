import { z } from 'zod';
import type { Engine } from '../engine/engine.js';
import { checkedObject } from '../errors/checked-object.js';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { shown } from '../errors/wording.js';
import { durationMs } from '../events/duration.js';
import { DAY_MS } from '../events/time.js';
import { Job } from '../jobs/job.js';
import { reasonOf } from '../query/own-reader.js';
import type { QueryRunner } from '../query/query-runner.js';
import { SYSTEM_ID } from '../state/audit.js';
import type { Meter, Run } from '../state/billing.js';
import { lastOf } from '../state/records.js';
import type { State } from '../state/state.js';
import { recording } from '../store/decision.js';
import { Pausable } from '../store/pausable.js';
import type { Store } from '../store/store.js';
import { billingSettingsOf } from './billing-policy.js';
import type { Closing } from './close-periods.js';
import { closePeriods } from './close-periods.js';
import { atDesk, type Desk } from './desk.js';
import { LOCAL_TIME, localTimeMs } from './periods.js';
import type { ResumeRequest } from './resume.js';
import { closeGap, requireNoGap } from './resume.js';
import type { Failure } from './roll-up.js';
import { rollUp } from './roll-up.js';
import { outlookOf } from './run-schedule.js';
import { SUBJECT } from './subscriptions.js';

const RUNS_KEPT = 1000;
const FAILURES_KEPT = 100;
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

/** The daily job: it rolls up, then closes what is due. Its runs take turns with each other and with changes of billing. */
export class BillingJob {
  readonly #store: Store;
  readonly #queries: QueryRunner;
  readonly #newEngine: NewEngine;
  readonly #job: Job;
  readonly #pausable: Pausable;

  constructor(store: Store, queries: QueryRunner, newEngine: NewEngine) {
    const { settings } = store.workshop;
    this.#store = store;
    this.#queries = queries;
    this.#newEngine = newEngine;
    this.#pausable = new Pausable(store, 'billing', DOWNTIME_MS_MAX, PAUSED);
    this.#job = new Job('billing job', store.workshop, () =>
      this.#runIfDue().then(() => settings.billingIntervalMs),
    );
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
      await this.#atDesk(({ store, reader }) => closeGap(store, reader, tokenId, request));
      if (!request.hasMore) await this.#pausable.resume(tokenId);
    });
  }

  /** For rows that are about to go. */
  rollUp(isWanted: (meter: Meter) => boolean): Promise<Failure[]> {
    return this.#job.inTurn(() => this.#rollUp(isWanted));
  }

  /** Runs a change of meters or plans while no run reads them. It may roll up first. */
  between<T>(change: (rollUpFirst: BillingJob['rollUp']) => Promise<T>): Promise<T> {
    return this.#job.inTurn(() => change((isWanted) => this.#rollUp(isWanted)));
  }

  close(): Promise<void> {
    return this.#job.close();
  }

  #dueByMs(nowMs: number): number {
    return nowMs - durationMs(billingSettingsOf(this.#store.applied).periodGrace);
  }

  async #rollUp(isWanted: (meter: Meter) => boolean): Promise<Failure[]> {
    const meters = [...this.#store.applied.meters.values()].filter(isWanted);
    return meters.length === 0 ? [] : (await this.#atDesk((desk) => rollUp(desk, meters))).failures;
  }

  #command(tokenId: string, closingAt: (nowMs: number) => Omit<Closing, 'failedMeters'>): Promise<Run> {
    return this.#job.inTurn(async () => {
      requireNoGap(this.#store.applied);
      await this.#pausable.resume(tokenId);
      return this.#run(tokenId, 'command', closingAt(this.#store.workshop.host.clock.now()));
    });
  }

  async #runIfDue(): Promise<void> {
    if (!hasBilling(this.#store.applied)) return this.#pausable.trustClock();
    if (!(await this.#pausable.mayRun())) return;
    const nowMs = this.#store.workshop.host.clock.now();
    const { nextRunAt, attempts } = outlookOf(this.#store.applied, nowMs);
    if (nowMs >= nextRunAt && !this.#pausable.hasClockJumped)
      await this.#run(SYSTEM_ID, attempts === 0 ? 'schedule' : 'retry', { dueByMs: this.#dueByMs(nowMs) });
  }

  #atDesk<T>(work: (desk: Desk) => Promise<T>): Promise<T> {
    const engine = this.#newEngine(() => this.#job.noteProgress());
    return this.#queries.withRightOfWay(() => atDesk(this.#store, this.#queries, engine, work));
  }

  async #run(tokenId: string, trigger: Run['trigger'], closing: Omit<Closing, 'failedMeters'>): Promise<Run> {
    const store = this.#store;
    const { host, logger, signal, instruments } = store.workshop;
    const [before, startedAt, startMicros] = [store.applied, host.clock.now(), host.clock.micros()];
    const failures: Failure[] = [];
    let rollupRows = 0;
    await this.#atDesk(async (desk) => {
      const rolled = await instruments.time('rollup', () => rollUp(desk, [...before.meters.values()]));
      failures.push(...rolled.failures);
      rollupRows = rolled.rows;
      const failedMeters = new Set(failures.map(({ meter }) => meter));
      await instruments.time('statements', () => closePeriods(desk, tokenId, { ...closing, failedMeters }));
    }).catch((err: unknown) => {
      signal.throwIfAborted();
      logger.error({ err }, 'The billing job failed');
      failures.push({ meter: null, message: reasonOf(err) });
    });
    const { day, deadlineAt } = outlookOf(before, startedAt);
    const run: Run = {
      ...{ id: String(before.appliedIndex).padStart(16, '0'), trigger, day, startedAt, deadlineAt },
      durationMs: Math.round((host.clock.micros() - startMicros) / 1000),
      ...{
        meters: before.meters.size,
        rollupRows,
        statements: lastOf(store.applied, 'statements') - lastOf(before, 'statements'),
      },
      failures: failures.slice(0, FAILURES_KEPT),
    };
    await store.administer(tokenId, ({ runs }) =>
      recording({ put: { runs: [run] }, remove: { runs: [...runs.keys()].slice(0, 1 - RUNS_KEPT) } }),
    );
    return run;
  }
}

export const hasBilling = ({ meters, plans }: State): boolean => meters.size + plans.size > 0;
