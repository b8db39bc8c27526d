import { join } from 'node:path';
import { codeOf } from '../../base/errors/tallyhouse-error.js';
import { isSame, type Measure, measureFile } from '../../base/host/copy-files.js';
import type { Disk } from '../../base/host/host.js';

/** Whether the file is there and as it was written. Parquet's own checksums leave its footer out. */
export async function isIntact(
  disk: Disk,
  root: string,
  file: Measure & { readonly key: string },
): Promise<boolean> {
  for (let isRetry = false; ; isRetry = true) {
    try {
      return isSame(await measureFile(disk, join(root, file.key)), file);
    } catch (error) {
      // A bad sector fails every time it is read.
      if (codeOf(error) === 'ENOENT' || (codeOf(error) === 'EIO' && isRetry)) return false;
      if (codeOf(error) !== 'EIO') throw error;
    }
  }
}
