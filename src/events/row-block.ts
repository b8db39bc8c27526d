import type { RawRow } from './raw-row.js';
import { EVENT_ID_POSITION, INDEX_POSITION } from './raw-row.js';
import type { Row } from './row.js';
import { EVENT_ID_BIT, INDEX_BIT, type SlotSet, slotSetOf } from './slot-set.js';

/**
 * Encoded rows of one namespace and one UTC day: the form that rows have in the log and the head.
 * The encoding is the engine's RowBinary, so that it reads them as they are.
 */
export interface RowBlock {
  readonly rows: number;
  readonly timeMin: number;
  readonly timeMax: number;
  readonly slots: SlotSet;
  readonly data: Buffer;
}

/** One encoded row, as the engine names its types: time, sample interval, index, event id, blobs, doubles. */
export const ENCODED_ROW_TYPES: readonly string[] = [
  'DateTime64(3)',
  'UInt32',
  'String',
  'String',
  'Array(String)',
  'Array(Float64)',
];

/** Writes an unsigned LEB128 number below 2^31 and returns the offset after it. */
export function writeVarint(target: Buffer, offset: number, value: number): number {
  let end = offset;
  let rest = value;
  for (; rest >= 0x80; rest >>>= 7) target[end++] = (rest & 0x7f) | 0x80;
  target[end] = rest;
  return end + 1;
}

/** Writes a whole number up to 2^53 as 64 bits, without the cost of a BigInt. */
export function writeUint64(target: Buffer, offset: number, value: number): number {
  target.writeUInt32LE(value >>> 0, offset);
  return target.writeUInt32LE(Math.floor(value / 2 ** 32), offset + 4);
}

export function readUint64(source: Buffer, offset: number): number {
  return source.readUInt32LE(offset) + source.readUInt32LE(offset + 4) * 2 ** 32;
}

const VARINT_BYTES_MAX = 3;
const FIXED_BYTES = 8 + 4 + 1 + 1;

export class RowBlockBuilder {
  #buffer: Buffer = Buffer.allocUnsafe(256);
  #length = 0;
  #rows = 0;
  #timeMin = Number.POSITIVE_INFINITY;
  #timeMax = Number.NEGATIVE_INFINITY;
  #textBits = 0;
  #doubleBits = 0;

  /** Returns the bytes that the row takes. */
  add(row: Row): number {
    const start = this.#length;
    const blobCount = 32 - Math.clz32(row.blobBits);
    const doubleCount = 32 - Math.clz32(row.doubleBits);
    let characters = row.index.length + row.eventId.length;
    for (let position = 0; position < blobCount; position++) {
      characters += (row.blobs[position] as string).length;
    }
    this.#reserve(FIXED_BYTES + (blobCount + 2) * VARINT_BYTES_MAX + characters * 3 + doubleCount * 8);

    const buffer = this.#buffer;
    let end = buffer.writeUInt32LE(row.sampleInterval, writeUint64(buffer, start, row.timestamp));
    end = writeText(buffer, writeText(buffer, end, row.index), row.eventId);
    buffer[end++] = blobCount;
    for (let position = 0; position < blobCount; position++) {
      end = writeText(buffer, end, row.blobs[position] as string);
    }
    buffer[end++] = doubleCount;
    for (let position = 0; position < doubleCount; position++) {
      end = buffer.writeDoubleLE(row.doubles[position] as number, end);
    }

    const textBits = row.blobBits | (row.index ? INDEX_BIT : 0) | (row.eventId ? EVENT_ID_BIT : 0);
    return this.#endRow(end, row.timestamp, textBits, row.doubleBits);
  }

  /** Gives the same bytes as `add` would. */
  addRaw(row: RawRow): number {
    const { source, textBits, doubleBits, doubleStarts } = row;
    const blobCount = 32 - Math.clz32(textBits & (INDEX_BIT - 1));
    const doubleCount = 32 - Math.clz32(doubleBits);
    this.#reserve(FIXED_BYTES + (blobCount + 2) * VARINT_BYTES_MAX + row.textBytes + doubleCount * 8);

    const buffer = this.#buffer;
    let end = buffer.writeUInt32LE(row.sampleInterval, writeUint64(buffer, this.#length, row.timestamp));
    end = copyText(buffer, copyText(buffer, end, row, INDEX_POSITION), row, EVENT_ID_POSITION);
    buffer[end++] = blobCount;
    for (let position = 0; position < blobCount; position++) end = copyText(buffer, end, row, position);
    buffer[end++] = doubleCount;
    for (let position = 0; position < doubleCount; position++, end += 8) {
      const start = doubleStarts[position] as number;
      if (doubleBits & (1 << position))
        for (let at = 0; at < 8; at++) buffer[end + at] = source[start + at] as number;
      else for (let at = 0; at < 8; at++) buffer[end + at] = 0;
    }
    return this.#endRow(end, row.timestamp, textBits, doubleBits);
  }

  finish(): RowBlock {
    return {
      rows: this.#rows,
      timeMin: this.#timeMin,
      timeMax: this.#timeMax,
      slots: slotSetOf(this.#textBits, this.#doubleBits),
      data: this.#buffer.subarray(0, this.#length),
    };
  }

  #endRow(end: number, timestamp: number, textBits: number, doubleBits: number): number {
    const bytes = end - this.#length;
    this.#length = end;
    this.#rows++;
    if (timestamp < this.#timeMin) this.#timeMin = timestamp;
    if (timestamp > this.#timeMax) this.#timeMax = timestamp;
    this.#textBits |= textBits;
    this.#doubleBits |= doubleBits;
    return bytes;
  }

  #reserve(bytes: number): void {
    if (this.#length + bytes <= this.#buffer.length) return;
    const grown = Buffer.allocUnsafe(Math.max(this.#buffer.length * 2, this.#length + bytes));
    this.#buffer.copy(grown, 0, 0, this.#length);
    this.#buffer = grown;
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

function copyText(target: Buffer, offset: number, row: RawRow, position: number): number {
  const length = row.textBits & (1 << position) ? (row.textLengths[position] as number) : 0;
  const { source } = row;
  const from = row.textStarts[position] as number;
  const to = writeVarint(target, offset, length);
  if (length > SHORT_TEXT_LENGTH) source.copy(target, to, from, from + length);
  else for (let at = 0; at < length; at++) target[to + at] = source[from + at] as number;
  return to + length;
}
