import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../../base/errors/wording.js';
import type { Environment } from '../../../storage/interfaces.js';

const SPARE_BYTES_MAX = 1024 ** 3;
const SPARE_SHARE = 1 / 4;

/** Rows that are safe on another server must not take the room that writes need. */
export async function requireSpareRoom({ host, root }: Environment, bytes: number): Promise<void> {
  const { freeBytes, totalBytes } = await host.disk.space(root);
  const needed = bytes + Math.min(SPARE_BYTES_MAX, Math.floor(SPARE_SHARE * totalBytes));
  if (freeBytes >= needed) return;
  throw new TallyhouseError(
    'disk-full',
    `The disk has ${byteSize(freeBytes)} free. Fetching more rows of an attached table needs ${byteSize(needed)}.`,
  );
}
