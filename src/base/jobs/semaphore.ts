import { TallyhouseError } from '../errors/tallyhouse-error.js';

/** Lets a fixed number of tasks run at once and a bounded number wait, in order of arrival. */
export class Semaphore {
  readonly #waitingMax: number;
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(runningMax: number, waitingMax = Number.POSITIVE_INFINITY) {
    this.#free = runningMax;
    this.#waitingMax = waitingMax;
  }

  get hasWaiting(): boolean {
    return this.#waiting.size > 0;
  }

  /** Waits for a turn, which lasts until `leave`. An abort ends the wait with the signal's reason. */
  async enter(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    if (this.#free > 0) {
      this.#free--;
      return;
    }
    if (this.#waiting.size >= this.#waitingMax) {
      throw new TallyhouseError('overloaded', `${this.#waitingMax} requests are waiting already. Try again.`);
    }
    await new Promise<void>((resolve, reject) => {
      const admit = (): void => {
        signal?.removeEventListener('abort', giveUp);
        resolve();
      };
      const giveUp = (): void => {
        this.#waiting.delete(admit);
        reject(signal?.reason);
      };
      this.#waiting.add(admit);
      signal?.addEventListener('abort', giveUp, { once: true });
    });
  }

  leave(): void {
    const next = this.#waiting.values().next().value;
    if (next === undefined) {
      this.#free++;
      return;
    }
    this.#waiting.delete(next);
    next();
  }

  async run<T>(task: () => Promise<T>): Promise<T> {
    await this.enter();
    try {
      return await task();
    } finally {
      this.leave();
    }
  }
}

/**
 * Runs `task` on every item, `atOnce` at a time. After a failure it starts no more, waits for the running
 * ones, and throws.
 */
export async function forEachFewAtOnce<T>(
  items: readonly T[],
  atOnce: number,
  task: (item: T) => Promise<void>,
): Promise<void> {
  const queue = items.values();
  const failures: unknown[] = [];
  const work = async (): Promise<void> => {
    for (const item of queue) {
      if (failures.length > 0) return;
      await task(item).catch((error: unknown) => failures.push(error));
    }
  };
  await Promise.all(Array.from({ length: Math.min(atOnce, items.length) }, work));
  if (failures.length > 0) throw failures[0];
}
