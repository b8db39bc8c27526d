import { appendFile, rm } from 'node:fs/promises';
import type { OnProgress } from '../reader.js';
import { type Input, LARGE_CHUNK_BYTES, readBytes } from './input.js';
import type { Scratch } from './scratch.js';

type ReadChunks = (onProgress: OnProgress) => AsyncIterable<Buffer>;

/**
 * For bytes that cost more to make than to read back. The first pass leaves them in a scratch file for the later ones.
 * If they find no room there, each pass makes them anew.
 */
export function makeOnce(name: string, scratch: Scratch, make: ReadChunks): ReadChunks {
  let kept: Input | undefined;
  let isFirst = true;

  async function* makeAndKeep(onProgress: OnProgress): AsyncGenerator<Buffer> {
    const { path } = scratch.newFile();
    let bytes = 0;
    let hasRoom = true;
    for await (const chunk of make(onProgress)) {
      if (hasRoom) {
        hasRoom = scratch.tryReserve(chunk.length) && (await tryAppend(path, chunk));
        if (!hasRoom) await rm(path, { force: true });
      }
      bytes += chunk.length;
      yield chunk;
    }
    if (hasRoom && bytes > 0) kept = { name, path, bytes, isGzipped: false };
  }

  return (onProgress) => {
    if (kept !== undefined) return readBytes(kept, onProgress, LARGE_CHUNK_BYTES);
    const read = isFirst ? makeAndKeep : make;
    isFirst = false;
    return read(onProgress);
  };
}

const tryAppend = (path: string, chunk: Buffer): Promise<boolean> =>
  appendFile(path, chunk, { mode: 0o600 }).then(
    () => true,
    () => false,
  );
