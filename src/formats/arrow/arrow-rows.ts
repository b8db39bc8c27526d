/** Adds the body of a write that is Arrow IPC: a file, a stream, or several streams in a row. */
import type { Schema } from 'apache-arrow';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../base/errors/wording.js';
import { tooLargeForOneWrite } from '../../base/model/batch.js';
import { newRowObject } from '../../base/model/row-reader.js';
import type { BatchBuilder } from '../batch-builder.js';
import { ColumnFeed } from '../columnar/column-feed.js';
import type { ColumnContext, ColumnReader } from '../columnar/column-reader.js';
import { RowSink } from '../row-sink.js';
import { TimeZone } from '../values/time-zone.js';
import { type ArrowBatch, type ArrowInput, readBatches } from './arrow-batches.js';
import { ArrowCells } from './arrow-cells.js';
import { ArrowTable, reasonOf } from './arrow-table.js';
import type { Getter } from './arrow-values.js';

/** Nulls, dictionaries and lists let a small body stand for any number of values. */
const VALUE_BYTES_MAX = 1024 * 1024 * 1024;

/** Is given each position of a batch, with its row's number in the body. */
type OnRow = (position: number, row: number) => void;

export function addArrow(bytes: Buffer, builder: BatchBuilder, notes: Set<string>): void {
  const input = {
    length: bytes.length,
    isBody: true,
    read: (start: number, end: number) => bytes.subarray(start, end),
  };
  try {
    new ArrowBody(input, builder, notes).add();
  } catch (error) {
    if (error instanceof TallyhouseError) throw error;
    throw new TallyhouseError(
      'invalid-argument',
      `The body cannot be read as Arrow IPC: ${reasonOf(error)}.`,
    );
  }
}

class ArrowBody {
  readonly #input: ArrowInput;
  readonly #builder: BatchBuilder;
  readonly #context: ColumnContext;
  /** One for each stream. */
  readonly #tables: ArrowTable[] = [];
  readonly #cells = new ArrowCells();
  #isSampled = false;
  #valueBytes = 0;

  constructor(input: ArrowInput, builder: BatchBuilder, notes: Set<string>) {
    this.#input = input;
    this.#builder = builder;
    this.#context = { notes, zone: new TimeZone(), isImport: false };
  }

  add(): void {
    const feed = new ColumnFeed(new RowSink(this.#builder));
    this.#forEachRow(({ columns }, getters, batch) => {
      const cells = columns.map((reader, at) => {
        const get = getters[at] as Getter;
        return {
          ...this.#cells.bind(batch, reader.path),
          get: (position: number) => reader.read(get(position)),
        };
      });
      feed.startBlock(
        columns.map(({ name }) => name),
        cells,
        batch.rows,
      );
      return (position, row) => {
        if (!feed.tryAdd(position)) this.#addObject(columns, getters, position, row);
      };
    });
  }

  #addObject(
    columns: readonly ColumnReader[],
    getters: readonly Getter[],
    position: number,
    row: number,
  ): void {
    try {
      const object = newRowObject();
      for (let at = 0; at < columns.length; at++) {
        const column = columns[at] as ColumnReader;
        object[column.name] = column.read((getters[at] as Getter)(position));
      }
      this.#builder.add(object);
    } catch (error) {
      this.#builder.refuse(error, { row });
    }
  }

  /** A pass of its own over the whole body, which only one with columns of bytes needs. */
  #sample(): void {
    this.#isSampled = true;
    this.#forEachRow((table, getters) => (position) => table.sampleRow(getters, position));
    for (const table of this.#tables) table.endSampling();
  }

  #forEachRow(onBatch: (table: ArrowTable, getters: readonly Getter[], batch: ArrowBatch) => OnRow): void {
    let schema: Schema | undefined;
    let stream = -1;
    let rows = 0;
    for (const batch of readBatches(this.#input)) {
      if (batch.schema !== schema) stream++;
      schema = batch.schema;
      const table = this.#tables[stream] ?? new ArrowTable(schema, {}, this.#context);
      this.#tables[stream] = table;
      if (!this.#isSampled && table.needsSamples) this.#sample();
      this.#builder.expect(rows + batch.rows);
      if (batch.rows === 0) continue;
      const onRow = onBatch(table, table.bind(batch), batch);
      for (let position = 0, before = table.bytesRead; position < batch.rows; position++) {
        onRow(position, ++rows);
        const after = table.bytesRead;
        this.#valueBytes += after - before;
        before = after;
        if (this.#valueBytes + this.#cells.bytesGiven > VALUE_BYTES_MAX)
          throw tooLargeForOneWrite(`${byteSize(VALUE_BYTES_MAX)} of values`);
      }
    }
  }
}
