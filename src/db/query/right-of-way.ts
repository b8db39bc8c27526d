import { availableParallelism } from 'node:os';
import type { Clock } from '../../base/host/host.js';
import { Semaphore } from '../../base/jobs/semaphore.js';

/** A slow query must not keep all others waiting, so it counts only for this long. */
const COUNTED_MS_MAX = 250;

/** Leaves processor time to work with a deadline, such as billing, by running fewer queries meanwhile. A process cannot raise its priority. */
export class RightOfWay {
  readonly #clock: Clock;
  readonly #places = new Semaphore(Math.max(1, Math.floor(availableParallelism() / 2)));
  #holders = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#holders++;
    try {
      return await work();
    } finally {
      this.#holders--;
    }
  }

  /** Waits if need be. The result is to be called when the query ends. */
  async yield(signal: AbortSignal): Promise<() => void> {
    if (this.#holders === 0) return () => {};
    await this.#places.enter(signal);
    let isCounted = true;
    const leave = (): void => {
      cancelTimer();
      if (isCounted) this.#places.leave();
      isCounted = false;
    };
    const cancelTimer = this.#clock.after(COUNTED_MS_MAX, leave);
    return leave;
  }
}
