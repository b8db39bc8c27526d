/** Reads a block of ClickHouse's Native format: its columns one after another, each with its name and type. */

import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count } from '../../base/errors/wording.js';
import type { BinaryCursor } from '../binary/binary-cursor.js';
import type { Give } from '../columnar/column-feed.js';
import { giveFixed, requireWireType, textAt, type WireType } from './wire-type.js';

/** The value at a position. It may throw a FieldError. */
type Getter = (position: number) => unknown;

/** A column's values, for the slow path and for the fast one. */
interface Values {
  readonly get: Getter;
  readonly give: Give;
}

const valuesOf = (get: Getter): Values => ({
  get,
  give: (sink, column, position) => sink.value(column, get(position)),
});

export interface NativeColumn extends Values {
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

function readColumn(cursor: BinaryCursor, type: WireType, rows: number): Values {
  const { view, bytes } = cursor;
  if (rows === 0) return valuesOf(() => null);
  // Every value takes a byte at least.
  if (rows > bytes.length - cursor.at) cursor.skip(rows);
  switch (type.kind) {
    case 'fixed': {
      const start = cursor.skip(rows * type.bytes);
      return {
        get: (position) => type.read(view, start + position * type.bytes),
        give: (sink, column, position) => giveFixed(sink, column, type, view, start + position * type.bytes),
      };
    }
    case 'String':
      return readStrings(cursor, rows);
    case 'Nullable': {
      const nulls = cursor.skip(rows);
      const { get, give } = readColumn(cursor, type.inner, rows);
      return {
        get: (position) => (bytes[nulls + position] ? null : get(position)),
        give: (sink, column, position) =>
          bytes[nulls + position] ? sink.value(column, null) : give(sink, column, position),
      };
    }
    case 'Tuple': {
      const getters = type.items.map((item) => readColumn(cursor, item, rows).get);
      return valuesOf((position) => getters.map((get) => get(position)));
    }
    case 'Array':
    case 'Map':
      return valuesOf(readLists(cursor, type.inner, rows, type.kind === 'Map'));
    case 'LowCardinality':
      return readDictionary(cursor, type.inner, rows);
    case 'Variant':
      return valuesOf(readVariants(cursor, type.items, rows));
  }
}

function readStrings(cursor: BinaryCursor, rows: number): Values {
  const { view, source } = cursor;
  const starts = new Int32Array(rows);
  const lengths = new Int32Array(rows);
  for (let position = 0; position < rows; position++) {
    const length = cursor.varint();
    lengths[position] = length;
    starts[position] = cursor.skip(length);
  }
  return {
    get: (position) => textAt(view, starts[position] as number, lengths[position] as number),
    give: (sink, column, position) =>
      sink.uncheckedText(column, source, starts[position] as number, lengths[position] as number),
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

function readDictionary(cursor: BinaryCursor, inner: WireType, rows: number): Values {
  const width = 2 ** (cursor.bytes[cursor.skip(8)] as number);
  const size = wordAt(cursor, cursor.skip(8));
  const entries = readColumn(cursor, inner.kind === 'Nullable' ? inner.inner : inner, size);
  if (width > 8 || wordAt(cursor, cursor.skip(8)) !== rows)
    throw cursor.broken('a dictionary does not fit its column');
  const keys = cursor.skip(rows * width);
  const nullKey = inner.kind === 'Nullable' ? 0 : -1;
  function keyAt(position: number): number {
    const { bytes } = cursor;
    const key =
      width === 1
        ? (bytes[keys + position] as number)
        : bytes.readUIntLE(keys + position * width, Math.min(width, 6));
    if (key >= size) throw cursor.broken('a value is not in its dictionary');
    return key;
  }
  return {
    get(position) {
      const key = keyAt(position);
      return key === nullKey ? null : entries.get(key);
    },
    give(sink, column, position) {
      const key = keyAt(position);
      if (key === nullKey) sink.value(column, null);
      else entries.give(sink, column, key);
    },
  };
}

function readVariants(cursor: BinaryCursor, items: readonly WireType[], rows: number): Getter {
  const choices = cursor.bytes.subarray(cursor.skip(rows), cursor.at);
  const counts = new Uint32Array(NULL_VARIANT + 1);
  const places = Uint32Array.from(choices, (choice) => (counts[choice] as number)++);
  const getters = items.map((item, choice) => readColumn(cursor, item, counts[choice] ?? 0).get);
  return (position) => getters[choices[position] as number]?.(places[position] as number) ?? null;
}
