/** Reads the data of ClickHouse's INSERT. Its JSON and Arrow are read as any other write's. */

import type { RowProblem } from '../../base/contract/write-result.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { shown } from '../../base/errors/wording.js';
import type { Insert } from '../../base/model/clickhouse-insert.js';
import { FieldError } from '../../base/model/field-error.js';
import { newRowObject } from '../../base/model/row-reader.js';
import { type Columns, EMPTY_SCHEMA } from '../../base/model/schema.js';
import { addTable } from '../add-table.js';
import type { BatchBuilder } from '../batch-builder.js';
import { BinaryCursor } from '../binary/binary-cursor.js';
import { ColumnFeed } from '../columnar/column-feed.js';
import { FORMATS } from '../format-table.js';
import type { Format, Table, TableStart } from '../reader.js';
import { namesNamespace, RowSink } from '../row-sink.js';
import { chooseColumnType, findSqlType, listInsertColumns } from './insert-types.js';
import { buildList, type NativeColumn, readNativeBlock } from './native-block.js';
import { checkNames, openInsertText, type TextFormat } from './text-table.js';
import { addValues } from './values-rows.js';
import { type FixedType, isTime, plainValueAt, requireWireType, textAt, type WireType } from './wire-type.js';

/** Undefined if it is Arrow. */
export function formatOfInsert(insert: Insert): Format | undefined {
  const [, family, names, types] = /^(.*?)(WithNames(AndTypes)?)?$/.exec(insert.format) ?? [];
  const headerLines = Number(names !== undefined) + Number(types !== undefined);
  const binary = (addBody: Format['addBody']): Format => ({ magic: [], cost: 8, addBody });
  if (family?.startsWith('Arrow')) return undefined;
  if (family === 'JSONEachRow') return { ...FORMATS.ndjson, cost: 8 };
  if (family === 'Values')
    return binary((bytes, builder, notes) => addValues(bytes, listColumns(insert, builder), builder, notes));
  if (family === 'Native')
    return binary((bytes, builder) => addNative(new BinaryCursor(bytes, 'Native data'), builder));
  if (family === 'RowBinary')
    return binary((bytes, builder) => {
      if (bytes.length > 0)
        addRowBinary(new BinaryCursor(bytes, 'RowBinary data'), headerLines, insert, builder);
    });
  return {
    encoding: 'utf-8',
    cost: 8,
    addBody(bytes, builder, notes) {
      const listed = listColumns(insert, builder);
      const open = (start: TableStart): Table =>
        openInsertText(family as TextFormat, headerLines, listed, start);
      addTable(bytes, open, {}, builder, notes);
    },
  };
}

/** An INSERT into `_all` has only the standard columns. */
function findTable(builder: BatchBuilder): Columns {
  const { namespace } = builder.options;
  return namespace === undefined ? EMPTY_SCHEMA : builder.openDraft(namespace).schema;
}

function listColumns(insert: Insert, builder: BatchBuilder): readonly string[] {
  return insert.columns ?? listInsertColumns(findTable(builder));
}

function addNative(cursor: BinaryCursor, builder: BatchBuilder): void {
  const feed = new ColumnFeed(new RowSink(builder));
  for (let before = 0; cursor.at < cursor.bytes.length; ) {
    const { rows, columns } = readNativeBlock(cursor);
    const names = checkNames(columns.map(({ name }) => name));
    for (const [at, { sqlType }] of columns.entries())
      builder.givenTypes.set(names[at] as string, chooseColumnType(sqlType));
    builder.expect(before + rows);
    feed.startBlock(names, columns, rows);
    for (let position = 0; position < rows && names.length > 0; position++) {
      before++;
      if (!feed.tryAdd(position)) addRow(builder, { row: before }, names, valuesAt(columns, position));
    }
  }
}

const valuesAt =
  (columns: readonly NativeColumn[], position: number) =>
  (column: number): unknown =>
    columns[column]?.get(position);

function addRowBinary(
  cursor: BinaryCursor,
  headerLines: number,
  insert: Insert,
  builder: BatchBuilder,
): void {
  const header: string[] = [];
  for (let left = headerLines > 0 ? cursor.varint() : 0; left > 0; left--) header.push(cursor.name());
  const names = checkNames(headerLines > 0 ? header : listColumns(insert, builder));
  if (names.length === 0) throw cursor.broken('it has no columns');
  const types = names.map((name) => {
    const sqlType = headerLines > 1 ? cursor.name() : requireSqlType(name, builder);
    builder.givenTypes.set(name, chooseColumnType(sqlType));
    return requireWireType(name, sqlType);
  });
  const sink = new RowSink(builder);
  const cells = sink.columnsOf(names).map((column, at) => ({ type: types[at] as WireType, column }));
  const namespaceAt = cells.findIndex(({ column }) => namesNamespace(column));
  for (let row = 1; cursor.at < cursor.bytes.length; row++) {
    const start = cursor.at;
    if (giveRow(sink, cursor, cells, namespaceAt) && sink.endRow()) continue;
    cursor.at = start;
    addRow(builder, { row }, names, readValues(cursor, types));
  }
}

function readValues(cursor: BinaryCursor, types: readonly WireType[]): (column: number) => unknown {
  const values = types.map((type) => readValue(cursor, type));
  return (column) => values[column]?.();
}

interface WireCell {
  readonly type: WireType;
  /** The sink's number for it. */
  readonly column: number;
}

/** The fast path of RowBinary. It gives the cell at `namespaceAt` first. False if a value is bad. */
function giveRow(
  sink: RowSink,
  cursor: BinaryCursor,
  cells: readonly WireCell[],
  namespaceAt: number,
): boolean {
  const start = cursor.at;
  sink.startRow();
  try {
    if (namespaceAt > 0) {
      for (let at = 0; at < namespaceAt; at++) skipValue(cursor, (cells[at] as WireCell).type);
      const { type, column } = cells[namespaceAt] as WireCell;
      giveValue(sink, column, cursor, type);
      cursor.at = start;
    }
    for (let at = 0; at < cells.length; at++) {
      const { type, column } = cells[at] as WireCell;
      if (at > 0 && at === namespaceAt) skipValue(cursor, type);
      else giveValue(sink, column, cursor, type);
    }
    return true;
  } catch (error) {
    if (error instanceof FieldError || error instanceof TallyhouseError) return false;
    throw error;
  }
}

function giveValue(sink: RowSink, column: number, cursor: BinaryCursor, type: WireType): void {
  if (type.kind === 'String') {
    const length = cursor.varint();
    sink.uncheckedText(column, cursor.source, cursor.skip(length), length);
  } else if (type.kind === 'fixed') giveFixed(sink, column, type, cursor.view, cursor.skip(type.bytes));
  else if (type.kind === 'Nullable' && cursor.bytes[cursor.skip(1)]) sink.value(column, null);
  else if (type.kind === 'Nullable' || type.kind === 'LowCardinality')
    giveValue(sink, column, cursor, type.inner);
  else sink.value(column, readValue(cursor, type)());
}

function giveFixed(sink: RowSink, column: number, type: FixedType, view: DataView, at: number): void {
  const value = plainValueAt(type, view, at);
  if (Number.isNaN(value)) sink.value(column, type.read(view, at));
  else if (isTime(type)) sink.time(column, value);
  else if (type.plain === 'Bool') sink.boolean(column, value === 1);
  else sink.number(column, value);
}

function skipValue(cursor: BinaryCursor, type: WireType): void {
  if (type.kind === 'String') cursor.skip(cursor.varint());
  else if (type.kind === 'fixed') cursor.skip(type.bytes);
  else readValue(cursor, type);
}

/** Plain RowBinary says nothing of its types, so they are those that DESCRIBE TABLE gives. */
function requireSqlType(name: string, builder: BatchBuilder): string {
  const type = findSqlType(findTable(builder), name);
  if (type !== undefined) return type;
  const message = `There is no column ${shown(name)}, so its type is unknown. Name it first, or send RowBinaryWithNamesAndTypes.`;
  throw new TallyhouseError('invalid-argument', message, { field: name });
}

/** It steps over the value now, and reads it when the result is called, so a bad one spoils only its row. */
function readValue(cursor: BinaryCursor, type: WireType): () => unknown {
  switch (type.kind) {
    case 'fixed':
    case 'String': {
      const length = type.kind === 'fixed' ? type.bytes : cursor.varint();
      const at = cursor.skip(length);
      return () => (type.kind === 'fixed' ? type.read(cursor.view, at) : textAt(cursor.view, at, length));
    }
    case 'Nullable':
      return cursor.bytes[cursor.skip(1)] ? () => null : readValue(cursor, type.inner);
    case 'LowCardinality':
      return readValue(cursor, type.inner);
    case 'Variant': {
      const chosen = type.items[cursor.bytes[cursor.skip(1)] as number];
      return chosen === undefined ? () => null : readValue(cursor, chosen);
    }
    case 'Tuple': {
      const items = type.items.map((item) => readValue(cursor, item));
      return () => items.map((item) => item());
    }
    case 'Array':
    case 'Map': {
      const items = buildList(cursor.varint(), false, () =>
        readValue(cursor, type.inner),
      ) as (() => unknown)[];
      return () => buildList(items.length, type.kind === 'Map', (offset) => items[offset]?.());
    }
  }
}

function addRow(
  builder: BatchBuilder,
  place: Pick<RowProblem, 'row' | 'line'>,
  names: readonly string[],
  valueIn: (column: number) => unknown,
): void {
  const row = newRowObject();
  let column = 0;
  try {
    for (; column < names.length; column++) row[names[column] as string] = valueIn(column);
    builder.add(row);
  } catch (error) {
    const isOfValue = error instanceof FieldError && column < names.length;
    builder.refuse(isOfValue ? new FieldError(names[column], error.reason) : error, place);
  }
}
