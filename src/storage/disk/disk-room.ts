import { join } from 'node:path';
import { isDiskFull, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../base/errors/wording.js';
import type { Host, Space } from '../../base/host/host.js';
import { RESERVE_FILE } from './directory.js';
import { type DiskBudget, FLUSH_COPIES } from './disk-budget.js';

const MIB = 1024 * 1024;
/** Enough for an edit, its checkpoint and a new file of the log. */
const RESERVE_BYTES_MAX = 4 * MIB;
/** Caps each allowance by the filesystem's size, so that a small one still has room for rows. */
const SMALL_SHARE = 1 / 16;
/** After each of its flushes, RocksDB's next write sets this much aside for a new log of its own. */
const MARKS_BYTES = 18 * MIB;
const MEASURE_MS_MAX = 100;
const MEASURE_AFTER_BYTES = 8 * MIB;

export interface Load {
  /** With the rows that are to be admitted. */
  readonly headBytes: number;
  /** The most that one merge may write. */
  readonly mergeBytes: number;
  readonly hasMarks: boolean;
}

/**
 * Keeps the disk from filling. Rows are refused below a floor that fits one flush and one merge. If something
 * else fills it anyway, a reserve file gives way, so that edits, which are what frees space, still go through.
 */
export class DiskRoom {
  readonly #host: Host;
  readonly #root: string;
  readonly #budget: Pick<DiskBudget, 'bytes'>;
  #space: Space = { freeBytes: 0, totalBytes: 0 };
  #measuredAt = Number.NEGATIVE_INFINITY;
  #takenBytes = 0;
  #measuring: Promise<void> | undefined;
  #hasReserve = false;

  constructor(host: Host, root: string, budget: Pick<DiskBudget, 'bytes'>) {
    this.#budget = budget;
    this.#host = host;
    this.#root = root;
  }

  /** Measures the free space for `take`. It returns no promise if the last measurement is recent, so a write need not wait. */
  measure(): Promise<void> | undefined {
    const isRecent = Math.abs(this.#host.clock.now() - this.#measuredAt) < MEASURE_MS_MAX;
    const isFarFromFloor =
      this.#takenBytes < Math.min(MEASURE_AFTER_BYTES, this.#space.freeBytes * SMALL_SHARE);
    if (isRecent && isFarFromFloor) return this.#measuring;
    this.#measuring ??= this.#measure().finally(() => {
      this.#measuring = undefined;
    });
    return this.#measuring;
  }

  /** Takes room in the log for new rows, or refuses them. */
  take(bytes: number, { headBytes, mergeBytes, hasMarks }: Load): void {
    const smallBytes = SMALL_SHARE * this.#space.totalBytes;
    const floor =
      FLUSH_COPIES * headBytes +
      Math.min(mergeBytes, 2 * smallBytes) +
      (hasMarks ? Math.min(MARKS_BYTES, 4 * smallBytes) : 0) +
      this.#reserveBytes;
    const free = this.#space.freeBytes - this.#takenBytes;
    if (this.#hasReserve && free - bytes >= floor) {
      this.#takenBytes += bytes;
      return;
    }
    this.invalidate();
    const figures = `it has ${byteSize(Math.max(free, 0))} free, and this write needs ${byteSize(floor + bytes)}`;
    throw new TallyhouseError('disk-full', `The disk is nearly full: ${figures}. Nothing was stored.`);
  }

  /** Makes the next `measure` look at the disk. */
  invalidate(): void {
    this.#measuredAt = Number.NEGATIVE_INFINITY;
  }

  /** For work that can wait, and that must not take the last bytes from the log. */
  async requireFree(bytes: number): Promise<void> {
    const { freeBytes } = await this.#host.disk.space(this.#root);
    if (freeBytes > bytes) return;
    throw new TallyhouseError('disk-full', `The disk has ${byteSize(freeBytes)} free, which is too little.`);
  }

  /** Runs `work`, and if the disk is full, once more with the reserve's space. */
  async withReserve<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (!isDiskFull(error)) throw error;
      await this.#measuring?.catch(() => {});
      this.#hasReserve = false;
      this.invalidate();
      await this.#host.disk.remove(join(this.#root, RESERVE_FILE));
      return work();
    }
  }

  get #reserveBytes(): number {
    const roomBytes = Math.min(this.#space.totalBytes, this.#budget.bytes);
    return Math.min(RESERVE_BYTES_MAX, Math.floor((roomBytes * SMALL_SHARE) / 2));
  }

  async #measure(): Promise<void> {
    const { disk, clock, random } = this.#host;
    const takenBefore = this.#takenBytes;
    try {
      this.#space = await disk.space(this.#root);
      const path = join(this.#root, RESERVE_FILE);
      const bytes = this.#hasReserve ? this.#reserveBytes : ((await disk.sizeOf(path)) ?? 0);
      this.#hasReserve = bytes >= this.#reserveBytes;
      // A reserve that was written before a budget was set may be too large for it.
      const isTooLarge = this.#hasReserve && bytes > 2 * this.#reserveBytes;
      const isRestorable = !this.#hasReserve && this.#space.freeBytes >= 2 * this.#reserveBytes;
      if (isTooLarge || isRestorable) {
        // Random, or a filesystem that compresses would set nothing aside.
        await disk.write(path, random.bytes(this.#reserveBytes));
        this.#space = await disk.space(this.#root);
        this.#hasReserve = true;
      }
    } catch (error) {
      const type = isDiskFull(error) ? 'disk-full' : 'unavailable';
      throw new TallyhouseError(type, 'The disk is full or failing. Nothing was stored.', {}, error);
    }
    this.#takenBytes -= takenBefore;
    this.#measuredAt = clock.now();
  }
}
