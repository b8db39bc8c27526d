import { pause } from '../../../base/host/pause.js';
import type { Job } from '../../../base/jobs/job.js';
import { reasonOf } from '../../../db/query/system-reader.js';
import { recording } from '../../../storage/decision.js';
import { counterValue } from '../../../storage/state/records.js';
import type { State } from '../../../storage/state/state.js';
import { namesOfPricedMeters } from '../meters/meters.js';
import type { Meter, Run } from '../records.js';
import type { RollupFailure, RollupStore } from '../rollups/roll-up.js';
import type { RollupLanes, RollupResult, Share, WithEngine } from '../rollups/rollup-lanes.js';
import { findSkippingMeters, listSkippedRows } from '../rollups/skipped-rows.js';
import { type CloseOptions, closePeriods, type StatementStore } from '../statements/close-periods.js';
import type { JobEngine } from './job-engine.js';
import { scheduleAt } from './run-schedule.js';

const RUNS_KEPT = 1000;
const FAILURES_KEPT = 100;

export type BillingStore = RollupStore & StatementStore;

interface RunTools {
  readonly store: BillingStore;
  readonly job: Job;
  readonly lanes: RollupLanes;
  readonly withEngine: WithEngine;
}

export interface RunOptions {
  readonly tokenId: string;
  readonly trigger: Run['trigger'];
  readonly isPartial?: boolean;
  readonly closing: Omit<CloseOptions, 'failedMeters'>;
}

/**
 * One run of the daily job. It rolls up the priced meters, closes what is due, and then rolls up the other meters.
 * A statement that needs a large rollup is closed when that ends, and no other statement waits for it.
 */
export class BillingRun {
  readonly #tools: RunTools;
  readonly #options: RunOptions;
  readonly #before: State;
  readonly #startedAt: number;
  readonly #startMicros: number;
  readonly #failures: RollupFailure[] = [];
  /** The shares whose background rollup has not ended. */
  readonly #left = new Set<Share>();
  #rollupRows = 0;
  #statements = 0;

  constructor(tools: RunTools, options: RunOptions) {
    const { clock } = tools.store.env.host;
    this.#tools = tools;
    this.#options = options;
    this.#before = tools.store.metastore.applied;
    this.#startedAt = clock.now();
    this.#startMicros = clock.micros();
  }

  /** If so, `finish` takes the job's turn itself, and must not be awaited within it. */
  get hasBackgroundWork(): boolean {
    return this.#left.size > 0;
  }

  /** Does the small rollups, and closes what needs no other. Call it within the job's turn. */
  start(): Promise<void> {
    const meters = [...this.#before.meters.values()];
    const priced = namesOfPricedMeters(this.#before);
    return this.#withEngine(async (engine) => {
      await this.#rollUpSmall(
        engine,
        meters.filter(({ id }) => priced.has(id)),
      );
      await this.#close(engine).catch((error: unknown) => this.#noteFailure(error));
      await this.#rollUpSmall(
        engine,
        meters.filter(({ id }) => !priced.has(id)),
      );
    });
  }

  /** Does the large rollups, closes the periods that waited for them, and records the run. */
  async finish(): Promise<Run> {
    const { store, lanes } = this.#tools;
    const rollups = new Map(
      [...this.#left].map((share) => [
        share,
        store.env.instruments
          .time('rollup', () => lanes.rollUpInBackground(share))
          .then((rolled) => {
            this.#note(rolled);
            this.#left.delete(share);
          }),
      ]),
    );
    await this.#closeAsTheyEnd(rollups);
    await Promise.all(rollups.values());
    store.env.signal.throwIfAborted();
    return this.#record();
  }

  /**
   * Closes periods as the priced background rollups end.
   *
   * Closing restarts those that are still running, so it does not follow each one at once. If one ends after 10
   * seconds, the others get 10 more before periods close. That at most doubles a statement's wait, and the work.
   */
  async #closeAsTheyEnd(rollups: ReadonlyMap<Share, Promise<void>>): Promise<void> {
    const { store, job } = this.#tools;
    const { clock } = store.env.host;
    const sinceMicros = clock.micros();
    let awaited = [...rollups].filter(([share]) => share.isPriced);
    while (awaited.length > 0) {
      const ends = awaited.map(([, end]) => end);
      await Promise.race(ends);
      const patience = new AbortController();
      await Promise.race([
        Promise.all(ends),
        pause(clock, (clock.micros() - sinceMicros) / 1000, patience.signal),
      ]);
      patience.abort();
      awaited = awaited.filter(([share]) => this.#left.has(share));
      await job.inTurn(() => this.#withEngine((engine) => this.#close(engine)));
    }
  }

  async #rollUpSmall(engine: JobEngine, meters: readonly Meter[]): Promise<void> {
    if (meters.length === 0) return;
    const { store, lanes } = this.#tools;
    const rolled = await store.env.instruments.time('rollup', () => lanes.rollUpSmall(engine, meters));
    this.#note(rolled);
    for (const share of rolled.left) this.#left.add(share);
  }

  /**
   * Holds back the statements of meters that this run has not brought up to date: failed, unfinished, or made
   * since it began.
   */
  async #close(engine: JobEngine): Promise<void> {
    const { store, lanes } = this.#tools;
    const { tokenId, closing } = this.#options;
    const { applied } = store.metastore;
    const pricedBefore = namesOfPricedMeters(this.#before);
    const isNew = (name: string): boolean =>
      !pricedBefore.has(name) || applied.meters.get(name)?.serial !== this.#before.meters.get(name)?.serial;
    const failedMeters = new Set([
      ...this.#failures.map(({ meter }) => meter),
      ...[...this.#left].flatMap(({ meters }) => meters),
      ...[...namesOfPricedMeters(applied)].filter(isNew),
    ]);
    await store.env.instruments
      .time('statements', () =>
        lanes.trackSettlement(() =>
          closePeriods(store, engine.reader, tokenId, { ...closing, failedMeters }),
        ),
      )
      .finally(() => {
        this.#statements +=
          counterValue(store.metastore.applied, 'statements') - counterValue(applied, 'statements');
      });
  }

  #withEngine(work: (engine: JobEngine) => Promise<void>): Promise<void> {
    return this.#tools.withEngine(work, 'turn').catch((error: unknown) => this.#noteFailure(error));
  }

  #note({ rows, failures }: RollupResult): void {
    this.#rollupRows += rows;
    for (const failure of failures) this.#failures.push(failure);
  }

  #noteFailure(err: unknown): void {
    const { signal, logger } = this.#tools.store.env;
    signal.throwIfAborted();
    logger.error({ err }, 'The billing job failed');
    this.#failures.unshift({ meter: null, message: reasonOf(err) });
  }

  async #record(): Promise<Run> {
    const { store } = this.#tools;
    const before = this.#before;
    const skipping = findSkippingMeters(before, store.metastore.applied);
    let skipped: Run['skipped'];
    if (skipping.length > 0) {
      await this.#withEngine(async (engine) => {
        skipped = await listSkippedRows(engine.reader, skipping, before.appliedIndex);
      });
    }
    const { day, deadlineAt } = scheduleAt(before, this.#startedAt);
    const run: Run = {
      id: String(before.appliedIndex).padStart(16, '0'),
      trigger: this.#options.trigger,
      day,
      startedAt: this.#startedAt,
      deadlineAt,
      isPartial: this.#options.isPartial || undefined,
      durationMs: Math.round((store.env.host.clock.micros() - this.#startMicros) / 1000),
      meters: before.meters.size,
      rollupRows: this.#rollupRows,
      statements: this.#statements,
      failures: this.#failures.slice(0, FAILURES_KEPT),
      skipped,
    };
    await store.metastore.administer(this.#options.tokenId, ({ runs }) =>
      recording({ put: { runs: [run] }, remove: { runs: [...runs.keys()].slice(0, 1 - RUNS_KEPT) } }),
    );
    return run;
  }
}
