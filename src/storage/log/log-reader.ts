import { join } from 'node:path';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { Disk } from '../../base/host/host.js';
import { decodeHeader, readSegment, SEGMENT_HEADER_BYTES, SEGMENT_VERSION } from './segment.js';

export interface LogPlace {
  readonly directory: string;
  readonly storeId: string;
}

export interface LastSegment {
  readonly marker: Buffer;
  readonly soundBytes: number;
  readonly tornBytes: number;
  /** The last of the sound bytes, which no later sync vouches for. */
  readonly unvouched: Buffer;
}

/** How the log ends. */
export interface LogEnd {
  /** The first index of each file that has a header, in order. */
  readonly segments: readonly number[];
  readonly nextIndex: number;
  /** The last file that has a header. */
  readonly last: LastSegment | undefined;
  /** A file after it whose creation a crash cut short. */
  readonly unfinished: number | undefined;
}

export function segmentPath(directory: string, firstIndex: number): string {
  return join(directory, `${String(firstIndex).padStart(16, '0')}.log`);
}

export function logDamage(what: string): TallyhouseError {
  return new TallyhouseError('damaged', `The log is damaged: ${what}.`);
}

const damage = (path: string, what: string): TallyhouseError => logDamage(`${path} ${what}`);

/** The first index of each file, in order. */
export async function listSegments(disk: Disk, directory: string): Promise<number[]> {
  return (await disk.list(directory))
    .filter((name) => /^\d{16}\.log$/.test(name))
    .map((name) => Number.parseInt(name, 10))
    .sort((a, b) => a - b);
}

/** Hands every entry from `fromIndex` on to `onEntry`, in order. It changes nothing on disk. */
export async function readLog(
  disk: Disk,
  place: LogPlace,
  fromIndex: number,
  onEntry: (index: number, entry: Buffer) => void,
): Promise<LogEnd> {
  const segments = await listSegments(disk, place.directory);
  // Earlier files are left over from a trim, and a crash may have kept any of them.
  const needed = segments.slice(Math.max(0, segments.filter((first) => first <= fromIndex).length - 1));
  let nextIndex = Math.min(needed[0] ?? fromIndex, fromIndex);
  let last: LogEnd['last'];
  for (const firstIndex of needed) {
    const path = segmentPath(place.directory, firstIndex);
    if (firstIndex !== nextIndex)
      throw damage(path, `should start at entry ${nextIndex}, so a file is missing`);
    const isLast = firstIndex === needed.at(-1);
    const file = await disk.read(path);
    const header = decodeHeader(file);
    if (header === undefined && isLast && file.length <= SEGMENT_HEADER_BYTES) {
      return { segments: segments.slice(0, -1), nextIndex, last, unfinished: firstIndex };
    }
    if (header === undefined) throw damage(path, 'has a bad header');
    if (header.version !== SEGMENT_VERSION) {
      const message = `${path} has version ${header.version}, and this Tallyhouse reads ${SEGMENT_VERSION}.`;
      throw new TallyhouseError('unsupported-format', `${message} Use a newer Tallyhouse.`);
    }
    if (header.storeId !== place.storeId) throw damage(path, 'belongs to another store');
    if (header.firstIndex !== firstIndex) throw damage(path, 'was renamed');

    const { entries, soundBytes, lastGroupOffset, isDamaged } = readSegment(file, header);
    if (isDamaged || (!isLast && soundBytes < file.length)) {
      throw damage(path, `fails its checksum at byte ${soundBytes}, in entry ${firstIndex + entries.length}`);
    }
    for (const entry of entries) {
      if (nextIndex >= fromIndex) onEntry(nextIndex, entry);
      nextIndex++;
    }
    const unvouched = file.subarray(lastGroupOffset, soundBytes);
    last = { marker: header.marker, soundBytes, tornBytes: file.length - soundBytes, unvouched };
  }
  return { segments, nextIndex, last, unfinished: undefined };
}
