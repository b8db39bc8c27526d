/**
 * ClickHouse's own compression, which `compress=1` and `decompress=1` ask for. It is a series of blocks:
 *
 *   16 bytes  the checksum of the rest of the block
 *    1 byte   the method
 *    4 bytes  the size of the block, without the checksum
 *    4 bytes  the size of its content
 *             the compressed content
 */

import { compressSync } from 'lz4-napi';
import { byteSize } from '../../../base/errors/wording.js';
import { inOneStep, type Sliced } from '../../../base/jobs/slices.js';
import { unpackBlock } from '../../lz4.js';
import type { Request } from '../../request.js';
import { cityHash128 } from './city-hash.js';

const CHECKSUM_BYTES = 16;
const HEADER_BYTES = 9;
const LZ4 = 0x82;
const UNCOMPRESSED = 0x02;
/** LZ4 looks back no further, so larger blocks would gain little. */
const WRITTEN_BYTES = 64 * 1024;
/** Clients write 1 MiB or less, and clickhouse-go up to about 10 MiB. */
const CONTENT_BYTES_MAX = 16 * 1024 * 1024;

type InSlices = Request['inSlices'];

export async function* packBlocks(source: AsyncIterable<Buffer>, inSlices: InSlices): AsyncGenerator<Buffer> {
  for await (const piece of source) {
    for (let at = 0; at < piece.length; at += WRITTEN_BYTES)
      yield await inSlices(packBlock(piece.subarray(at, at + WRITTEN_BYTES)));
  }
}

function* packBlock(content: Buffer): Sliced<Buffer> {
  // The package puts the content's size first, just where the header has it.
  const block = Buffer.concat([Buffer.of(LZ4, 0, 0, 0, 0), compressSync(content)]);
  block.writeUInt32LE(block.length, 1);
  return Buffer.concat([yield* cityHash128(block), block]);
}

export async function* unpackBlocks(body: Buffer, inSlices: InSlices): AsyncGenerator<Buffer> {
  for (let at = 0; at < body.length; ) {
    const start = at + CHECKSUM_BYTES;
    const size = start + HEADER_BYTES > body.length ? 0 : body.readUInt32LE(start + 1);
    if (size < HEADER_BYTES || start + size > body.length) throw new Error('it is cut short');
    const block = body.subarray(start, start + size);
    const checksum = await inSlices(cityHash128(block));
    if (!checksum.equals(body.subarray(at, start))) throw new Error('a block fails its checksum');
    yield await inSlices(inOneStep(() => contentOf(block)));
    at = start + size;
  }
}

function contentOf(block: Buffer): Buffer {
  const [method] = block;
  const size = block.readUInt32LE(5);
  const packed = block.subarray(HEADER_BYTES);
  if (method !== LZ4 && method !== UNCOMPRESSED) throw new Error('a block has another method than LZ4');
  if (size > CONTENT_BYTES_MAX) throw new Error(`a block holds more than ${byteSize(CONTENT_BYTES_MAX)}`);
  const content = method === LZ4 ? Buffer.allocUnsafe(size) : packed;
  if ((method === LZ4 ? unpackBlock(packed, content, 0) : packed.length) !== size)
    throw new Error('a block is broken');
  return content;
}
