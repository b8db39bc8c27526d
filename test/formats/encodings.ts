/** Writes a table in each format that a write takes. A column has a name, a ClickHouse type and its values. */
import * as arrow from 'apache-arrow';
import { encodeBinaryBatch } from '../../src/index.js';

const varint = (value) =>
  value < 0x80 ? Buffer.of(value) : Buffer.concat([Buffer.of((value & 0x7f) | 0x80), varint(value >> 7)]);
const string = (text) => Buffer.concat([varint(Buffer.byteLength(text)), Buffer.from(text)]);
const bytesOf = (array) => Buffer.from(array.buffer);
const int64 = (value) => bytesOf(BigInt64Array.of(BigInt(value)));
const item = (type) => new arrow.Field('item', type, true);

/** `write` gives a value as RowBinary does, `toArrow` as Arrow's builder takes it, and `empty` stands in for a null. */
const TYPES = {
  String: { write: string, arrow: () => new arrow.Utf8(), empty: '' },
  Float64: { write: (value) => bytesOf(Float64Array.of(value)), arrow: () => new arrow.Float64(), empty: 0 },
  Float32: { write: (value) => bytesOf(Float32Array.of(value)), arrow: () => new arrow.Float32(), empty: 0 },
  Int16: { write: (value) => bytesOf(Int16Array.of(value)), arrow: () => new arrow.Int16(), empty: 0 },
  Int64: { write: int64, arrow: () => new arrow.Int64(), toArrow: BigInt, empty: 0 },
  UInt64: { write: int64, arrow: () => new arrow.Uint64(), toArrow: BigInt, empty: 0 },
  Bool: { write: (value) => Buffer.of(+value), arrow: () => new arrow.Bool(), empty: false },
  'DateTime64(3)': {
    write: (date) => int64(+date),
    arrow: () => new arrow.TimestampMillisecond('UTC'),
    toArrow: Number,
    empty: new Date(0),
  },
  'DateTime64(6)': {
    write: (date) => int64(BigInt(+date) * 1000n + 7n),
    arrow: () => new arrow.TimestampMicrosecond(),
    toArrow: (date) => +date + 0.25,
    empty: new Date(0),
  },
  'Array(String)': {
    write: (items) => Buffer.concat([varint(items.length), ...items.map(string)]),
    arrow: () => new arrow.List(item(new arrow.Utf8())),
    empty: [],
  },
  'Map(String, String)': {
    write: (map) =>
      Buffer.concat([varint(Object.keys(map).length), ...Object.entries(map).flat().map(string)]),
    arrow: () => new arrow.Struct(['in', 'out'].map((name) => new arrow.Field(name, new arrow.Utf8(), true))),
    empty: {},
  },
};

const isNested = ({ type }) => /^(Array|Map)/.test(type);
const isNullable = (column) => column.values.includes(null) && !isNested(column);
const isDictionary = (column) => column.isDictionary && column.type === 'String';
const filled = ({ type, values }) => values.map((value) => value ?? TYPES[type].empty);
const rowsOf = (columns) =>
  (columns[0]?.values ?? []).map((_, row) => columns.map(({ values }) => values[row]));

function sqlTypeOf(column) {
  const type = isNullable(column) ? `Nullable(${column.type})` : column.type;
  return isDictionary(column) ? `LowCardinality(${type})` : type;
}

function nativeValues(column) {
  const { type, values } = column;
  if (isDictionary(column)) {
    const entries = ['', ...new Set(filled(column))];
    const keys = Buffer.from(values.map((value) => (value === null ? 0 : entries.lastIndexOf(value))));
    return [...[1, 0x600, entries.length].map(int64), ...entries.map(string), int64(values.length), keys];
  }
  if (isNested(column)) {
    const ends = values.map((_, row) =>
      int64(
        filled(column)
          .slice(0, row + 1)
          .flatMap(Object.keys).length,
      ),
    );
    const keys = type.startsWith('Map') ? filled(column).flatMap(Object.keys) : [];
    return [...ends, ...[...keys, ...filled(column).flatMap(Object.values)].map(string)];
  }
  const nulls = Buffer.from(isNullable(column) ? values.map((value) => +(value === null)) : []);
  return [nulls, ...filled(column).map(TYPES[type].write)];
}

export const native = (columns) =>
  Buffer.concat([
    varint(columns.length),
    varint(columns[0].values.length),
    ...columns.flatMap((column) => [string(column.name), string(sqlTypeOf(column)), ...nativeValues(column)]),
  ]);

/** With names and types. */
export function rowBinary(columns) {
  const cell = (value, at) => {
    const { write, empty } = TYPES[columns[at].type];
    if (!isNullable(columns[at])) return write(value ?? empty);
    return value === null ? Buffer.of(1) : Buffer.concat([Buffer.of(0), write(value)]);
  };
  return Buffer.concat([
    varint(columns.length),
    ...columns.map(({ name }) => string(name)),
    ...columns.map((column) => string(sqlTypeOf(column))),
    ...rowsOf(columns).flatMap((cells) => cells.map(cell)),
  ]);
}

export function arrowStream(columns) {
  const vectors = columns.map((column) => {
    const { arrow: makeType, toArrow = (value) => value } = TYPES[column.type];
    const type = isDictionary(column) ? new arrow.Dictionary(makeType(), new arrow.Int32()) : makeType();
    const values = column.values.map((value) => (value === null ? null : toArrow(value)));
    return [column.name, arrow.vectorFromArray(values, type)];
  });
  return Buffer.from(arrow.tableToIPC(new arrow.Table(Object.fromEntries(vectors))));
}

export const binary = (columns) =>
  Buffer.from(
    encodeBinaryBatch(
      rowsOf(columns).map((cells) =>
        Object.fromEntries(cells.map((value, at) => [columns[at].name, value === '' ? null : value])),
      ),
    ),
  );

const jsonOf = (value) => (typeof value === 'bigint' ? String(value) : JSON.stringify(value));

export const jsonObjects = (columns) =>
  rowsOf(columns).map((cells) => `{${cells.map((value, at) => `"${columns[at].name}":${jsonOf(value)}`)}}`);

function textOf(value) {
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

/** With a line of names. `writeCell` is given each cell's text, or null. */
export const delimited = (columns, delimiter, writeCell, lineBreak = '\n') =>
  [
    columns.map(({ name }) => name),
    ...rowsOf(columns).map((cells) => cells.map((value) => writeCell(value === null ? null : textOf(value)))),
  ]
    .map((cells) => cells.join(delimiter))
    .join(lineBreak);
