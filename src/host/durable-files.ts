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
  const topmost = await disk.makeDirectory(path);
  if (topmost === undefined) return;
  for (let created = path; created.length >= topmost.length; created = dirname(created)) {
    await disk.syncDirectory(dirname(created));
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
