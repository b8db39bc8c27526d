import { join } from 'node:path';
import type { Disk } from '../../base/host/host.js';
import type { Entry } from '../state/entry.js';
import type { State } from '../state/state.js';
import { isPartKey, PARTS_DIRECTORY } from './part.js';

/** Removes a file that the state at `retiredAt` lacks. */
type Remove = (key: string, retiredAt: number) => Promise<void>;

/** The keys of the parts that an entry adds or removes, if it takes effect. */
export function keysNamedBy(entry: Entry): string[] {
  const removed = 'removed' in entry ? entry.removed.map(([key]) => key) : [];
  return 'parts' in entry ? [...removed, ...entry.parts.map(({ key }) => key)] : removed;
}

/**
 * Deletes the files of replaced parts, which nothing else may do. A file is retired at the first index whose state
 * lacks it, and goes once the checkpoint and every reader have reached that index.
 */
export class Collector {
  readonly #disk: Disk;
  readonly #root: string;
  readonly #remove: Remove;
  /** In order of index. */
  readonly #retired = new Map<string, number>();
  /** How many readers have pinned the state at each index, in order of index. */
  readonly #pins = new Map<number, number>();

  constructor(disk: Disk, root: string, remove: Remove) {
    this.#remove = remove;
    this.#disk = disk;
    this.#root = root;
  }

  get hasWork(): boolean {
    return this.#retired.size > 0;
  }

  /** Whether every reader and every file of the states before `index` is gone. */
  isClearThrough(index: number): boolean {
    const [oldestPin = index] = this.#pins.keys();
    const [retiredAt = index + 1] = this.#retired.values();
    return oldestPin >= index && retiredAt > index;
  }

  /** The size of the files that are retired as of the call. */
  async retiredBytes(): Promise<number> {
    let bytes = 0;
    for (const key of [...this.#retired.keys()])
      if (this.#retired.has(key)) bytes += (await this.#disk.sizeOf(join(this.#root, key))) ?? 0;
    return bytes;
  }

  /** Keeps the files of the current state until the result is called. */
  pin(index: number): () => void {
    this.#pins.set(index, (this.#pins.get(index) ?? 0) + 1);
    let isPinned = true;
    return () => {
      if (!isPinned) return;
      isPinned = false;
      const readers = (this.#pins.get(index) ?? 1) - 1;
      if (readers > 0) this.#pins.set(index, readers);
      else this.#pins.delete(index);
    };
  }

  isRetired(key: string): boolean {
    return this.#retired.has(key);
  }

  /** Retires those of the files that `state` does not list. No edit that is under way, or of unknown outcome, may name them. */
  retireUnlisted(keys: readonly string[], state: State): void {
    for (const key of keys) {
      if (!state.catalog.parts.has(key) && !this.#retired.has(key))
        this.#retired.set(key, state.appliedIndex);
    }
  }

  /** Must run after the whole log is replayed, and before any job starts. */
  async seekOrphans(state: State): Promise<void> {
    const names = await this.#disk.list(join(this.#root, PARTS_DIRECTORY));
    const keys = names.map((name) => `${PARTS_DIRECTORY}/${name}`).filter(isPartKey);
    this.retireUnlisted(keys, state);
  }

  async collect(checkpointIndex: number): Promise<void> {
    const oldestPin = this.#pins.keys().next().value ?? checkpointIndex;
    for (const [key, retiredAt] of this.#retired) {
      if (retiredAt > Math.min(checkpointIndex, oldestPin)) return;
      await this.#remove(key, retiredAt);
      this.#retired.delete(key);
    }
  }
}
