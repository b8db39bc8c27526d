/**
 * Reads a binary batch. On the fast path a valid row is copied from bytes to bytes. Any other row is read
 * again as an object, like a row of JSON, so the rules and the errors are the same.
 */

import { count } from '../../base/errors/wording.js';
import { tooLargeForOneWrite } from '../../base/model/batch.js';
import { COLUMN_TYPES, type ColumnType, isListType, itemTypeOf } from '../../base/model/column-types.js';
import { FieldError } from '../../base/model/field-error.js';
import { ROW_BYTES_MAX } from '../../base/model/row.js';
import { type JsonObject, newRowObject } from '../../base/model/row-reader.js';
import type { BatchBuilder, NamespaceDraft } from '../batch-builder.js';
import { RowSink } from '../row-sink.js';
import { BinaryCursor, int64At } from './binary-cursor.js';
import {
  BINARY_COLUMNS_MAX,
  BINARY_MAGIC,
  BINARY_VERSION,
  type BinaryColumn,
  binaryCodeOf,
} from './binary-format.js';

const NAMESPACES_MAX = 100_000;
const TYPES_BY_CODE = new Map(COLUMN_TYPES.map((type) => [binaryCodeOf(type), type]));

export function addBinary(bytes: Buffer, builder: BatchBuilder): void {
  new BinaryReader(bytes, builder).readRows();
}

class BinaryReader {
  readonly #cursor: BinaryCursor;
  readonly #builder: BatchBuilder;
  readonly #sink: RowSink;
  readonly #columns: readonly BinaryColumn[];
  /** A row names its namespace by a position here, where 0 is none. */
  readonly #namespaces: readonly (string | undefined)[];
  readonly #drafts: (NamespaceDraft | undefined)[];
  /** The sink's number for each column. */
  readonly #sinkColumns: readonly number[];

  constructor(bytes: Buffer, builder: BatchBuilder) {
    const cursor = new BinaryCursor(bytes);
    if (!bytes.subarray(cursor.skip(BINARY_MAGIC.length), cursor.at).equals(BINARY_MAGIC))
      throw cursor.broken('it does not start as one');
    const version = cursor.varint();
    if (version !== BINARY_VERSION)
      throw cursor.broken(`it has version ${version}, and this Tallyhouse reads ${BINARY_VERSION}`);
    const list = <T>(noun: string, most: number, item: () => T): T[] => {
      const length = cursor.varint();
      if (length > most) throw tooLargeForOneWrite(count(most, noun));
      return Array.from({ length }, item);
    };
    this.#columns = list('column', BINARY_COLUMNS_MAX, () => {
      const code = cursor.varint();
      const type = TYPES_BY_CODE.get(code);
      if (type === undefined) throw cursor.broken(`a column has the unknown type ${code}`);
      return { name: cursor.name(), type };
    });
    this.#namespaces = [undefined, ...list('namespace', NAMESPACES_MAX, () => cursor.name())];
    this.#drafts = this.#namespaces.map(() => undefined);
    this.#cursor = cursor;
    this.#builder = builder;
    this.#sink = new RowSink(builder);
    this.#sinkColumns = this.#sink.columnsOf(this.#columns.map(({ name }) => name));
  }

  readRows(): void {
    const cursor = this.#cursor;
    const builder = this.#builder;
    const rows = cursor.varint();
    builder.expect(rows);
    for (let row = 1; row <= rows; row++) {
      const namespacePosition = cursor.varint();
      if (namespacePosition >= this.#namespaces.length)
        throw cursor.broken(`row ${row} names a namespace that is not listed`);
      const start = cursor.at;
      if (this.#tryAdd(namespacePosition)) continue;
      cursor.at = start;
      try {
        builder.add(this.#readObject(this.#namespaces[namespacePosition]));
      } catch (error) {
        builder.refuse(error, { row });
      }
    }
    if (cursor.at < cursor.bytes.length) throw cursor.broken('there is more after its last row');
  }

  /** The fast path. False if the row must take the slow one. */
  #tryAdd(namespacePosition: number): boolean {
    const cursor = this.#cursor;
    const columns = this.#columns;
    const sink = this.#sink;
    const { bytes, view, source } = cursor;
    const presence = cursor.skip((columns.length + 7) >> 3);
    sink.startRow();
    if (namespacePosition > 0) {
      this.#drafts[namespacePosition] ??= sink.findDraft(this.#namespaces[namespacePosition] as string);
      sink.namespace(this.#drafts[namespacePosition]);
    }
    for (let position = 0; position < columns.length; position++) {
      const bits = (bytes[presence + (position >> 3)] as number) >> (position & 7);
      // The rest of this byte's columns are not set.
      if (bits === 0) position |= 7;
      if ((bits & 1) === 0) continue;
      const { type } = columns[position] as BinaryColumn;
      const column = this.#sinkColumns[position] as number;
      if (type === 'text') {
        const length = cursor.varint();
        sink.uncheckedText(column, source, cursor.skip(length), length);
      } else if (type === 'number') sink.number(column, view.getFloat64(cursor.skip(8), true));
      else if (type === 'boolean') sink.boolean(column, bytes[cursor.skip(1)] !== 0);
      else if (type === 'time') sink.time(column, int64At(view, cursor.skip(8)));
      else sink.value(column, this.#readValue(type));
    }
    return sink.endRow();
  }

  /** Undefined for text that is not UTF-8, and for a list that has such. */
  #readValue(type: ColumnType): unknown {
    const cursor = this.#cursor;
    const { view } = cursor;
    if (isListType(type)) {
      const length = cursor.varint();
      // Each item takes a byte or more of its row.
      if (length > ROW_BYTES_MAX) throw cursor.broken(`a list has over ${count(ROW_BYTES_MAX, 'item')}`);
      const items: unknown[] = [];
      while (items.length < length) items.push(this.#readValue(itemTypeOf(type)));
      return items.includes(undefined) ? undefined : items;
    }
    if (type === 'text') return cursor.text();
    if (type === 'number') return view.getFloat64(cursor.skip(8), true);
    if (type === 'boolean') return cursor.bytes[cursor.skip(1)] !== 0;
    if (type === 'time') return new Date(int64At(view, cursor.skip(8)));
    const at = cursor.skip(16);
    return (view.getBigInt64(at + 8, true) << 64n) + view.getBigUint64(at, true);
  }

  /** The slow path. It moves the cursor past the whole row, also when it throws a FieldError. */
  #readObject(namespace: string | undefined): JsonObject {
    const cursor = this.#cursor;
    const presence = cursor.skip((this.#columns.length + 7) >> 3);
    const row = newRowObject();
    if (namespace !== undefined) row.namespace = namespace;
    let problem: FieldError | undefined;
    for (const [position, { name, type }] of this.#columns.entries()) {
      if (((cursor.bytes[presence + (position >> 3)] as number) & (1 << (position & 7))) === 0) continue;
      const value = this.#readValue(type);
      if (value === undefined) problem ??= new FieldError(name, 'the text is not valid UTF-8.');
      if (name in row) problem ??= new FieldError(name, 'the row has it twice.');
      row[name] = value;
    }
    if (problem !== undefined) throw problem;
    return row;
  }
}
