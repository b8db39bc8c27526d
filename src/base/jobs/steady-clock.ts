import type { Clock } from '../host/host.js';
import { JUMP_MS_MAX } from './clock-watch.js';

const WEEK_MS = 7 * 86_400_000;
/** Across a restart, a jump cannot be told from time spent down. A longer gap than this is doubted. */
const DOWNTIME_MS_MAX = WEEK_MS;
/** A clock that has stayed where it jumped to for this long is believed again. */
const DOUBT_MS_MAX = WEEK_MS;

/** The time of day, unless the clock has jumped. Then it goes on by the time that has really passed. */
export class SteadyClock {
  readonly #clock: Clock;
  /** The believed time, less the reading of the clock that never jumps. */
  #offsetMs: number;
  #doubtedSinceMs: number | undefined;

  /** `believedAt` is the last time that an earlier run believed. */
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

  /** It is no earlier than this, whichever of the two clocks is right. What has ended by now has surely ended. */
  earliest(): number {
    return Math.min(this.now(), this.#clock.now());
  }

  /** Believes the time of day as it reads now. */
  trust(): void {
    this.#offsetMs = this.#clock.now() - this.#elapsedMs();
    this.#doubtedSinceMs = undefined;
  }

  #elapsedMs(): number {
    return this.#clock.micros() / 1000;
  }
}
