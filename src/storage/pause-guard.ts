import { ClockWatch } from '../base/jobs/clock-watch.js';
import { DAY_MS } from '../base/model/time.js';
import { recording } from './decision.js';
import type { StoreWith } from './interfaces.js';
import { type Act, SYSTEM_ID } from './state/audit.js';
import type { Schedule } from './state/records.js';
import type { State } from './state/state.js';

/** How often the time is written to the log, so that the next start can tell whether the clock has jumped. */
const CHECK_LOGGED_MS = DAY_MS / 4;

/**
 * Pauses a job whose work depends on the time and cannot be undone, such as a sweep. After a jump of the clock or a restore,
 * the job runs again only once an admin has run it by hand.
 */
export class PauseGuard {
  readonly #store: StoreWith<'env' | 'metastore'>;
  readonly #id: Schedule['id'];
  readonly #warning: string;
  readonly #clock: ClockWatch;
  #hasWarned = false;

  constructor(
    store: StoreWith<'env' | 'metastore'>,
    id: Schedule['id'],
    downtimeMsMax: number,
    warning: string,
  ) {
    this.#store = store;
    this.#id = id;
    this.#warning = warning;
    this.#clock = new ClockWatch(
      store.env.host.clock,
      store.metastore.applied.schedules.get(id)?.checkedAt,
      downtimeMsMax,
    );
  }

  get hasClockJumped(): boolean {
    return this.#clock.check() !== undefined;
  }

  /** Accepts the clock as it is now. Call it while the job has nothing that depends on the time. */
  trustClock(): void {
    this.#clock.trust();
  }

  /** Whether the job may run by itself. If the clock has jumped, this records the pause and logs a warning. */
  async mayRun(): Promise<boolean> {
    const { host, logger } = this.#store.env;
    const { checkedAt = 0, pausedBecause } = this.#store.metastore.decided.schedules.get(this.#id) ?? {};
    const because = pausedBecause ?? this.#clock.check();
    if (because === undefined) {
      if (Math.abs(host.clock.now() - checkedAt) >= CHECK_LOGGED_MS)
        await this.#record(SYSTEM_ID, undefined, []);
      return true;
    }
    if (!this.#hasWarned) logger.warn({ because }, this.#warning);
    this.#hasWarned = true;
    if (pausedBecause === undefined)
      await this.#record(SYSTEM_ID, because, [{ action: `${this.#id}.pause`, details: { because } }]);
    return false;
  }

  /** Whoever runs the job by hand vouches for the clock and for the store. */
  async resume(tokenId: string): Promise<void> {
    this.#clock.trust();
    this.#hasWarned = false;
    const schedule = this.#store.metastore.decided.schedules.get(this.#id);
    if (schedule !== undefined)
      await this.#record(
        tokenId,
        undefined,
        schedule.pausedBecause ? [{ action: `${this.#id}.resume` }] : [],
      );
  }

  #record(tokenId: string, pausedBecause: string | undefined, acts: readonly Act[]): Promise<State> {
    return this.#store.metastore.administer(tokenId, (_, checkedAt) =>
      recording({ put: { schedules: [{ id: this.#id, pausedBecause, checkedAt }] } }, ...acts),
    );
  }
}
