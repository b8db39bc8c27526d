/** Reads the values of an encoded row back. It is slow, and for the rare row that must be judged outside the engine. */

import { COLUMN_TYPES, isListType, itemTypeOf, type ScalarType, typedSlotOf } from './column-types.js';
import { type AnySlot, BLOB_SLOTS, DOUBLE_SLOTS } from './columns.js';

/** `index1` follows the time and the sample interval. */
const INDEX_OFFSET = 12;

class ValueReader {
  readonly #data: Buffer;
  #at: number;

  constructor(data: Buffer, at: number) {
    this.#data = data;
    this.#at = at;
  }

  take(length: number): Buffer {
    this.#at += length;
    return this.#data.subarray(this.#at - length, this.#at);
  }

  count(): number {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      byte = this.#data[this.#at++] as number;
      value |= (byte & 0x7f) << shift;
    }
    return value;
  }

  scalar(type: ScalarType): string {
    if (type === 'text') return this.take(this.count()).toString();
    if (type === 'number') return String(this.take(8).readDoubleLE());
    if (type === 'boolean') return String(this.count() === 1);
    if (type === 'time') return String(this.take(8).readBigInt64LE());
    const halves = this.take(16);
    return String(halves.readBigUInt64LE() + (halves.readBigInt64LE(8) << 64n));
  }
}

/** Each value, or item of a list, with its slot. It is as JavaScript prints it, and a time is in milliseconds. */
export function* valuesOfRow(row: Buffer, tail: Buffer): Generator<[slot: AnySlot, text: string]> {
  const standard = new ValueReader(row, INDEX_OFFSET);
  // `index1` and `event_id`.
  standard.scalar('text');
  standard.scalar('text');
  for (const slot of BLOB_SLOTS.slice(0, standard.count())) yield [slot, standard.scalar('text')];
  for (const slot of DOUBLE_SLOTS.slice(0, standard.count())) {
    const value = standard.take(8).readDoubleLE();
    // A zero that was given is stored as -0.
    if (!Object.is(value, 0)) yield [slot, String(value)];
  }
  const typed = new ValueReader(tail, 0);
  for (const type of tail.length > 0 ? COLUMN_TYPES : []) {
    for (let entries = typed.count(); entries > 0; entries--) {
      const slot = typedSlotOf(type, typed.take(2).readUInt16LE());
      for (let items = isListType(type) ? typed.count() : 1; items > 0; items--)
        yield [slot, typed.scalar(itemTypeOf(type))];
    }
  }
}
