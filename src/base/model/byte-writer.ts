/** Writes values in ClickHouse's RowBinary, for the log and for binary batches. It needs nothing of Node. */

import { type ColumnType, isListType, itemTypeOf } from './column-types.js';

/** A time is its milliseconds. An integer may be a number, if it is a safe one. */
export type Scalar = string | number | bigint | boolean;
export type Value = Scalar | readonly Scalar[];

const UTF8 = new TextEncoder();
/** Up to this length, a loop is quicker than a call into the runtime. */
const LOOP_BYTES_MAX = 64;

/** Returns the offset after the copy. */
export function copyBytes(
  source: Uint8Array,
  start: number,
  length: number,
  target: Uint8Array,
  to: number,
): number {
  if (length > LOOP_BYTES_MAX) target.set(source.subarray(start, start + length), to);
  else for (let at = 0; at < length; at++) target[to + at] = source[start + at] as number;
  return to + length;
}

export class ByteWriter {
  bytes: Uint8Array = new Uint8Array(64);
  length = 0;
  #view = new DataView(this.bytes.buffer);

  /** Adds so many zeros, and returns where they start. */
  skip(length: number): number {
    const start = this.#advance(length);
    if (length > LOOP_BYTES_MAX) this.bytes.fill(0, start, this.length);
    else for (let at = start; at < this.length; at++) this.bytes[at] = 0;
    return start;
  }

  varint(value: number): void {
    this.reserve(5);
    let rest = value;
    for (; rest >= 0x80; rest >>>= 7) this.bytes[this.length++] = (rest & 0x7f) | 0x80;
    this.bytes[this.length++] = rest;
  }

  uint16(value: number): void {
    const at = this.#advance(2);
    this.#view.setUint16(at, value, true);
  }

  number(value: number): void {
    const at = this.#advance(8);
    this.#view.setFloat64(at, value, true);
  }

  copy(source: Uint8Array, start: number, length: number): void {
    const to = this.#advance(length);
    copyBytes(source, start, length, this.bytes, to);
  }

  /** Writes a text that is UTF-8 already. */
  textAt(source: DataView, start: number, length: number): void {
    this.varint(length);
    const to = this.#advance(length);
    const view = this.#view;
    let at = 0;
    for (; at + 4 <= length; at += 4) view.setInt32(to + at, source.getInt32(start + at, true), true);
    for (; at < length; at++) view.setUint8(to + at, source.getUint8(start + at));
  }

  text(text: string): void {
    if (text.length < 0x80 && this.#tryWriteAscii(text)) return;
    const encoded = UTF8.encode(text);
    this.varint(encoded.length);
    this.copy(encoded, 0, encoded.length);
  }

  value(type: ColumnType, value: Value): void {
    if (type === 'number') this.number(value as number);
    else if (type === 'text') this.text(value as string);
    else if (type === 'boolean') this.varint(value ? 1 : 0);
    else if (isListType(type)) this.#list(itemTypeOf(type), value as readonly Scalar[]);
    else this.#signed(value as number | bigint, type === 'time' ? 8 : 16);
  }

  #list(itemType: ColumnType, items: readonly Scalar[]): void {
    this.varint(items.length);
    for (const item of items) this.value(itemType, item);
  }

  /** The value must be within Int64 or UInt64. */
  #signed(value: number | bigint, length: number): void {
    const at = this.#advance(length);
    const view = this.#view;
    if (typeof value === 'bigint') view.setBigUint64(at, value, true);
    else {
      view.setUint32(at, value >>> 0, true);
      view.setInt32(at + 4, Math.floor(value / 2 ** 32), true);
    }
    for (let rest = 8; rest < length; rest += 4) view.setInt32(at + rest, value < 0 ? -1 : 0);
  }

  #tryWriteAscii(text: string): boolean {
    this.reserve(1 + text.length);
    const { bytes, length: start } = this;
    let bits = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      bits |= code;
      bytes[start + 1 + at] = code;
    }
    if (bits >= 0x80) return false;
    bytes[start] = text.length;
    this.length += 1 + text.length;
    return true;
  }

  /** Makes room for bytes that the caller then sets. It may replace `bytes` and the view. */
  #advance(length: number): number {
    this.reserve(length);
    this.length += length;
    return this.length - length;
  }

  /** Makes room for so many more bytes. It may replace `bytes`. */
  reserve(length: number): void {
    if (this.length + length <= this.bytes.length) return;
    const grown = new Uint8Array(2 * (this.length + length));
    grown.set(this.bytes);
    this.bytes = grown;
    this.#view = new DataView(grown.buffer);
  }
}
