import { join } from 'node:path';
import type { Disk } from '../../base/host/host.js';

interface Slot {
  readonly bytes: number;
  isPresent: boolean;
  holds: number;
  /** Kept by the policy for recent days, beside the bound. */
  isKept: boolean;
}

/**
 * Knows which parts have a copy in the data directory, and removes those that were used longest ago. A held file counts
 * from before it arrives, so room is made first.
 */
export class PartCache {
  readonly #disk: Disk;
  readonly #root: string;
  readonly #bytesMax: number;
  readonly #slots = new Map<string, Slot>();
  /** Present, and neither held nor kept. In order of use. */
  readonly #idle = new Set<string>();
  readonly #removals = new Map<string, Promise<void>>();
  readonly #bytes = { idle: 0, held: 0, kept: 0 };

  constructor(disk: Disk, root: string, bytesMax: number) {
    this.#disk = disk;
    this.#root = root;
    this.#bytesMax = bytesMax;
  }

  /** With the files that are on their way. */
  get bytes(): number {
    return this.#bytes.idle + this.#bytes.held + this.#bytes.kept;
  }

  has(key: string): boolean {
    return this.#slots.get(key)?.isPresent === true;
  }

  /** Whether these could be held too, within the bound. */
  fits(files: Iterable<{ readonly key: string; readonly bytes: number }>): boolean {
    let [bytes, lacksOne] = [this.#bytes.held, false];
    for (const file of files) {
      const slot = this.#slots.get(file.key);
      if (slot === undefined || (slot.holds === 0 && !slot.isKept)) bytes += file.bytes;
      lacksOne ||= slot?.isPresent !== true;
    }
    return !lacksOne || bytes <= this.#bytesMax;
  }

  hold(key: string, bytes: number): void {
    this.#change(key, bytes, (slot) => slot.holds++);
  }

  release(key: string): void {
    this.#change(key, 0, (slot) => {
      slot.holds = Math.max(0, slot.holds - 1);
    });
  }

  keep(key: string, bytes: number, isKept: boolean): void {
    this.#change(key, bytes, (slot) => Object.assign(slot, { isKept }));
  }

  notePresent(key: string, bytes: number): void {
    this.#change(key, bytes, (slot) => Object.assign(slot, { isPresent: true }));
  }

  /** Removes the copy, even from under its holders. */
  remove(key: string): Promise<void> {
    this.#change(key, 0, (slot) => Object.assign(slot, { isPresent: false }));
    return this.#unlink(key);
  }

  /** A file must not arrive while an earlier copy is still going. */
  async removed(key: string): Promise<void> {
    await this.#removals.get(key)?.catch(() => {});
  }

  /** Brings the cache within its bound, as far as nothing holds it. */
  async shrink(): Promise<void> {
    const removals: Promise<void>[] = [];
    for (const key of this.#idle) {
      if (this.#bytes.idle + this.#bytes.held <= this.#bytesMax) break;
      removals.push(this.remove(key));
    }
    // What stays behind is found at the next start.
    await Promise.allSettled(removals);
  }

  #unlink(key: string): Promise<void> {
    const removal =
      this.#removals.get(key) ??
      this.#disk.remove(join(this.#root, key)).finally(() => this.#removals.delete(key));
    this.#removals.set(key, removal);
    return removal;
  }

  #change(key: string, bytes: number, change: (slot: Slot) => unknown): void {
    const slot = this.#slots.get(key) ?? { bytes, isPresent: false, holds: 0, isKept: false };
    const before = kindOf(slot);
    change(slot);
    const after = kindOf(slot);
    if (before !== undefined) this.#bytes[before] -= slot.bytes;
    if (after !== undefined) this.#bytes[after] += slot.bytes;
    this.#idle.delete(key);
    if (after === 'idle') this.#idle.add(key);
    if (after === undefined) this.#slots.delete(key);
    else this.#slots.set(key, slot);
  }
}

function kindOf({ isKept, holds, isPresent }: Slot): 'kept' | 'held' | 'idle' | undefined {
  if (isKept) return 'kept';
  if (holds > 0) return 'held';
  return isPresent ? 'idle' : undefined;
}
