import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { codeOf } from '../errors/tallyhouse-error.js';
import type { Disk } from '../host/host.js';
import type { PartFile } from './part.js';

export async function measureFile(disk: Disk, path: string): Promise<Pick<PartFile, 'bytes' | 'crc32'>> {
  let bytes = 0;
  let checksum = 0;
  for await (const chunk of disk.readChunks(path)) {
    bytes += chunk.length;
    checksum = crc32(chunk, checksum);
  }
  return { bytes, crc32: checksum };
}

/** Whether the file is there and as it was written. Parquet's own checksums leave its footer out. */
export async function isIntact(disk: Disk, root: string, file: PartFile): Promise<boolean> {
  try {
    const found = await measureFile(disk, join(root, file.key));
    return found.bytes === file.bytes && found.crc32 === file.crc32;
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return false;
    throw error;
  }
}
