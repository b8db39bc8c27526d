import { pause } from '../../base/host/pause.js';
import type { Job } from '../../base/jobs/job.js';
import { reasonOf } from '../../db/query/own-reader.js';
import { recording } from '../../storage/decision.js';
import { lastOf } from '../../storage/state/records.js';
import type { State } from '../../storage/state/state.js';
import type { Store } from '../../storage/store.js';
import type { Desk } from './desk.js';
import { namesOfPricedMeters } from './meters/meters.js';
import type { Meter, Run } from './records.js';
import type { Failure } from './rollups/roll-up.js';
import type { AtDesk, Rolled, RollupLanes, Share } from './rollups/rollup-lanes.js';
import { findSkippingMeters, listSkippedRows } from './rollups/skipped-rows.js';
import { outlookOf } from './run-schedule.js';
import type { Closing } from './statements/close-periods.js';
import { closePeriods } from './statements/close-periods.js';

const RUNS_KEPT = 1000;
const FAILURES_KEPT = 100;

export interface RunTools {
  readonly store: Store;
  readonly job: Job;
  readonly lanes: RollupLanes;
  readonly atDesk: AtDesk;
}

export interface RunOrder {
  readonly tokenId: string;
  readonly trigger: Run['trigger'];
  readonly closing: Omit<Closing, 'failedMeters'>;
}

/**
 * One run of the daily job. It rolls up the priced meters, closes what is due, and then rolls up the others. The
 * statements that need a large rollup are closed when that is done, and no other waits for it.
 */
export class BillingRun {
  readonly #tools: RunTools;
  readonly #order: RunOrder;
  readonly #before: State;
  readonly #startedAt: number;
  readonly #startMicros: number;
  readonly #failures: Failure[] = [];
  /** The shares that are still to be rolled up aside. */
  readonly #left = new Set<Share>();
  #rollupRows = 0;
  #statements = 0;

  constructor(tools: RunTools, order: RunOrder) {
    const { clock } = tools.store.workshop.host;
    this.#tools = tools;
    this.#order = order;
    this.#before = tools.store.applied;
    this.#startedAt = clock.now();
    this.#startMicros = clock.micros();
  }

  /** Whether `finish` needs the job's turn. */
  get hasWorkAside(): boolean {
    return this.#left.size > 0;
  }

  /** Within the job's turn. */
  start(): Promise<void> {
    const meters = [...this.#before.meters.values()];
    const priced = namesOfPricedMeters(this.#before);
    return this.#atDesk(async (desk) => {
      await this.#rollUpSmall(
        desk,
        meters.filter(({ id }) => priced.has(id)),
      );
      await this.#close(desk).catch((error: unknown) => this.#noteFailure(error));
      await this.#rollUpSmall(
        desk,
        meters.filter(({ id }) => !priced.has(id)),
      );
    });
  }

  /** Outside the job's turn, if there is work aside. */
  async finish(): Promise<Run> {
    const { store, lanes } = this.#tools;
    const rollups = new Map(
      [...this.#left].map((share) => [
        share,
        store.workshop.instruments
          .time('rollup', () => lanes.rollUpAside(share))
          .then((rolled) => {
            this.#note(rolled);
            this.#left.delete(share);
          }),
      ]),
    );
    await this.#closeAsTheyEnd(rollups);
    await Promise.all(rollups.values());
    store.workshop.signal.throwIfAborted();
    return this.#record();
  }

  /**
   * Closing periods makes the priced rollups that are under way begin again. So once one has ended, the others get as
   * long again as has passed. That at most doubles any statement's wait, and the work.
   */
  async #closeAsTheyEnd(rollups: ReadonlyMap<Share, Promise<void>>): Promise<void> {
    const { store, job } = this.#tools;
    const { clock } = store.workshop.host;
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
      await job.inTurn(() => this.#atDesk((desk) => this.#close(desk)));
    }
  }

  async #rollUpSmall(desk: Desk, meters: readonly Meter[]): Promise<void> {
    if (meters.length === 0) return;
    const { store, lanes } = this.#tools;
    const rolled = await store.workshop.instruments.time('rollup', () => lanes.rollUpSmall(desk, meters));
    this.#note(rolled);
    for (const share of rolled.left) this.#left.add(share);
  }

  /** It holds back the statements of meters that this run has not brought up to date, such as those made since it began. */
  async #close(desk: Desk): Promise<void> {
    const { store, lanes } = this.#tools;
    const { tokenId, closing } = this.#order;
    const { applied } = store;
    const pricedBefore = namesOfPricedMeters(this.#before);
    const isNew = (name: string): boolean =>
      !pricedBefore.has(name) || applied.meters.get(name)?.serial !== this.#before.meters.get(name)?.serial;
    const failedMeters = new Set([
      ...this.#failures.map(({ meter }) => meter),
      ...[...this.#left].flatMap(({ meters }) => meters),
      ...[...namesOfPricedMeters(applied)].filter(isNew),
    ]);
    await store.workshop.instruments
      .time('statements', () =>
        lanes.settling(() => closePeriods(desk, tokenId, { ...closing, failedMeters })),
      )
      .finally(() => {
        this.#statements += lastOf(store.applied, 'statements') - lastOf(applied, 'statements');
      });
  }

  #atDesk(work: (desk: Desk) => Promise<void>): Promise<void> {
    return this.#tools.atDesk(work, 'turn').catch((error: unknown) => this.#noteFailure(error));
  }

  #note({ rows, failures }: Rolled): void {
    this.#rollupRows += rows;
    for (const failure of failures) this.#failures.push(failure);
  }

  #noteFailure(err: unknown): void {
    const { signal, logger } = this.#tools.store.workshop;
    signal.throwIfAborted();
    logger.error({ err }, 'The billing job failed');
    this.#failures.unshift({ meter: null, message: reasonOf(err) });
  }

  async #record(): Promise<Run> {
    const { store } = this.#tools;
    const before = this.#before;
    const skipping = findSkippingMeters(before, store.applied);
    let skipped: Run['skipped'];
    if (skipping.length > 0) {
      await this.#atDesk(async (desk) => {
        skipped = await listSkippedRows(desk, skipping, before.appliedIndex);
      });
    }
    const { day, deadlineAt } = outlookOf(before, this.#startedAt);
    const run: Run = {
      id: String(before.appliedIndex).padStart(16, '0'),
      trigger: this.#order.trigger,
      day,
      startedAt: this.#startedAt,
      deadlineAt,
      durationMs: Math.round((store.workshop.host.clock.micros() - this.#startMicros) / 1000),
      meters: before.meters.size,
      rollupRows: this.#rollupRows,
      statements: this.#statements,
      failures: this.#failures.slice(0, FAILURES_KEPT),
      skipped,
    };
    await store.administer(this.#order.tokenId, ({ runs }) =>
      recording({ put: { runs: [run] }, remove: { runs: [...runs.keys()].slice(0, 1 - RUNS_KEPT) } }),
    );
    return run;
  }
}
