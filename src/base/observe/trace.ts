import type { Clock } from '../host/host.js';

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
    const [now, cpuNow] = [this.#clock.micros(), this.#clock.cpuMicros()];
    const wall = now - this.#since;
    this.#wall.set(this.#step, this.wallMicros(this.#step) + wall);
    // Node 20 counts the processor time of all threads together, and one thread cannot use more than the wall's.
    this.#cpu.set(this.#step, this.cpuMicros(this.#step) + Math.min(wall, cpuNow - this.#cpuSince));
    [this.#step, this.#since, this.#cpuSince] = [step, now, cpuNow];
  }

  /** Is in `step` until the promise settles. */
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

  /** It means something only for a step that never gives up the thread. */
  cpuMicros(step: Step): number {
    return this.#cpu.get(step) ?? 0;
  }

  get totalMicros(): number {
    let total = 0;
    for (const micros of this.#wall.values()) total += micros;
    return total;
  }
}
