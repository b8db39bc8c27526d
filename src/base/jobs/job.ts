import { closedError, messageOf } from '../errors/tallyhouse-error.js';
import type { Clock, Logger } from '../host/host.js';
import type { JobStage } from '../observe/stages.js';
import type { JobActivity, StallWatch } from '../observe/stall-watch.js';
import { backoffMs } from './backoff.js';
import { Semaphore } from './semaphore.js';

const RETRY_MS_MIN = 500;
const RETRY_MS_MAX = 60_000;
/** The longest delay that a timer takes. */
export const TIMER_MS_MAX: number = 2 ** 31 - 1;

/** One run of a job. If it returns a number, the next run is scheduled after that many milliseconds. */
export type Work = () => Promise<unknown>;

interface JobContext {
  readonly host: { readonly clock: Clock };
  readonly logger: Logger;
  /** Without these, nothing reports that the job has stalled. */
  readonly instruments?: { readonly stalls: StallWatch };
}

/**
 * The one owner of a kind of background work: its timer, its retries and its end. Runs never overlap,
 * whether a timer or a caller starts them.
 */
export class Job {
  readonly #activity: JobActivity;
  readonly #stopWatching: (() => void) | undefined;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #work: Work;
  readonly #turn = new Semaphore(1);
  #timer: { readonly dueAt: number; readonly cancel: () => void } | undefined;
  #isQueued = false;
  #isClosed = false;
  #failures = 0;

  /** A job whose runs may be long names the `stages` in which it writes parts, so that each part counts as progress. */
  constructor(name: string, context: JobContext, work: Work, stages: readonly JobStage[] = []) {
    this.#activity = { name, stages, busySinceMicros: undefined, failure: undefined };
    this.#stopWatching = context.instruments?.stalls.watch(this.#activity);
    this.#clock = context.host.clock;
    this.#logger = context.logger;
    this.#work = work;
  }

  /** Asks for a run that starts within `delayMs`, or after the pause that follows a failure. */
  schedule(delayMs: number): void {
    if (this.#isClosed || this.#isQueued || delayMs === Number.POSITIVE_INFINITY) return;
    const waitMs = Math.min(Math.max(delayMs, this.#retryMs), TIMER_MS_MAX);
    // Use the monotonic clock, as timers do. The wall clock may be set meanwhile.
    const dueAt = this.#clock.micros() / 1000 + waitMs;
    if (this.#timer !== undefined && this.#timer.dueAt <= dueAt) return;
    this.#timer?.cancel();
    this.#timer = { dueAt, cancel: this.#clock.after(waitMs, () => void this.#runInBackground()) };
  }

  /** Runs the job now, and hands its failure to the caller. */
  run(): Promise<void> {
    return this.inTurn(() => this.#workOnce());
  }

  /** Runs other work, at a time when the job itself is not running. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.#turn.run(async () => {
      if (this.#isClosed) throw closedError();
      this.#activity.busySinceMicros = this.#clock.micros();
      try {
        return await work();
      } finally {
        this.#activity.busySinceMicros = undefined;
      }
    });
  }

  /** Called during a long run, so that it is not reported as stalled. */
  noteProgress(): void {
    if (this.#activity.busySinceMicros !== undefined) this.#activity.busySinceMicros = this.#clock.micros();
  }

  /** Starts nothing more, and waits for the run in progress. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#timer?.cancel();
    await this.#turn.run(async () => {});
    this.#stopWatching?.();
  }

  get #retryMs(): number {
    return backoffMs(this.#failures, RETRY_MS_MIN, RETRY_MS_MAX);
  }

  async #workOnce(): Promise<void> {
    const delayMs = await this.#work();
    this.#failures = 0;
    this.#activity.failure = undefined;
    if (typeof delayMs === 'number') this.schedule(delayMs);
  }

  async #runInBackground(): Promise<void> {
    this.#timer = undefined;
    this.#isQueued = true;
    try {
      await this.inTurn(() => {
        this.#isQueued = false;
        return this.#workOnce();
      });
    } catch (error) {
      if (this.#isClosed) return;
      const sinceMicros = this.#activity.failure?.sinceMicros ?? this.#clock.micros();
      this.#activity.failure = { sinceMicros, message: messageOf(error) };
      this.#failures++;
      this.#logger.error(
        { err: error, retryMs: this.#retryMs },
        `The ${this.#activity.name} failed and will be retried`,
      );
      this.schedule(0);
    }
  }
}
