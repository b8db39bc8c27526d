/**
 * Each query reads the end of each of its parts, and a trip through Node's thread pool takes several times as long as such a
 * read. A range that was read a moment ago is in the system's cache, so it is read on this thread, which then waits for no disk.
 */

import { close, closeSync, open, openSync, read, readSync } from 'node:fs';

/** For this long after a read, its bytes are assumed to be in the system's page cache. */
const CACHED_MS_MAX = 60_000;
const REMEMBERED_RANGES_MAX = 20_000;
/** How long reads may block one turn of the event loop. Further reads go to the thread pool. */
const BLOCKING_MS_MAX = 2;

/** When each range was last read, on the clock of `performance.now()`. */
const lastReads = new Map<string, number>();
let blockedMs = 0;

/** Fewer bytes if the file ends sooner. */
export async function readRange(path: string, start: number, length: number): Promise<Buffer> {
  const id = `${start} ${path}`;
  const nowMs = performance.now();
  const isCached = nowMs - (lastReads.get(id) ?? Number.NEGATIVE_INFINITY) < CACHED_MS_MAX;
  const bytes = Buffer.allocUnsafe(length);
  const bytesRead =
    isCached && blockedMs < BLOCKING_MS_MAX
      ? readBlocking(path, start, bytes)
      : await readInPool(path, start, bytes);
  if (lastReads.size >= REMEMBERED_RANGES_MAX) lastReads.clear();
  lastReads.set(id, nowMs);
  return bytes.subarray(0, bytesRead);
}

function readBlocking(path: string, start: number, into: Buffer): number {
  const startMs = performance.now();
  const descriptor = openSync(path, 'r');
  try {
    return readSync(descriptor, into, 0, into.length, start);
  } finally {
    closeSync(descriptor);
    if (blockedMs === 0) setImmediate(endTurn);
    blockedMs += performance.now() - startMs;
  }
}

function endTurn(): void {
  blockedMs = 0;
}

/** Callbacks cost less than a FileHandle. */
function readInPool(path: string, start: number, into: Buffer): Promise<number> {
  return new Promise((resolve, reject) => {
    open(path, 'r', (openError, descriptor) => {
      if (openError) return reject(openError);
      read(descriptor, into, 0, into.length, start, (readError, bytesRead) => {
        close(descriptor, () => {});
        if (readError) reject(readError);
        else resolve(bytesRead);
      });
    });
  });
}
