import { TallyhouseError } from '../errors/tallyhouse-error.js';
import type { Clock } from '../host/host.js';
import type { Store } from '../store/store.js';

/** The requests that wait for room are held in memory, so they are bounded too. */
const WAITING_BYTES_MAX = 256 * 1024 * 1024;
const WAITING_WRITES_MAX = 10_000;

/** Back-pressure: a write waits a little for a flush while the head is full, and is then refused. */
export class HeadRoom {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #waitMsMax: number;
  #waitingBytes = 0;
  #waitingWrites = 0;

  constructor(store: Store, clock: Clock, waitMsMax: number) {
    this.#store = store;
    this.#clock = clock;
    this.#waitMsMax = waitMsMax;
  }

  /** Calls `admit` in the very tick in which it finds room, so that no other write can take that room. */
  async whenFree<T>(bytes: number, admit: () => Promise<T>): Promise<T> {
    const deadline = this.#clock.now() + this.#waitMsMax;
    while (this.#store.isHeadFull) {
      this.#store.requireWritable();
      const waitMs = Math.min(deadline - this.#clock.now(), this.#waitMsMax);
      if (
        waitMs <= 0 ||
        this.#waitingBytes > WAITING_BYTES_MAX ||
        this.#waitingWrites >= WAITING_WRITES_MAX
      ) {
        const message = 'Rows are arriving faster than they can be flushed. Nothing was stored; try again.';
        throw new TallyhouseError('overloaded', message);
      }
      this.#waitingBytes += bytes;
      this.#waitingWrites++;
      await this.#nextFlush(waitMs);
      this.#waitingBytes -= bytes;
      this.#waitingWrites--;
    }
    return admit();
  }

  #nextFlush(waitMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        stopListening();
        cancelTimer();
        resolve();
      };
      const stopListening = this.#store.onFlush(wake);
      const cancelTimer = this.#clock.after(waitMs, wake);
    });
  }
}
