/** A group of log entries, as the payloads of a stream's messages. It is compressed, since NATS's work grows with the bytes. */

import { compressSync, uncompressSync } from 'lz4-napi';
import { type Sliced, slicedMap } from '../../base/jobs/slices.js';

/** So much is compressed without a pause. */
const BLOCK_BYTES_MAX = 1024 * 1024;

function withLengths(items: readonly Buffer[]): Buffer {
  return Buffer.concat(
    items.flatMap((item) => {
      const length = Buffer.alloc(4);
      length.writeUInt32LE(item.length);
      return [length, item];
    }),
  );
}

function splitByLengths(bytes: Buffer): Buffer[] {
  const items: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += 4 + bytes.readUInt32LE(at))
    items.push(bytes.subarray(at + 4, at + 4 + bytes.readUInt32LE(at)));
  return items;
}

function cut(bytes: Buffer, bytesMax: number): Buffer[] {
  const length = Math.ceil(bytes.length / bytesMax);
  return Array.from({ length }, (_, at) => bytes.subarray(at * bytesMax, (at + 1) * bytesMax));
}

export function* cutGroup(entries: readonly Buffer[], payloadBytesMax: number): Sliced<Buffer[]> {
  const blocks = yield* slicedMap(cut(withLengths(entries), BLOCK_BYTES_MAX), (block) => compressSync(block));
  return cut(withLengths(blocks), payloadBytesMax);
}

export function joinGroup(payloads: readonly Buffer[], frameVersion: number): Buffer[] {
  const pieces =
    frameVersion === 1
      ? payloads
      : splitByLengths(Buffer.concat(payloads)).map((block) => uncompressSync(block));
  // Not from the shared pool: the head keeps these bytes, and would keep the whole pool with them.
  const group = Buffer.allocUnsafeSlow(pieces.reduce((sum, { length }) => sum + length, 0));
  pieces.reduce((at, piece) => at + piece.copy(group, at), 0);
  return splitByLengths(group);
}
