import { dirname } from 'node:path';
import { codeOf } from '../errors/tallyhouse-error.js';
import type { Disk } from './host.js';

/** After a power cut the file is either whole or as it was before. */
export async function replaceDurably(disk: Disk, path: string, data: Uint8Array): Promise<void> {
  const draft = `${path}.draft`;
  await disk.write(draft, data);
  await disk.syncFile(draft);
  await disk.rename(draft, path);
  await disk.syncDirectory(dirname(path));
}

/** Creates a directory, and any parents, so that it is still there after a power cut. */
export async function makeDirectoryDurably(disk: Disk, path: string): Promise<void> {
  // Its own name is synced even if it was there, since a killed process may have made it.
  const topmost = (await disk.makeDirectory(path)) ?? path;
  for (
    let created = path;
    created.length >= topmost.length && created !== dirname(created);
    created = dirname(created)
  ) {
    // A parent that may not be read was not written by us either.
    await disk.syncDirectory(dirname(created)).catch((error: unknown) => {
      if (codeOf(error) !== 'EACCES') throw error;
    });
  }
}

export async function readIfPresent(disk: Disk, path: string): Promise<Buffer | undefined> {
  try {
    return await disk.read(path);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
