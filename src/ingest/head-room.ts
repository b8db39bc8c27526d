import { TallyhouseError } from '../errors/tallyhouse-error.js';
import type { Store } from '../store/store.js';

/** The requests that wait for room are held in memory, so they are bounded too. */
const WAITING_BYTES_MAX = 256 * 1024 * 1024;
const WAITING_WRITES_MAX = 10_000;

function overloaded(): TallyhouseError {
  return new TallyhouseError(
    'overloaded',
    'Rows are arriving faster than they can be flushed and merged. Nothing was stored; try again.',
  );
}

/** Back-pressure: a write waits a little while the head is full or merges are far behind, and is then refused. */
export class HeadRoom {
  readonly #store: Store;
  /** In order of arrival. */
  readonly #waiting = new Set<() => void>();
  #waitingBytes = 0;
  /** Of the writes that were let in and are not done, which the head does not count from the start. */
  #enteredBytes = 0;

  constructor(store: Store) {
    this.#store = store;
    store.onRoom(() => this.#letIn());
  }

  async whenFree<T>(bytes: number, admit: () => Promise<T>): Promise<T> {
    if (this.#waiting.size > 0 || this.#isFull) await this.#wait(bytes);
    else this.#enteredBytes += bytes;
    try {
      return await admit();
    } finally {
      this.#enteredBytes -= bytes;
      this.#letIn();
    }
  }

  get #isFull(): boolean {
    const { settings, signal } = this.#store.workshop;
    const isInDebt =
      Number.isFinite(settings.mergeIntervalMs) &&
      this.#store.decided.catalog.sharedRawBytes > settings.mergeDebtBytesMax;
    return (
      !signal.aborted && (isInDebt || this.#store.headBytes + this.#enteredBytes >= settings.headBytesMax)
    );
  }

  #letIn(): void {
    for (const enter of this.#waiting) {
      if (this.#isFull) return;
      enter();
    }
  }

  #wait(bytes: number): Promise<void> {
    const { host, settings } = this.#store.workshop;
    this.#store.requireWritable();
    if (this.#waitingBytes > WAITING_BYTES_MAX || this.#waiting.size >= WAITING_WRITES_MAX)
      throw overloaded();
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        cancelTimer();
        this.#waiting.delete(enter);
        this.#waitingBytes -= bytes;
      };
      const enter = (): void => {
        leave();
        this.#enteredBytes += bytes;
        resolve();
      };
      const cancelTimer = host.clock.after(settings.writeWaitMsMax, () => {
        leave();
        // A head that a full disk keeps from being flushed is no overload.
        this.#store.workshop.room
          .requireFree(2 * this.#store.headBytes)
          .then(() => reject(overloaded()), reject);
      });
      this.#waiting.add(enter);
      this.#waitingBytes += bytes;
    });
  }
}
