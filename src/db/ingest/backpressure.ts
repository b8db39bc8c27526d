import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { overdueBytes } from '../../storage/compaction/layers.js';
import type { DiskRoom } from '../../storage/disk/disk-room.js';
import type { Environment, Metastore, StoreWith } from '../../storage/interfaces.js';
import type { Actor } from '../access/actor.js';

/** The requests that wait for room are held in memory, so they are bounded too. */
const WAITING_BYTES_MAX = 256 * 1024 * 1024;
const WAITING_WRITES_MAX = 10_000;

/**
 * A light writer need not wait for a full head. A tenant is light while it has written at most LIGHT_SHARE of
 * the head's limit since the last flush. Together they may overfill the head by OVERFLOW_SHARE.
 */
const LIGHT_SHARE = 1 / 128;
const OVERFLOW_SHARE = 1 / 4;

function overloaded(): TallyhouseError {
  return new TallyhouseError(
    'overloaded',
    'Rows are arriving faster than they can be flushed and merged. Nothing was stored; try again.',
  );
}

/**
 * While the head is full or merges are far behind, a write waits a little, and is then refused. A tenant that
 * has written little since the last flush is not the cause, and passes.
 */
export class Backpressure {
  readonly #env: Environment;
  readonly #metastore: Metastore;
  readonly #room: DiskRoom;
  /** In order of arrival. */
  readonly #waiting = new Set<() => void>();
  #waitingBytes = 0;
  /** The bytes of the writes that were let in, and that the head does not count yet. */
  #enteredBytes = 0;
  /** The bytes that each tenant has written since the last flush. */
  readonly #written = new Map<string, number>();
  #flushedThrough = 0;

  constructor(store: StoreWith<'env' | 'metastore' | 'room'>) {
    this.#env = store.env;
    this.#metastore = store.metastore;
    this.#room = store.room;
    store.metastore.onRoom(() => this.#letIn());
  }

  /**
   * Waits before decoding, and reserves nothing. `bytes` is the size of the body, which stays in memory
   * meanwhile.
   */
  async waitWhileFull(actor: Actor, bytes: number): Promise<void> {
    if (!this.#isFull || this.#isLight(actor, bytes)) return;
    const release = await this.#enter(bytes, false);
    release();
  }

  /** Reserves room for decoded rows. Call the returned function to release it. */
  enter(actor: Actor, bytes: number): Promise<() => void> {
    const isLight = this.#isLight(actor, bytes);
    this.#written.set(actor.tenant, (this.#written.get(actor.tenant) ?? 0) + bytes);
    return this.#enter(bytes, isLight);
  }

  #isLight({ tenant }: Actor, bytes: number): boolean {
    const { flushedThrough, tokens } = this.#metastore.decided;
    const { headBytesMax } = this.#env.settings;
    if (flushedThrough !== this.#flushedThrough) this.#written.clear();
    this.#flushedThrough = flushedThrough;
    return (
      tokens.size > 0 &&
      (this.#written.get(tenant) ?? 0) + bytes <= LIGHT_SHARE * headBytesMax &&
      this.#metastore.headBytes + this.#enteredBytes < (1 + OVERFLOW_SHARE) * headBytesMax
    );
  }

  async #enter(bytes: number, isLight: boolean): Promise<() => void> {
    if (!isLight && (this.#waiting.size > 0 || this.#isFull)) await this.#wait(bytes);
    else this.#enteredBytes += bytes;
    let heldBytes = bytes;
    return () => {
      this.#enteredBytes -= heldBytes;
      heldBytes = 0;
      this.#letIn();
    };
  }

  get #isFull(): boolean {
    const { settings, signal } = this.#env;
    const isInDebt =
      Number.isFinite(settings.mergeIntervalMs) &&
      overdueBytes(this.#metastore.decided, settings) > settings.mergeDebtBytesMax;
    return (
      !signal.aborted && (isInDebt || this.#metastore.headBytes + this.#enteredBytes >= settings.headBytesMax)
    );
  }

  #letIn(): void {
    for (const enter of this.#waiting) {
      if (this.#isFull) return;
      enter();
    }
  }

  #wait(bytes: number): Promise<void> {
    const { host, settings } = this.#env;
    this.#metastore.requireWritable();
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
        // If a full disk is what keeps the head from being flushed, report that instead of overload.
        this.#room.requireFree(2 * this.#metastore.headBytes).then(() => reject(overloaded()), reject);
      });
      this.#waiting.add(enter);
      this.#waitingBytes += bytes;
    });
  }
}
