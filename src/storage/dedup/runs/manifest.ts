/** The one file that says which runs count. It is a checksum in hex, a space, and JSON. */

import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { TallyhouseError } from '../../../base/errors/tallyhouse-error.js';
import { readIfPresent } from '../../../base/host/durable-files.js';
import type { Disk } from '../../../base/host/host.js';
import type { ListedRun } from './run-files.js';

export const MANIFEST_FILE = 'ids-manifest';

export interface Progress {
  /** The last entry whose ids are all there. */
  readonly cursor: number;
  /** The last of which some may be. */
  readonly reached: number;
}

export interface Manifest extends Progress {
  readonly runs: readonly ListedRun[];
}

const withChecksum = (json: string): string => `${crc32(json).toString(16)} ${json}`;

export function encodeManifest(manifest: Manifest): Buffer {
  return Buffer.from(withChecksum(JSON.stringify(manifest)));
}

export async function readManifest(
  disk: Disk,
  directory: string,
  isRequired: boolean,
): Promise<Manifest | undefined> {
  const text = (await readIfPresent(disk, join(directory, MANIFEST_FILE)))?.toString();
  if (text === undefined && isRequired)
    throw new TallyhouseError('damaged', 'The marks are damaged: the list of their runs is missing.');
  if (text === undefined) return undefined;
  const json = text.slice(text.indexOf(' ') + 1);
  if (text === withChecksum(json)) return JSON.parse(json);
  throw new TallyhouseError('damaged', `The marks are damaged: ${MANIFEST_FILE} fails its checksum.`);
}
