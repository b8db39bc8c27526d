/** Reads a block of ClickHouse's Native format: its columns one after another, each with its name and type. */

import { isAscii } from 'node:buffer';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import type { BinaryCursor } from '../binary/binary-cursor.js';
import { BOOLEAN, type ColumnCells, type Fill, NULL, NUMBER, TEXT, TIME } from '../columnar/column-feed.js';
import { type FixedType, isTime, plainValueAt, requireWireType, textAt, type WireType } from './wire-type.js';

/** The value at a position. It may throw a FieldError. */
type Getter = (position: number) => unknown;

export interface NativeColumn extends ColumnCells {
  readonly name: string;
  readonly sqlType: string;
  /** Where its values start. */
  readonly start: number;
}

interface NativeBlock {
  readonly rows: number;
  readonly columns: readonly NativeColumn[];
}

/** An array is made whole in memory, and a row's texts have only so much room. */
export const ITEMS_MAX = 32 * 1024;
const NULL_VARIANT = 255;

export function readNativeBlock(cursor: BinaryCursor): NativeBlock {
  const width = cursor.varint();
  const rows = cursor.varint();
  const columns: NativeColumn[] = [];
  while (columns.length < width) {
    const name = cursor.name();
    const sqlType = cursor.name();
    const type = requireWireType(name, sqlType);
    const start = cursor.at;
    if (rows > 0) cursor.skip(8 * countPrefixes(type));
    columns.push({ name, sqlType, start, ...readColumn(cursor, type, rows) });
  }
  return { rows, columns };
}

/**
 * Each LowCardinality or Variant in a type has an 8-byte version, and all of those come before the column's
 * values.
 */
function countPrefixes(type: WireType): number {
  const outer = Number(type.kind === 'LowCardinality' || type.kind === 'Variant');
  if ('items' in type) return type.items.reduce((sum, item) => sum + countPrefixes(item), outer);
  return 'inner' in type ? outer + countPrefixes(type.inner) : outer;
}

const wordAt = ({ view }: BinaryCursor, at: number): number => Number(view.getBigUint64(at, true));

function readColumn(cursor: BinaryCursor, type: WireType, rows: number): ColumnCells {
  const { bytes } = cursor;
  if (rows === 0) return { get: () => null };
  // Every value takes a byte at least.
  if (rows > bytes.length - cursor.at) cursor.skip(rows);
  switch (type.kind) {
    case 'fixed':
      return readFixed(cursor, type, rows);
    case 'String':
      return readStrings(cursor, rows);
    case 'Nullable':
      return readNullable(cursor, type.inner, rows);
    case 'Tuple': {
      const getters = type.items.map((item) => readColumn(cursor, item, rows).get);
      return { get: (position) => getters.map((get) => get(position)) };
    }
    case 'Array':
    case 'Map':
      return { get: readLists(cursor, type.inner, rows, type.kind === 'Map') };
    case 'LowCardinality':
      return readDictionary(cursor, type.inner, rows);
    case 'Variant':
      return { get: readVariants(cursor, type.items, rows) };
  }
}

function readFixed(cursor: BinaryCursor, type: FixedType, rows: number): ColumnCells {
  const { view } = cursor;
  const start = cursor.skip(rows * type.bytes);
  const kind = isTime(type) ? TIME : type.plain === 'Bool' ? BOOLEAN : NUMBER;
  return {
    get: (position) => type.read(view, start + position * type.bytes),
    fill({ kinds, numbers }, first, positions) {
      for (let at = 0; at < positions.length; at++) {
        const value = plainValueAt(type, view, start + (positions[at] as number) * type.bytes);
        if (!Number.isNaN(value)) kinds[first + at] = kind;
        numbers[first + at] = value;
      }
    },
  };
}

function readStrings(cursor: BinaryCursor, rows: number): ColumnCells {
  const { view, source } = cursor;
  const from = cursor.at;
  const textStarts = new Int32Array(rows);
  const textLengths = new Int32Array(rows);
  findStrings(cursor, textStarts, textLengths);
  // The length of a short text is ASCII too.
  const isChecked = isAscii(cursor.bytes.subarray(from, cursor.at));
  return {
    source,
    get: (position) => textAt(view, textStarts[position] as number, textLengths[position] as number),
    fill({ kinds, starts, lengths }, first, positions) {
      for (let at = 0; at < positions.length; at++) {
        const start = textStarts[positions[at] as number] as number;
        const length = textLengths[positions[at] as number] as number;
        if (isChecked || source.isText(start, length)) kinds[first + at] = TEXT;
        starts[first + at] = start;
        lengths[first + at] = length;
      }
    },
  };
}

function findStrings(cursor: BinaryCursor, starts: Int32Array, lengths: Int32Array): void {
  for (let position = 0; position < starts.length; position++) {
    const length = cursor.varint();
    lengths[position] = length;
    starts[position] = cursor.skip(length);
  }
}

function readNullable(cursor: BinaryCursor, inner: WireType, rows: number): ColumnCells {
  const nulls = cursor.bytes.subarray(cursor.skip(rows), cursor.at);
  const { get, fill, source } = readColumn(cursor, inner, rows);
  return {
    source,
    get: (position) => (nulls[position] ? null : get(position)),
    fill(cells, first, positions) {
      fill?.(cells, first, positions);
      for (let at = 0; at < positions.length; at++)
        if (nulls[positions[at] as number]) cells.kinds[first + at] = NULL;
    },
  };
}

function readLists(cursor: BinaryCursor, inner: WireType, rows: number, isMap: boolean): Getter {
  const ends = cursor.skip(8 * rows);
  const endOf = (position: number): number => (position < 0 ? 0 : wordAt(cursor, ends + 8 * position));
  for (let position = 0; position < rows; position++)
    if (endOf(position) < endOf(position - 1)) throw cursor.broken('the ends of its arrays go backwards');
  const { get } = readColumn(cursor, inner, endOf(rows - 1));
  return (position) => {
    const start = endOf(position - 1);
    return buildList(endOf(position) - start, isMap, (offset) => get(start + offset));
  };
}

export function buildList(length: number, isMap: boolean, item: (offset: number) => unknown): unknown {
  if (length > ITEMS_MAX)
    throw new TallyhouseError('too-large', `An array may have ${count(ITEMS_MAX, 'item')}.`);
  const items = Array.from({ length }, (_, offset) => item(offset));
  return isMap ? Object.fromEntries(items as [string, unknown][]) : items;
}

function readDictionary(cursor: BinaryCursor, inner: WireType, rows: number): ColumnCells {
  const width = 2 ** (cursor.bytes[cursor.skip(8)] as number);
  const size = wordAt(cursor, cursor.skip(8));
  const entries = readColumn(cursor, inner.kind === 'Nullable' ? inner.inner : inner, size);
  if (width > 8 || wordAt(cursor, cursor.skip(8)) !== rows)
    throw cursor.broken('a dictionary does not fit its column');
  const keys = cursor.skip(rows * width);
  const nullKey = inner.kind === 'Nullable' ? 0 : -1;
  const { bytes } = cursor;
  const keyAt = (position: number): number =>
    width === 1
      ? (bytes[keys + position] as number)
      : bytes.readUIntLE(keys + position * width, Math.min(width, 6));
  const fill: Fill = (cells, first, positions) => {
    const runKeys = new Int32Array(positions.length);
    for (let at = 0; at < positions.length; at++) {
      const key = keyAt(positions[at] as number);
      if (key >= size) return;
      runKeys[at] = key;
    }
    entries.fill?.(cells, first, runKeys);
    for (let at = 0; at < runKeys.length; at++) if (runKeys[at] === nullKey) cells.kinds[first + at] = NULL;
  };
  return {
    source: entries.source,
    get(position) {
      const key = keyAt(position);
      if (key >= size) throw cursor.broken('a value is not in its dictionary');
      return key === nullKey ? null : entries.get(key);
    },
    fill,
  };
}

function readVariants(cursor: BinaryCursor, items: readonly WireType[], rows: number): Getter {
  const choices = cursor.bytes.subarray(cursor.skip(rows), cursor.at);
  const counts = new Uint32Array(NULL_VARIANT + 1);
  const places = Uint32Array.from(choices, (choice) => (counts[choice] as number)++);
  const getters = items.map((item, choice) => readColumn(cursor, item, counts[choice] ?? 0).get);
  return (position) => getters[choices[position] as number]?.(places[position] as number) ?? null;
}
