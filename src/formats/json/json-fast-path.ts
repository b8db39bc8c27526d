/** Gives the fields of a row of JSON to the RowSink. A row that it declines must be parsed, and read as an object. */

import { ByteSource } from '../../base/model/byte-source.js';
import type { BatchBuilder } from '../batch-builder.js';
import { namesNamespace, RowSink } from '../row-sink.js';
import { type JsonField, JsonFields, type JsonKey } from './json-fields.js';
import type { FastPath } from './json-splitter.js';

export class JsonFastPath implements FastPath {
  readonly #json: JsonFields;
  readonly #source: ByteSource;
  readonly #sink: RowSink;
  /** The sink's columns, by the id of their key. */
  readonly #columns: number[] = [];

  constructor(bytes: Buffer, builder: BatchBuilder) {
    this.#json = new JsonFields(bytes);
    this.#source = new ByteSource(bytes);
    this.#sink = new RowSink(builder);
  }

  get newlines(): number {
    return this.#json.newlines;
  }

  scan(start: number, limit: number): number {
    return this.#json.scanObject(start, limit);
  }

  tryAdd(): boolean {
    const { fields, count, keys } = this.#json;
    const sink = this.#sink;
    const source = this.#source;
    const columns = this.#columns;
    while (columns.length < keys.length) {
      const { name, isNested } = keys[columns.length] as JsonKey;
      columns.push(isNested ? sink.addNestedColumn(name) : sink.columnOf(name));
    }
    sink.startRow();
    let first = sink.draft === undefined ? 0 : count;
    while (first < count && !namesNamespace(columns[(fields[first] as JsonField).key.id] as number)) first++;
    // The field that names the namespace comes first.
    for (let step = first < count ? -1 : 0; step < count; step++) {
      if (step === first) continue;
      const field = fields[step < 0 ? first : step] as JsonField;
      const column = columns[field.key.id] as number;
      const { kind } = field;
      if (kind === 'text') sink.text(column, source, field.start, field.length);
      else if (kind === 'number') sink.number(column, field.number);
      else if (kind === 'object') sink.object(column);
      else sink.value(column, field.value);
    }
    return sink.endRow();
  }
}
