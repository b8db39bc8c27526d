import { chmod, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../errors/tallyhouse-error.js';

const OWNER_BITS = 0o700;
const OTHERS_BITS = 0o077;
/** It marks a directory that is meant to be shared, such as /tmp. */
const STICKY_BIT = 0o1000;
/**
 * Errors that mean that the file is gone, belongs to another user, or is on a filesystem without permissions.
 */
const CANNOT_CHANGE = ['ENOENT', 'EPERM', 'EACCES', 'EROFS', 'ENOTSUP', 'ENOSYS'];

/**
 * Removes all access but the owner's. A directory is changed after its contents, so one that is private
 * already was finished earlier, and is skipped.
 */
export async function makePrivate(path: string): Promise<void> {
  try {
    const found = await stat(path);
    if ((found.mode & OTHERS_BITS) === 0 || (found.mode & STICKY_BIT) !== 0) return;
    if (found.isDirectory()) {
      for (const entry of await readdir(path, { withFileTypes: true }))
        if (!entry.isSymbolicLink() && entry.name !== 'lost+found') await makePrivate(join(path, entry.name));
    }
    await chmod(path, found.mode & OWNER_BITS);
  } catch (error) {
    if (!CANNOT_CHANGE.includes(codeOf(error) ?? '')) throw error;
  }
}
