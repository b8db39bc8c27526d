/** Tells a data directory from its copies, by where on the disk it was last opened. */

import { join } from 'node:path';
import { z } from 'zod';
import type { Disk, FileIdentity } from '../../base/host/host.js';
import { LOG_DIRECTORY } from './directory.js';

export const HOME = z.object({
  root: z.string(),
  machine: z.string(),
  device: z.string(),
  inode: z.string(),
  /** False after a crash, and in a copy of a store that was running. */
  isClosed: z.boolean(),
});

export type Home = z.infer<typeof HOME>;

/** By the log's folder, which keeps its inode whether the directory is renamed or its contents are moved. */
function identifyStore(disk: Disk, root: string): Promise<FileIdentity | undefined> {
  return disk.identify(join(root, LOG_DIRECTORY));
}

/** Of a directory that is locked. */
export async function findHome(disk: Disk, root: string): Promise<Home> {
  const identity = (await identifyStore(disk, root)) as FileIdentity;
  return { root, ...identity, isClosed: false };
}

/** Whether the directory that is now at `here` is a copy of the one that was at `last`, and not that one itself. */
export async function isCopy(disk: Disk, last: Home, here: Home): Promise<boolean> {
  const leftBehind = await identifyStore(disk, last.root);
  if (here.inode === last.inode) {
    // A filesystem's snapshot has the same inodes on another device.
    return leftBehind?.inode === last.inode && leftBehind.device !== here.device;
  }
  // Only a move to another filesystem changes the inode, and it leaves nothing behind.
  const hasChangedDisk = here.machine === last.machine && here.device !== last.device;
  return !(hasChangedDisk && last.isClosed && leftBehind === undefined);
}
