import type { Clock } from '../host/host.js';
import { timeText } from '../model/time.js';

export const JUMP_MS_MAX = 6 * 3_600_000;

/** Detects jumps of the wall clock, by comparing it with the monotonic clock. */
export class ClockWatch {
  readonly #clock: Clock;
  #offsetMs: number;
  #jump: string | undefined;

  /**
   * `checkedAt` is the last time that the previous process trusted. Across a restart a jump looks like
   * downtime, so a gap of over `downtimeMsMax` counts as a jump.
   */
  constructor(clock: Clock, checkedAt: number | undefined, downtimeMsMax: number) {
    this.#clock = clock;
    this.#offsetMs = this.#offsetNow();
    const nowMs = clock.now();
    if (checkedAt !== undefined && (nowMs - checkedAt > downtimeMsMax || checkedAt - nowMs > JUMP_MS_MAX))
      this.#jump = `the clock reads ${timeText(nowMs)}, and the store last ran at ${timeText(checkedAt)}`;
  }

  /** Describes the first jump since `trust`, if there was one. */
  check(): string | undefined {
    const offsetMs = this.#offsetNow();
    const nowMs = this.#clock.now();
    const movedMs = offsetMs - this.#offsetMs;
    this.#offsetMs = offsetMs;
    if (Math.abs(movedMs) > JUMP_MS_MAX)
      this.#jump ??= `the clock jumped from ${timeText(nowMs - movedMs)} to ${timeText(nowMs)}`;
    return this.#jump;
  }

  trust(): void {
    this.#offsetMs = this.#offsetNow();
    this.#jump = undefined;
  }

  #offsetNow(): number {
    return this.#clock.now() - this.#clock.micros() / 1000;
  }
}
