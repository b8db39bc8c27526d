import { crc32 } from 'node:zlib';
import { codeOf } from '../errors/tallyhouse-error.js';
import type { Disk } from './host.js';

/** The size and checksum of a file's contents. */
export interface Measure {
  readonly bytes: number;
  readonly crc32: number;
}

/** Syncs that overlap share the filesystem's work. Node has four threads for files, so this leaves one to the log. */
export const FILES_AT_ONCE = 3;

/** Errors that mean that the target is on another disk, or on a filesystem without hard links. */
const CANNOT_LINK = ['EXDEV', 'EPERM', 'EACCES', 'ENOTSUP', 'ENOSYS', 'EMLINK'];

export function isSame(a: Measure, b: Measure): boolean {
  return a.bytes === b.bytes && a.crc32 === b.crc32;
}

export function measureFile(disk: Disk, path: string): Promise<Measure> {
  return measureChunks(disk.readChunks(path));
}

export async function measureChunks(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<Measure> {
  let bytes = 0;
  let checksum = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    checksum = crc32(chunk, checksum);
  }
  return { bytes, crc32: checksum };
}

/** Creates a file and syncs its bytes. The caller must sync the directory. */
export async function writeChunks(
  disk: Disk,
  path: string,
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
): Promise<Measure> {
  const file = await disk.open(path, 'create');
  try {
    let bytes = 0;
    let checksum = 0;
    for await (const chunk of chunks) {
      if (chunk.length === 0) continue;
      await file.write([chunk], bytes);
      bytes += chunk.length;
      checksum = crc32(chunk, checksum);
    }
    await file.sync();
    return { bytes, crc32: checksum };
  } finally {
    await file.close();
  }
}

export function copyFile(disk: Disk, from: string, to: string): Promise<Measure> {
  return writeChunks(disk, to, disk.readChunks(from));
}

/** False if no hard link can be made there. */
export async function tryLink(disk: Disk, from: string, to: string): Promise<boolean> {
  try {
    await disk.link(from, to);
    return true;
  } catch (error) {
    if (CANNOT_LINK.includes(codeOf(error) ?? '')) return false;
    throw error;
  }
}

/** Only for a file that will never change, since a hard link shares its bytes. */
export async function linkOrCopy(disk: Disk, from: string, to: string): Promise<void> {
  if (!(await tryLink(disk, from, to))) await copyFile(disk, from, to);
}
