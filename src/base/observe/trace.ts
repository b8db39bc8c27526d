import type { Clock } from '../host/host.js';

/** Asking for the processor time takes microseconds, so a step shorter than this counts as busy throughout. */
const BRIEF_MICROS = 250;

/** Where one request's time goes. It is in exactly one step at any moment, so the steps add up to the whole. */
export class Trace<Step extends string> {
  readonly #clock: Clock;
  readonly #wall = new Map<Step, number>();
  readonly #cpu = new Map<Step, number>();
  #step: Step;
  #since: number;
  #cpuSince: number;

  constructor(clock: Clock, first: Step) {
    this.#clock = clock;
    this.#step = first;
    this.#since = clock.micros();
    this.#cpuSince = clock.cpuMicros();
  }

  /** Ends the step under way. A step may be entered again. */
  enter(step: Step): void {
    const now = this.#clock.micros();
    const wall = now - this.#since;
    const cpuNow = wall < BRIEF_MICROS ? this.#cpuSince + wall : this.#clock.cpuMicros();
    this.#wall.set(this.#step, this.wallMicros(this.#step) + wall);
    // Node 20 reports the processor time of all threads together. This thread's part is at most the wall
    // time.
    const cpu = Math.max(0, Math.min(wall, cpuNow - this.#cpuSince));
    this.#cpu.set(this.#step, this.cpuMicros(this.#step) + cpu);
    this.#step = step;
    this.#since = now;
    this.#cpuSince = cpuNow;
  }

  /** Counts the time of `work` toward `step`, and then returns to the step before. */
  async during<T>(step: Step, work: () => Promise<T>): Promise<T> {
    const before = this.#step;
    this.enter(step);
    try {
      return await work();
    } finally {
      if (this.#step === step) this.enter(before);
    }
  }

  wallMicros(step: Step): number {
    return this.#wall.get(step) ?? 0;
  }

  /** Only meaningful for a synchronous step, since other requests run during an `await`. */
  cpuMicros(step: Step): number {
    return this.#cpu.get(step) ?? 0;
  }

  get totalMicros(): number {
    let total = 0;
    for (const micros of this.#wall.values()) total += micros;
    return total;
  }
}
