import { join } from 'node:path';
import type { Disk } from '../../base/host/host.js';
import type { Instruments } from '../../base/observe/instruments.js';
import type { JobStage } from '../../base/observe/stages.js';
import { isIntact } from './checksum.js';
import type { PartFile } from './part.js';

/**
 * How a part in a bucket is checked. `read` fetches it for a reader, `quick` only asks the bucket for its size, and `whole`
 * checksums the object itself. A local file is always checksummed.
 */
export type CheckDepth = 'read' | 'quick' | 'whole';

/** Keeps files in the data directory, where the engine reads them by their keys. */
export interface FilePin {
  /** Whether they are all there already. */
  readonly isReady: boolean;
  /** Downloads those that are not, and returns the keys of which there is no sound copy. */
  fetch(signal?: AbortSignal): Promise<Set<string>>;
  release(): void;
}

/** The job that parts are written for. */
export interface WriteContext {
  readonly job: JobStage;
  readonly instruments: Instruments;
  readonly signal: AbortSignal;
}

/** Where the files of parts are durably kept: the data directory, or a bucket. */
export interface PartFiles {
  /** Takes new files that are synced at their keys. They stay there until an edit names them, or they are discarded. */
  publish(files: readonly PartFile[], order: WriteContext): Promise<void>;
  /** An edit has named these, whether or not it took effect. */
  noteNamed(keys: readonly string[]): void;
  /** For files that no edit has named. What cannot be removed now is an orphan. */
  discard(keys: readonly string[]): Promise<void>;
  pin(files: Iterable<PartFile>): FilePin;
  isIntact(file: PartFile, depth: CheckDepth, signal?: AbortSignal): Promise<boolean>;
  /** Removes a file that nobody reads any more from the data directory. */
  removeLocal(key: string): Promise<void>;
}

const NONE: Set<string> = new Set();
const ALWAYS_LOCAL: FilePin = { isReady: true, fetch: async () => NONE, release() {} };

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

  pin(): FilePin {
    return ALWAYS_LOCAL;
  }

  isIntact(file: PartFile): Promise<boolean> {
    return isIntact(this.#disk, this.#root, file);
  }

  removeLocal(key: string): Promise<void> {
    return this.#disk.remove(join(this.#root, key));
  }
}

/** Runs `work` while the files are pinned. `work` must fetch or check them before it reads them. */
export async function withPinnedFiles<T>(
  partFiles: PartFiles,
  files: Iterable<PartFile>,
  work: (pin: FilePin) => Promise<T>,
): Promise<T> {
  const pin = partFiles.pin(files);
  try {
    return await work(pin);
  } finally {
    pin.release();
  }
}
