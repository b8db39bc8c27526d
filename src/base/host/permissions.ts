import { chmod, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../errors/tallyhouse-error.js';

const OWNER_BITS = 0o700;
const OTHERS_BITS = 0o077;
/** It marks a directory that is meant to be shared, such as /tmp. */
const STICKY_BIT = 0o1000;
/** It has gone, or is another user's, or its filesystem has no permissions to change. */
const CANNOT_CHANGE = ['ENOENT', 'EPERM', 'EACCES', 'EROFS', 'ENOTSUP', 'ENOSYS'];

/** A directory comes after its contents, so one that is private has been finished, and need not be read again. */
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
