// Rows as the bytes of each format. A time is a Date, unless the rows have it as a number.
import { Bool, Float64, Table, TimestampMillisecond, tableToIPC, Utf8, vectorFromArray } from 'apache-arrow';
import { ByteWriter } from '../../dist/base/model/byte-writer.js';

const TYPES = {
  text: { sql: 'String', arrow: new Utf8() },
  number: { sql: 'Float64', arrow: new Float64() },
  boolean: { sql: 'Bool', arrow: new Bool() },
  time: { sql: 'DateTime64(3)', arrow: new TimestampMillisecond('UTC') },
};

function listColumns([first]) {
  return Object.entries(first).map(([name, value]) => {
    if (name === 'timestamp') return { name, type: 'time' };
    return { name, type: typeof value === 'string' ? 'text' : typeof value };
  });
}

const plain = (value) => (value instanceof Date ? value.getTime() : value);
const written = (value) => (value instanceof Date ? value.toISOString() : value);

export const ndjson = (rows) => Buffer.from(rows.map((row) => JSON.stringify(row)).join('\n'));

export const delimited = (delimiter) => (rows) =>
  Buffer.from(
    [Object.keys(rows[0]), ...rows.map(Object.values)]
      .map((cells) => cells.map(written).join(delimiter))
      .join('\n'),
  );

export function arrow(rows) {
  const vectors = listColumns(rows).map(({ name, type }) => [
    name,
    vectorFromArray(
      rows.map((row) => plain(row[name])),
      TYPES[type].arrow,
    ),
  ]);
  return tableToIPC(new Table(Object.fromEntries(vectors)));
}

export function native(rows) {
  const columns = listColumns(rows);
  const out = new ByteWriter();
  out.varint(columns.length);
  out.varint(rows.length);
  for (const { name, type } of columns) {
    out.text(name);
    out.text(TYPES[type].sql);
    for (const row of rows) out.value(type, plain(row[name]));
  }
  return out.bytes.subarray(0, out.length);
}

/** With names and types. */
export function rowBinary(rows) {
  const columns = listColumns(rows);
  const out = new ByteWriter();
  out.varint(columns.length);
  for (const { name } of columns) out.text(name);
  for (const { type } of columns) out.text(TYPES[type].sql);
  for (const row of rows) for (const { name, type } of columns) out.value(type, plain(row[name]));
  return out.bytes.subarray(0, out.length);
}
