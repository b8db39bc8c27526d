/**
 * A row's *tail* holds the values of its typed slots. It is one map for each column type, from a slot's number to its
 * value, in ascending order of number. So a row pays for the columns that it has, however many its namespace has.
 */

import { ByteWriter, copyBytes, type Value } from './byte-writer.js';
import { COLUMN_TYPES, type ColumnType, isListType, itemTypeOf, type TypedPlace } from './column-types.js';
import { writeVarint } from './row-block.js';

/** An empty map is one zero byte. */
export const EMPTY_TAIL_BYTES: number = COLUMN_TYPES.length;

/** A map's count of entries takes up to 3 bytes. */
export const TAIL_COUNTS_BYTES_MAX: number = 3 * COLUMN_TYPES.length;

/** A typed slot, with the position of its type among the column types. */
export interface TailPlace extends TypedPlace {
  readonly map: number;
}

class MapDraft {
  readonly entries = new ByteWriter();
  count = 0;
  readonly #numbers: number[] = [];
  readonly #starts: number[] = [];
  #isAscending = true;

  reset(): void {
    this.entries.length = 0;
    this.count = 0;
    this.#isAscending = true;
  }

  startEntry(number: number): ByteWriter {
    if (this.count > 0 && number < (this.#numbers[this.count - 1] as number)) this.#isAscending = false;
    this.#numbers[this.count] = number;
    this.#starts[this.count++] = this.entries.length;
    this.entries.uint16(number);
    return this.entries;
  }

  /** Returns the offset after the map. */
  writeTo(target: Buffer, offset: number): number {
    const { bytes, length } = this.entries;
    let end = writeVarint(target, offset, this.count);
    if (this.#isAscending) return copyBytes(bytes, 0, length, target, end);
    const starts = this.#starts;
    starts[this.count] = length;
    // The low half of each is the entry's position.
    const order = new Uint32Array(this.count).map((_, at) => (this.#numbers[at] as number) * 0x10000 + at);
    for (const entry of order.sort()) {
      const start = starts[entry & 0xffff] as number;
      end = copyBytes(bytes, start, (starts[(entry & 0xffff) + 1] as number) - start, target, end);
    }
    return end;
  }
}

/** The position of the lowest bit that is set. */
const lowestBit = (bits: number): number => 31 - Math.clz32(bits & -bits);

/** The tail of the row that is being read. Decoders reuse one. No slot may be set twice in a row. */
export class TailDraft {
  readonly #maps: (MapDraft | undefined)[] = COLUMN_TYPES.map(() => undefined);
  /** A bit for each map that has an entry. */
  #filled = 0;

  get isEmpty(): boolean {
    return this.#filled === 0;
  }

  /** Of its entries, without the maps' counts. */
  get bytes(): number {
    let bytes = 0;
    for (let left = this.#filled; left !== 0; left &= left - 1)
      bytes += (this.#maps[lowestBit(left)] as MapDraft).entries.length;
    return bytes;
  }

  reset(): void {
    this.#filled = 0;
  }

  /** Empty text and empty lists are left out, since missing ones read the same. */
  set(place: TailPlace, value: Value): void {
    if (value === '' || (typeof value === 'object' && value.length === 0)) return;
    this.startEntry(place).value(place.type, value);
  }

  /** The caller writes the slot's value to the result. */
  startEntry({ map, number }: TailPlace): ByteWriter {
    this.#maps[map] ??= new MapDraft();
    const draft = this.#maps[map];
    if ((this.#filled & (1 << map)) === 0) draft.reset();
    this.#filled |= 1 << map;
    return draft.startEntry(number);
  }

  /** Returns the offset after the tail. It may write EMPTY_TAIL_BYTES zeros past that. `view` is one of `target`. */
  writeTo(target: Buffer, view: DataView, offset: number): number {
    let end = offset;
    let nextMap = 0;
    for (let left = this.#filled; left !== 0; left &= left - 1) {
      const map = lowestBit(left);
      writeEmptyMaps(view, end);
      end = (this.#maps[map] as MapDraft).writeTo(target, end + map - nextMap);
      nextMap = map + 1;
    }
    writeEmptyMaps(view, end);
    return end + EMPTY_TAIL_BYTES - nextMap;
  }
}

/** As many as a tail can have, of which the caller keeps those that it needs. */
function writeEmptyMaps(view: DataView, offset: number): void {
  view.setFloat64(offset, 0);
  view.setFloat64(offset + EMPTY_TAIL_BYTES - 8, 0);
}

/** Text has no fixed size. */
const SCALAR_BYTES = { text: 0, number: 8, integer: 16, boolean: 1, time: 8 };

const MAP_LAYOUTS = COLUMN_TYPES.map((type) => ({
  type,
  isList: isListType(type),
  itemBytes: SCALAR_BYTES[itemTypeOf(type)],
}));

type OnSlot = (type: ColumnType, number: number) => void;

/** Steps through encoded tails. `start` and `end` bound the one that `next` has just passed. */
export class TailWalk {
  start = 0;
  end = 0;
  readonly #data: Buffer;

  constructor(data: Buffer) {
    this.#data = data;
  }

  /** Tells `onSlot` of each slot that the tail has. */
  next(onSlot?: OnSlot): boolean {
    const data = this.#data;
    this.start = this.end;
    if (this.end >= data.length) return false;
    let at = this.end;
    for (let map = 0; map < EMPTY_TAIL_BYTES; map++)
      at = data[at] === 0 ? at + 1 : this.#passMap(map, at, onSlot);
    this.end = at;
    return true;
  }

  #passMap(map: number, start: number, onSlot: OnSlot | undefined): number {
    const data = this.#data;
    const { type, isList, itemBytes } = MAP_LAYOUTS[map] as (typeof MAP_LAYOUTS)[number];
    this.end = start;
    for (let entries = this.#varint(); entries > 0; entries--) {
      onSlot?.(type, (data[this.end] as number) | ((data[this.end + 1] as number) << 8));
      this.end += 2;
      for (let items = isList ? this.#varint() : 1; items > 0; items--) {
        const bytes = itemBytes || this.#varint();
        this.end += bytes;
      }
    }
    return this.end;
  }

  #varint(): number {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      byte = this.#data[this.end++] as number;
      value |= (byte & 0x7f) << shift;
    }
    return value;
  }
}
