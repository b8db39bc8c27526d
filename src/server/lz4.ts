/**
 * Reads LZ4's frames, in which ClickHouse's Python client sends its rows. The packages for it decompress a whole
 * body at once, however large it turns out; this goes block by block. It checks every checksum and size that a frame has.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import xxhash, { type XXHashAPI } from 'xxhash-wasm';

const MAGIC = 0x18_4d_22_04;
/** A match reaches back this far, into the block before too. */
const WINDOW_BYTES = 64 * 1024;
const BLOCK_BYTES_MAX = 4 * 1024 * 1024;
/** In a block's length, this bit says that the block is not compressed. */
const IS_STORED = 0x80_00_00_00;

/** The flags of a frame. */
const VERSION_AND_UNSUPPORTED = 0xc3;
const VERSION_1 = 0x40;
const BLOCK_CHECKSUMS = 0x10;
const CONTENT_SIZE = 0x08;
const CONTENT_CHECKSUM = 0x04;

interface FrameHeader {
  readonly flags: number;
  readonly contentBytes: bigint | undefined;
}

let hashing: Promise<XXHashAPI> | undefined;

class Input {
  readonly #bytes: Buffer;
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get isAtEnd(): boolean {
    return this.#at === this.#bytes.length;
  }

  take(length: number): Buffer {
    if (this.#at + length > this.#bytes.length) throw new Error('it is cut short');
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  takeNumber(): number {
    return this.take(4).readUInt32LE();
  }
}

export async function* unpackLz4(body: Buffer): AsyncGenerator<Buffer> {
  hashing ??= xxhash();
  const hashes = await hashing;
  const input = new Input(body);
  const work = Buffer.allocUnsafe(WINDOW_BYTES + BLOCK_BYTES_MAX);
  while (!input.isAtEnd) {
    yield* unpackFrame(input, work, hashes);
    await nextTurn();
  }
}

function readHeader(input: Input, hashes: XXHashAPI): FrameHeader {
  if (input.takeNumber() !== MAGIC) throw new Error('it has no frame where one should start');
  const descriptor = input.take(2);
  const flags = descriptor.readUInt8();
  const size = input.take(flags & CONTENT_SIZE ? 8 : 0);
  const checksum = (hashes.h32Raw(Buffer.concat([descriptor, size])) >>> 8) & 0xff;
  if ((flags & VERSION_AND_UNSUPPORTED) !== VERSION_1)
    throw new Error('a frame has an unknown version, or needs a dictionary');
  if (input.take(1).readUInt8() !== checksum) throw new Error("a frame's header fails its checksum");
  return { flags, contentBytes: size.length > 0 ? size.readBigUInt64LE() : undefined };
}

async function* unpackFrame(input: Input, work: Buffer, hashes: XXHashAPI): AsyncGenerator<Buffer> {
  const { flags, contentBytes } = readHeader(input, hashes);
  const content = flags & CONTENT_CHECKSUM ? hashes.create32() : undefined;
  let unpackedBytes = 0;
  let kept = 0;
  for (let size = input.takeNumber(); size !== 0; size = input.takeNumber()) {
    const block = input.take(size % IS_STORED);
    if (block.length > BLOCK_BYTES_MAX) throw new Error('a block is too large');
    if (flags & BLOCK_CHECKSUMS && input.takeNumber() !== hashes.h32Raw(block))
      throw new Error('a block fails its checksum');
    const end = size < IS_STORED ? unpackBlock(block, work, kept) : kept + block.copy(work, kept);
    const piece = Buffer.from(work.subarray(kept, end));
    content?.update(piece);
    unpackedBytes += piece.length;
    yield piece;
    kept = work.copy(work, 0, Math.max(0, end - WINDOW_BYTES), end);
    await nextTurn();
  }
  if (content !== undefined && input.takeNumber() !== content.digest())
    throw new Error("a frame's content fails its checksum");
  if (contentBytes !== undefined && contentBytes !== BigInt(unpackedBytes))
    throw new Error(`a frame holds ${unpackedBytes} bytes, but its header says ${contentBytes}`);
}

/** Writes after the `start` bytes that `out` holds, and returns the end. */
export function unpackBlock(block: Buffer, out: Buffer, start: number): number {
  let at = 0;
  let end = start;
  const readLength = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = block.readUInt8(at++);
    return length;
  };
  for (;;) {
    const token = block.readUInt8(at++);
    const literals = readLength(token >> 4);
    if (block.copy(out, end, at, Math.min(block.length, at + literals)) < literals)
      throw new Error('a block is broken');
    at += literals;
    end += literals;
    if (at === block.length) return end;
    const distance = block.readUInt16LE(at);
    at += 2;
    const matchEnd = end + 4 + readLength(token & 15);
    if (distance === 0 || distance > end || matchEnd > out.length) throw new Error('a block is broken');
    for (; end < matchEnd; end++) out[end] = out[end - distance] as number;
  }
}
