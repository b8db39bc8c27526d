/**
 * Gives a record to the RowSink, with its attributes straight from the body's bytes. It declines a record in which two
 * attributes would have one name, or one is an object, and `makeRow` then makes its row.
 */

import { ByteSource } from '../../base/model/byte-source.js';
import { FieldError } from '../../base/model/field-error.js';
import { isNestedObject } from '../../base/model/nested.js';
import type { BatchBuilder } from '../batch-builder.js';
import { RowSink } from '../row-sink.js';
import { NameTable } from '../values/name-table.js';
import { COLUMNS_OF, listOwnColumns, UID_ATTRIBUTE } from './record-columns.js';
import { makeRow, nameAttribute, type Origin, readOrigin } from './row-names.js';
import type { AttributeSink, Encoding, Message, Signal } from './signals.js';

/** Records with names past this many in one body are left to the slow path. */
const NAMES_MAX = 16_384;
const NO_ATTRIBUTES: Message = {};

interface Column {
  /** The sink's. */
  readonly number: number;
  /** The last record that had it. */
  lastRecord: number;
}

/** A value that all records of a group have. Text is encoded once. */
interface SharedCell {
  readonly column: Column | undefined;
  readonly value: unknown;
  readonly text: ByteSource | undefined;
}

export class OtlpFastPath implements AttributeSink {
  readonly #sink: RowSink;
  readonly #source: ByteSource;
  readonly #signal: Signal;
  readonly #encoding: Encoding;
  /** Those that a record has of itself, without values. */
  readonly #own: Message;
  readonly #ownNumbers: readonly number[];
  readonly #columns = new Map<string, Column>();
  readonly #columnsByKey: NameTable<Column>;
  readonly #uidColumn: Column | undefined;
  #origin: Origin | undefined;
  #sharedCells: readonly SharedCell[] = [];
  #records = 0;
  /** Of the current attribute. */
  #column: Column | undefined;
  #uid: unknown;

  constructor(bytes: Buffer, builder: BatchBuilder, signal: Signal, encoding: Encoding) {
    this.#sink = new RowSink(builder);
    this.#source = new ByteSource(bytes);
    this.#signal = signal;
    this.#encoding = encoding;
    const names = listOwnColumns(signal);
    this.#own = Object.fromEntries(names.map((name) => [name, undefined]));
    this.#ownNumbers = names.map((name) => this.#sink.columnOf(name));
    const taken = makeRow(this.#own, NO_ATTRIBUTES, readOrigin({ resource: null, scope: null }));
    this.#columnsByKey = new NameTable((key) => this.#findColumn(nameAttribute(taken, key, 'attributes')));
    this.#uidColumn = this.#findColumn(UID_ATTRIBUTE);
  }

  /** False if the record was not added. */
  tryAdd(record: unknown, origin: Origin): boolean {
    const sink = this.#sink;
    sink.startRow();
    if (sink.draft === undefined || !Buffer.isBuffer(record)) return false;
    this.#records++;
    this.#uid = undefined;
    try {
      const start = record.byteOffset - this.#source.bytes.byteOffset;
      const rest = this.#encoding.scanRecord(record, start, this.#signal, this);
      if (rest === undefined || sink.draft === undefined) return false;
      this.#giveOwn(COLUMNS_OF[this.#signal](rest, this.#uid));
    } catch (error) {
      if (error instanceof FieldError) return false;
      throw error;
    }
    this.#giveShared(origin);
    return sink.endRow();
  }

  key(start: number, length: number): void {
    this.#claim(this.#columnsByKey.findAt(this.#source.bytes, start, length));
  }

  text(start: number, length: number): void {
    const column = this.#column;
    if (column === this.#uidColumn) this.#uid = this.#source.text(start, length);
    if (column !== undefined) this.#sink.uncheckedText(column.number, this.#source, start, length);
  }

  value(value: unknown): void {
    const column = this.#column;
    if (column === this.#uidColumn) this.#uid = value;
    if (column !== undefined) this.#sink.value(column.number, isNestedObject(value) ? undefined : value);
  }

  #findColumn(name: string): Column | undefined {
    const known = this.#columns.get(name);
    if (known !== undefined || this.#columns.size >= NAMES_MAX) return known;
    const column = { number: this.#sink.columnOf(name), lastRecord: 0 };
    this.#columns.set(name, column);
    return column;
  }

  #claim(column: Column | undefined): void {
    this.#column = column;
    if (column === undefined || column.lastRecord === this.#records) this.#sink.decline();
    else column.lastRecord = this.#records;
  }

  #giveOwn(columns: Message): void {
    let position = 0;
    for (const name in columns) {
      const value = columns[name];
      const number = this.#ownNumbers[position++] as number;
      if (value !== undefined) this.#sink.value(number, value);
    }
  }

  #giveShared(origin: Origin): void {
    if (origin !== this.#origin) this.#sharedCells = this.#listSharedCells(origin);
    this.#origin = origin;
    for (const { column, value, text } of this.#sharedCells) {
      this.#claim(column);
      if (column !== undefined && text !== undefined)
        this.#sink.text(column.number, text, 0, text.bytes.length);
      else this.value(value);
    }
  }

  #listSharedCells(origin: Origin): SharedCell[] {
    return Object.entries(makeRow(this.#own, NO_ATTRIBUTES, origin))
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => ({
        column: this.#findColumn(name),
        value,
        text:
          typeof value === 'string' && value.isWellFormed() ? new ByteSource(Buffer.from(value)) : undefined,
      }));
  }
}
