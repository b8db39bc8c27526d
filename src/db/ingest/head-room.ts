import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { DiskRoom } from '../../storage/disk/disk-room.js';
import type { Environment, Metastore, StoreWith } from '../../storage/interfaces.js';
import { splittableBytes } from '../../storage/state/state.js';
import type { Actor } from '../access/actor.js';

/** The requests that wait for room are held in memory, so they are bounded too. */
const WAITING_BYTES_MAX = 256 * 1024 * 1024;
const WAITING_WRITES_MAX = 10_000;

/** Between two flushes, each tenant may write this share of a full head without waiting, until all have added the second. */
const LIGHT_SHARE = 1 / 128;
const OVERFLOW_SHARE = 1 / 4;

function overloaded(): TallyhouseError {
  return new TallyhouseError(
    'overloaded',
    'Rows are arriving faster than they can be flushed and merged. Nothing was stored; try again.',
  );
}

/**
 * Back-pressure: a write waits a little while the head is full or merges are far behind, and is then refused.
 * A tenant that has written little of late is not the cause, and passes.
 */
export class HeadRoom {
  readonly #env: Environment;
  readonly #metastore: Metastore;
  readonly #room: DiskRoom;
  /** In order of arrival. */
  readonly #waiting = new Set<() => void>();
  #waitingBytes = 0;
  /** Of the writes that were let in, and that the head does not count yet. */
  #enteredBytes = 0;
  /** By tenant, since the head was last flushed. */
  readonly #written = new Map<string, number>();
  #flushedThrough = 0;

  constructor(store: StoreWith<'env' | 'metastore' | 'room'>) {
    this.#env = store.env;
    this.#metastore = store.metastore;
    this.#room = store.room;
    store.metastore.onRoom(() => this.#letIn());
  }

  /** For a body that is held meanwhile, and that takes no room yet. */
  async waitWhileFull(actor: Actor, bytes: number): Promise<void> {
    if (this.#isFull && !this.#isLight(actor, bytes)) (await this.#enter(bytes, false))();
  }

  /** Takes room for decoded rows, until the result is called. */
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
      splittableBytes(this.#metastore.decided) > settings.mergeDebtBytesMax;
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
        // A head that a full disk keeps from being flushed is no overload.
        this.#room.requireFree(2 * this.#metastore.headBytes).then(() => reject(overloaded()), reject);
      });
      this.#waiting.add(enter);
      this.#waitingBytes += bytes;
    });
  }
}
