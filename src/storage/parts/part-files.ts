import { join } from 'node:path';
import type { Disk } from '../../base/host/host.js';
import type { Instruments } from '../../base/observe/instruments.js';
import type { JobStage } from '../../base/observe/stages.js';
import { isIntact } from './checksum.js';
import type { PartFile } from './part.js';

/**
 * How a part is checked. `read` is for one that is about to be read, `quick` transfers nothing from elsewhere, and `whole`
 * reads the copy that lasts.
 */
export type Depth = 'read' | 'quick' | 'whole';

/** Keeps files in the data directory, where the engine reads them by their keys. */
export interface Hold {
  /** Whether they are all there already. */
  readonly isReady: boolean;
  /** Brings those that are not, and returns the keys of which there is no sound copy. */
  fetch(signal?: AbortSignal): Promise<Set<string>>;
  release(): void;
}

/** Whom parts are written for. */
export interface PartOrder {
  readonly job: JobStage;
  readonly instruments: Instruments;
  readonly signal: AbortSignal;
}

/** Where the files of parts last. */
export interface PartFiles {
  /** Takes new files that are synced at their keys. They stay there until they are named or discarded. */
  publish(files: readonly PartFile[], order: PartOrder): Promise<void>;
  /** An edit has named these, whether or not it took effect. */
  noteNamed(keys: readonly string[]): void;
  /** For files that no edit has named. What cannot be removed now is an orphan. */
  discard(keys: readonly string[]): Promise<void>;
  hold(files: Iterable<PartFile>): Hold;
  isIntact(file: PartFile, depth: Depth, signal?: AbortSignal): Promise<boolean>;
  /** Removes a file that nobody reads any more from the data directory. */
  removeLocal(key: string): Promise<void>;
}

const NONE: Set<string> = new Set();
const HELD: Hold = { isReady: true, fetch: async () => NONE, release() {} };

/** The data directory itself. */
export class LocalParts implements PartFiles {
  readonly #disk: Disk;
  readonly #root: string;

  constructor(disk: Disk, root: string) {
    this.#disk = disk;
    this.#root = root;
  }

  async publish(): Promise<void> {}

  noteNamed(): void {}

  async discard(keys: readonly string[]): Promise<void> {
    for (const key of keys) await this.removeLocal(key).catch(() => {});
  }

  hold(): Hold {
    return HELD;
  }

  isIntact(file: PartFile): Promise<boolean> {
    return isIntact(this.#disk, this.#root, file);
  }

  removeLocal(key: string): Promise<void> {
    return this.#disk.remove(join(this.#root, key));
  }
}

/** Runs `work` while the files are held. It must check or fetch them. */
export async function holding<T>(
  partFiles: PartFiles,
  files: Iterable<PartFile>,
  work: (hold: Hold) => Promise<T>,
): Promise<T> {
  const hold = partFiles.hold(files);
  try {
    return await work(hold);
  } finally {
    hold.release();
  }
}
