import { join } from 'node:path';
import type { Disk, Lock } from '../../base/host/host.js';

export const LOCK_FILE = 'lock';

/**
 * Keeps other processes out of a directory. The system locks a file and not its name, so once an operator has removed
 * `lock`, a second process would make a new one and lock that. Therefore the file that says what the directory is gets
 * locked too: nobody can remove that one and still use the directory.
 */
export class DirectoryLock implements Lock {
  readonly #disk: Disk;
  readonly #root: string;
  readonly #locks: Lock[] = [];

  /** Locks `lock`, and each of `names` that is there. Undefined if another process has any of them. */
  static async take(disk: Disk, root: string, names: readonly string[]): Promise<DirectoryLock | undefined> {
    const lock = new DirectoryLock(disk, root);
    let isTaken = false;
    try {
      if (!(await lock.tryAdd(LOCK_FILE))) return undefined;
      for (const name of names) {
        const isThere = (await disk.sizeOf(join(root, name))) !== undefined;
        if (isThere && !(await lock.tryAdd(name))) return undefined;
      }
      isTaken = true;
      return lock;
    } finally {
      if (!isTaken) await lock.release();
    }
  }

  private constructor(disk: Disk, root: string) {
    this.#disk = disk;
    this.#root = root;
  }

  /** For a file that was made or replaced since the lock was taken. False if another process was quicker. */
  async tryAdd(name: string): Promise<boolean> {
    const lock = await this.#disk.tryLock(join(this.#root, name));
    if (lock !== undefined) this.#locks.push(lock);
    return lock !== undefined;
  }

  async release(): Promise<void> {
    // `lock` goes last, so that whoever gets it next finds the others free.
    for (const lock of this.#locks.splice(0).reverse()) await lock.release();
  }
}
