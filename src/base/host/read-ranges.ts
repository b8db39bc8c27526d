import { closeSync, openSync, readSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Disk } from './host.js';

/** Reads `length` bytes from each start, into one buffer. What lies past the file's end reads as zeros. */
export type ReadRanges = (path: string, starts: readonly number[], length: number) => Promise<Buffer>;

export function rangeReaderOf(disk: Disk): ReadRanges {
  return async (path, starts, length) => {
    const all = Buffer.alloc(starts.length * length);
    for (const [at, start] of starts.entries())
      all.set(await disk.readRange(path, start, length), at * length);
    return all;
  };
}

/** For a worker thread. A read that blocks costs a tenth of one through the thread pool. Other work gets a turn first. */
export async function readRangesBlocking(
  path: string,
  starts: readonly number[],
  length: number,
): Promise<Buffer> {
  await nextTurn();
  const all = Buffer.allocUnsafe(starts.length * length);
  const descriptor = openSync(path, 'r');
  try {
    for (const [at, start] of starts.entries()) {
      const bytesRead = readSync(descriptor, all, at * length, length, start);
      if (bytesRead < length) all.fill(0, at * length + bytesRead, (at + 1) * length);
    }
  } finally {
    closeSync(descriptor);
  }
  return all;
}
