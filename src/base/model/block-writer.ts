/**
 * Encodes rows into blocks. They are first written one after another, each with its tail and behind a prefix of its
 * block's number and the two lengths. At the end they are sorted into their blocks. A growing buffer for each of a
 * thousand blocks costs three times as much.
 */

import type { ByteSource } from './byte-source.js';
import { SLOT_COUNT } from './columns.js';
import type { RawRow } from './raw-row.js';
import type { Row } from './row.js';
import { ROWS_LENGTH_BYTES, type RowBlock, writeVarint } from './row-block.js';
import { INDEX_BIT, slotSetOf, TAILS_SET, ZEROS_SET } from './slot-set.js';
import { EMPTY_TAIL_BYTES, TAIL_COUNTS_BYTES_MAX } from './tail.js';
import { EVENT_ID_ROLE, INDEX_ROLE } from './target.js';
import { DAY_MS, dayOf } from './time.js';

const PREFIX_BYTES = 12;
const VARINT_BYTES_MAX = 4;
/** A short text is copied as this many bytes, whatever its length, since a loop would be mispredicted. */
const SHORT_COPY_BYTES = 16;
const ROW_BYTES_BESIDE_TEXT =
  PREFIX_BYTES +
  14 +
  (SLOT_COUNT + 2) * VARINT_BYTES_MAX +
  SLOT_COUNT * 8 +
  TAIL_COUNTS_BYTES_MAX +
  SHORT_COPY_BYTES;
const SPARE_BYTES_MAX = 32 * 1024 * 1024;

/** The last writer's buffer. Fresh memory costs more than the encoding does. */
let spare: WeakRef<Buffer> | undefined;

const viewOf = (bytes: Buffer): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

function copyShort(source: DataView, from: number, target: DataView, to: number): void {
  target.setInt32(to, source.getInt32(from, true), true);
  target.setInt32(to + 4, source.getInt32(from + 4, true), true);
  target.setInt32(to + 8, source.getInt32(from + 8, true), true);
  target.setInt32(to + 12, source.getInt32(from + 12, true), true);
}

/** What is known so far of one block. Each field is a small integer, which lies in the object itself. */
export class BlockDraft {
  readonly number: number;
  /** That of its first row. */
  day = 0;
  rows = 0;
  bytes = 0;
  /** The least and the greatest time, in milliseconds from the start of that day. */
  clockMin = 0;
  clockMax = 0;
  textBits = 0;
  doubleBits = 0;
  zeroBits = 0;
  /** The rows that have a tail, and the bytes of those tails. If any has one, the others get empty ones. */
  tails = 0;
  tailBytes = 0;

  constructor(number: number) {
    this.number = number;
  }

  /** Whether the row is of the block's day, and has only slots that earlier rows had. */
  isLike(row: RawRow): boolean {
    const newBits =
      (row.textBits & ~this.textBits) |
      ((row.doubleBits | row.zeroBits) & ~(this.doubleBits | this.zeroBits));
    return newBits === 0 && dayOf(row.timestamp) === this.day;
  }

  get size(): number {
    if (this.tails === 0) return this.bytes;
    return this.bytes + this.tailBytes + (this.rows - this.tails) * EMPTY_TAIL_BYTES + ROWS_LENGTH_BYTES;
  }
}

export class BlockWriter {
  #buffer: Buffer = spare?.deref() ?? Buffer.allocUnsafeSlow(16 * 1024);
  #view = viewOf(this.#buffer);
  #length = 0;
  #blocks = 0;

  constructor() {
    spare = undefined;
  }

  newBlock(): BlockDraft {
    return new BlockDraft(this.#blocks++);
  }

  /** Returns the bytes that the row takes. */
  add(block: BlockDraft, row: Row): number {
    const blobCount = 32 - Math.clz32(row.blobBits);
    let characters = row.index.length + row.eventId.length;
    for (let position = 0; position < blobCount; position++)
      characters += (row.blobs[position] as string).length;
    let end = this.#startRow(row.timestamp, row.sampleInterval, 3 * characters + row.tail.bytes);
    const buffer = this.#buffer;
    end = writeText(buffer, writeText(buffer, end, row.index), row.eventId);
    buffer[end++] = blobCount;
    for (let position = 0; position < blobCount; position++)
      end = writeText(buffer, end, row.blobs[position] as string);
    return this.#endRow(block, this.#writeDoubles(end, row), row);
  }

  /** Like `add`, with the same bytes as a result, for a row whose texts are still in the request. */
  addRaw(block: BlockDraft, row: RawRow): number {
    const blobCount = 32 - Math.clz32(row.textBits & (INDEX_BIT - 1));
    let end = this.#startRow(row.timestamp, row.sampleInterval, row.textBytes + row.tail.bytes);
    end = this.#copyTexts(end, row, INDEX_ROLE, EVENT_ID_ROLE + 1);
    this.#buffer[end] = blobCount;
    return this.#endRow(block, this.#writeDoubles(this.#copyTexts(end + 1, row, 0, blobCount), row), row);
  }

  /** Must be given every block. Their data are laid out in one new buffer, in the order given. */
  finish(blocks: readonly BlockDraft[]): RowBlock[] {
    const data = Buffer.allocUnsafeSlow(blocks.reduce((sum, { size }) => sum + size, 0));
    const ends = new Int32Array(blocks.length);
    const tailEnds = new Int32Array(blocks.length);
    let end = 0;
    const finished = blocks.map((block) => {
      const { rows, bytes, tails } = block;
      const timeMin = block.day * DAY_MS + block.clockMin;
      const timeMax = block.day * DAY_MS + block.clockMax;
      const start = end;
      ends[block.number] = start;
      end += block.size;
      if (tails > 0) {
        tailEnds[block.number] = start + bytes;
        data.writeUInt32LE(bytes, end - ROWS_LENGTH_BYTES);
      }
      const flags = (block.zeroBits === 0 ? 0 : ZEROS_SET) + (tails === 0 ? 0 : TAILS_SET);
      const slots = slotSetOf(block.textBits, block.doubleBits) + flags;
      return { rows, timeMin, timeMax, slots, data: data.subarray(start, end) };
    });
    this.#scatter(data, ends, tailEnds);
    if (this.#buffer.length <= SPARE_BYTES_MAX) spare = new WeakRef(this.#buffer);
    return finished;
  }

  /**
   * Copies each row to its block's place in `data`. `ends` holds where each block's next row goes, and `tailEnds` where
   * its next tail does, or 0 if it has no tails.
   */
  #scatter(data: Buffer, ends: Int32Array, tailEnds: Int32Array): void {
    const source = this.#view;
    const target = viewOf(data);
    for (let from = PREFIX_BYTES; from < this.#length; ) {
      const number = source.getInt32(from - 12, true);
      const bytes = source.getInt32(from - 8, true);
      const tailBytes = source.getInt32(from - 4, true);
      const tailEnd = tailEnds[number] as number;
      ends[number] = this.#copyOut(from, bytes, data, target, ends[number] as number);
      if (tailBytes > 0) tailEnds[number] = this.#copyOut(from + bytes, tailBytes, data, target, tailEnd);
      else if (tailEnd > 0) {
        for (let at = 0; at < EMPTY_TAIL_BYTES; at++) data[tailEnd + at] = 0;
        tailEnds[number] = tailEnd + EMPTY_TAIL_BYTES;
      }
      from += bytes + tailBytes + PREFIX_BYTES;
    }
  }

  /** Copies four bytes or more. `target` is a view of `data`. */
  #copyOut(from: number, bytes: number, data: Buffer, target: DataView, to: number): number {
    if (bytes > 256) return to + this.#buffer.copy(data, to, from, from + bytes);
    const source = this.#view;
    let at = 0;
    for (; at + SHORT_COPY_BYTES <= bytes; at += SHORT_COPY_BYTES)
      copyShort(source, from + at, target, to + at);
    if (at > 0) copyShort(source, from + bytes - SHORT_COPY_BYTES, target, to + bytes - SHORT_COPY_BYTES);
    else {
      for (; at < bytes - 4; at += 4) target.setInt32(to + at, source.getInt32(from + at, true), true);
      target.setInt32(to + bytes - 4, source.getInt32(from + bytes - 4, true), true);
    }
    return to + bytes;
  }

  #startRow(timestamp: number, sampleInterval: number, valueBytesMax: number): number {
    const needed = this.#length + ROW_BYTES_BESIDE_TEXT + valueBytesMax;
    if (needed > this.#buffer.length) this.#grow(needed);
    const start = this.#length + PREFIX_BYTES;
    const view = this.#view;
    view.setUint32(start, timestamp >>> 0, true);
    view.setUint32(start + 4, timestamp / 2 ** 32, true);
    view.setUint32(start + 8, sampleInterval, true);
    return start + 12;
  }

  /** A double that is missing is 0, and one that was given as zero is -0. */
  #writeDoubles(offset: number, { doubleBits, zeroBits, doubles }: Row | RawRow): number {
    const count = 32 - Math.clz32(doubleBits | zeroBits);
    const view = this.#view;
    let end = offset + 1;
    view.setUint8(offset, count);
    for (let position = 0; position < count; position++, end += 8) {
      const bit = 1 << position;
      view.setFloat64(end, doubleBits & bit ? (doubles[position] as number) : zeroBits & bit ? -0 : 0, true);
    }
    return end;
  }

  #endRow(block: BlockDraft, end: number, row: Row | RawRow): number {
    const { timestamp, tail } = row;
    const sizeBefore = block.size;
    const bytes = end - this.#length - PREFIX_BYTES;
    const tailBytes = tail.isEmpty ? 0 : tail.writeTo(this.#buffer, this.#view, end) - end;
    this.#view.setInt32(this.#length, block.number, true);
    this.#view.setInt32(this.#length + 4, bytes, true);
    this.#view.setInt32(this.#length + 8, tailBytes, true);
    this.#length = end + tailBytes;
    if (tailBytes > 0) block.tails++;
    block.tailBytes += tailBytes;
    const isFirst = block.rows++ === 0;
    block.bytes += bytes;
    if (isFirst) block.day = dayOf(timestamp) | 0;
    const clock = (timestamp - block.day * DAY_MS) | 0;
    if (isFirst || clock < block.clockMin) block.clockMin = clock;
    if (clock > block.clockMax) block.clockMax = clock;
    block.textBits |= row.textBits;
    block.doubleBits |= row.doubleBits;
    block.zeroBits |= row.zeroBits;
    return block.size - sizeBefore;
  }

  /** Writes the texts of the roles from `firstRole` up to `endRole`. */
  #copyTexts(offset: number, row: RawRow, firstRole: number, endRole: number): number {
    const { textBits, textLengths, textStarts, textSources } = row;
    const target = this.#view;
    let end = offset;
    for (let role = firstRole; role < endRole; role++) {
      if ((textBits & (1 << role)) === 0) {
        target.setUint8(end++, 0);
        continue;
      }
      const length = textLengths[role] as number;
      const from = textStarts[role] as number;
      const { bytes, view: source } = textSources[role] as ByteSource;
      if (length >= 0x80 || from + length + SHORT_COPY_BYTES > bytes.length) {
        end = writeVarint(this.#buffer, end, length);
        end += bytes.copy(this.#buffer, end, from, from + length);
        continue;
      }
      target.setUint8(end++, length);
      for (let at = 0; at < length; at += SHORT_COPY_BYTES) copyShort(source, from + at, target, end + at);
      end += length;
    }
    return end;
  }

  #grow(bytes: number): void {
    const grown = Buffer.allocUnsafeSlow(Math.max(2 * this.#buffer.length, bytes));
    this.#buffer.copy(grown, 0, 0, this.#length);
    this.#buffer = grown;
    this.#view = viewOf(grown);
  }
}

/** Up to this length, a loop over ASCII text is quicker than a call into the runtime. */
const SHORT_TEXT_LENGTH = 48;

function writeText(target: Buffer, offset: number, text: string): number {
  if (text.length <= SHORT_TEXT_LENGTH) {
    let seen = 0;
    for (let position = 0; position < text.length; position++) {
      const code = text.charCodeAt(position);
      seen |= code;
      target[offset + 1 + position] = code;
    }
    if (seen < 0x80) {
      target[offset] = text.length;
      return offset + 1 + text.length;
    }
  }
  const start = writeVarint(target, offset, Buffer.byteLength(text));
  return start + target.write(text, start);
}
