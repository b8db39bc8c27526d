import type { Clock } from '../host/host.js';
import { JUMP_MS_MAX } from './clock-watch.js';

const WEEK_MS = 7 * 86_400_000;
/** Across a restart a jump of the clock looks like downtime. A longer gap than this counts as a jump. */
const DOWNTIME_MS_MAX = WEEK_MS;
/** A clock that has stayed where it jumped to for this long is believed again. */
const DOUBT_MS_MAX = WEEK_MS;

/**
 * Follows the wall clock, but ignores its jumps. If the wall clock is suddenly set a year ahead, this one
 * goes on by the monotonic clock, so that nothing expires early.
 */
export class SteadyClock {
  readonly #clock: Clock;
  /** The trusted time minus the monotonic clock's reading. */
  #offsetMs: number;
  #doubtedSinceMs: number | undefined;

  /** `believedAt` is the last time that the previous process trusted. */
  constructor(clock: Clock, believedAt: number | undefined) {
    this.#clock = clock;
    const nowMs = clock.now();
    const downtimeMs = nowMs - (believedAt ?? nowMs);
    const isPlausible = downtimeMs >= 0 && downtimeMs <= DOWNTIME_MS_MAX;
    this.#offsetMs = (isPlausible ? nowMs : nowMs - downtimeMs) - this.#elapsedMs();
  }

  now(): number {
    const nowMs = this.#clock.now();
    const steadyMs = Math.round(this.#offsetMs + this.#elapsedMs());
    if (Math.abs(nowMs - steadyMs) > JUMP_MS_MAX) {
      this.#doubtedSinceMs ??= steadyMs;
      if (steadyMs - this.#doubtedSinceMs < DOUBT_MS_MAX) return steadyMs;
    }
    this.trust();
    return nowMs;
  }

  /**
   * The earlier of this clock and the wall clock. What has expired by then has expired whichever is right.
   */
  earliest(): number {
    return Math.min(this.now(), this.#clock.now());
  }

  /** Accepts the wall clock as it reads now. */
  trust(): void {
    this.#offsetMs = this.#clock.now() - this.#elapsedMs();
    this.#doubtedSinceMs = undefined;
  }

  #elapsedMs(): number {
    return this.#clock.micros() / 1000;
  }
}
