import { createReadStream, createWriteStream } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { pipeline as pipe, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { codeOf, isDiskFull, messageOf } from '../../base/errors/tallyhouse-error.js';
import { cannotImport } from './refusal.js';
import type { Scratch } from './scratch.js';

const CHUNK_BYTES = 64 * 1024;
/** For a reader that makes no objects of a chunk's rows. */
export const LARGE_CHUNK_BYTES = 1024 * 1024;

/** A path, or a stream that can be read only once. */
export type Origin = string | { readonly name: string; readonly stream: Readable };

/** Bytes that can be read more than once. */
export interface Input {
  readonly name: string;
  readonly path: string;
  /** Its size when it was opened. A log that grows meanwhile reads the same each time. */
  readonly bytes: number;
  readonly isGzipped: boolean;
}

export async function openInput(origin: Origin, scratch: Scratch): Promise<Input> {
  const name = typeof origin === 'string' ? origin : origin.name;
  try {
    const status = typeof origin === 'string' ? await stat(origin) : undefined;
    if (status?.isDirectory()) throw new Error('it is a directory. Name the files in it');
    const path = status?.isFile()
      ? name
      : await spool(typeof origin === 'string' ? createReadStream(origin) : origin.stream, scratch);
    const handle = await open(path);
    const [{ size }, { buffer }] = await Promise.all([handle.stat(), handle.read(Buffer.alloc(2))]).finally(
      () => handle.close(),
    );
    if (size === 0) throw new Error('it is empty');
    return { name, path, bytes: size, isGzipped: buffer[0] === 0x1f && buffer[1] === 0x8b };
  } catch (error) {
    throw cannotImport(name, codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error));
  }
}

/** Copies the bytes to a scratch file, and returns its path. */
export async function spool(bytes: AsyncIterable<Buffer>, scratch: Scratch): Promise<string> {
  const { path } = scratch.newFile();
  try {
    await pipeline(bytes, createWriteStream(path, { mode: 0o600 }));
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    throw new Error('there is no room for a temporary copy. Set TMPDIR to a larger disk');
  }
  return path;
}

/** Reads the input from its start, and decompresses it if it is gzipped. */
export async function* readBytes(
  input: Input,
  onProgress?: (share: number) => void,
  chunkBytes = CHUNK_BYTES,
): AsyncGenerator<Buffer> {
  const file = createReadStream(input.path, { end: input.bytes - 1, highWaterMark: chunkBytes });
  const gunzip = input.isGzipped ? createGunzip({ chunkSize: chunkBytes }) : undefined;
  try {
    for await (const chunk of gunzip ? pipe(file, gunzip, () => {}) : file) {
      yield chunk;
      onProgress?.(file.bytesRead / input.bytes);
    }
    if (gunzip) await requireOnlyPadding(input, gunzip.bytesWritten);
  } catch (error) {
    const isGzipFault = codeOf(error)?.startsWith('Z_');
    throw cannotImport(
      input.name,
      isGzipFault ? `its gzip data is damaged or cut short (${messageOf(error)})` : messageOf(error),
    );
  }
  if (!input.isGzipped && file.bytesRead < input.bytes)
    throw cannotImport(input.name, 'it shrank while it was read');
}

/** Node takes a zero after a gzip member for the end of the file, and would drop the members behind it. */
async function requireOnlyPadding({ path, bytes }: Input, start: number): Promise<void> {
  if (start >= bytes) return;
  for await (const chunk of createReadStream(path, { start, end: bytes - 1 }) as AsyncIterable<Buffer>) {
    if (chunk.some((byte) => byte !== 0)) throw new Error(`its gzip data is damaged after byte ${start}`);
  }
}
