/** The columns of one Arrow schema, for a write and for `import` alike. */
import type { Data, Field, Schema } from 'apache-arrow';
import { messageOf, TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { printable, shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import type { ColumnContext, ColumnReader } from '../columnar/column-reader.js';
import { type ColumnarOptions, openColumns, skipAdvice } from '../columnar/open-columns.js';
import type { ArrowBatch } from './arrow-batches.js';
import { findUnsupportedType, namedShapeOf, plainField } from './arrow-shape.js';
import { ColumnValues, type Getter } from './arrow-values.js';

/** The first words of the library's messages say enough. */
export const reasonOf = (error: unknown): string => printable(messageOf(error).slice(0, 200));

export function fieldAt(fields: readonly Field[], [at, ...below]: readonly number[]): Field {
  const field = fields[at as number] as Field;
  return below.length === 0 ? field : fieldAt(plainField(field).type.children, below);
}

export function bindColumn(values: ColumnValues, path: readonly number[], batch: ArrowBatch): Getter {
  const [at = 0, ...below] = path;
  return values.bind(batch.schema.fields[at] as Field, batch.columns[at] as Data, below, batch.dictionaries);
}

export class ArrowTable {
  readonly columns: readonly ColumnReader[];
  readonly #values: readonly ColumnValues[];

  constructor({ fields }: Schema, options: ColumnarOptions, context: ColumnContext) {
    this.columns = openColumns(fields.map(namedShapeOf), options, context);
    this.#values = this.columns.map(({ name }) => new ColumnValues(name));
    for (const { name, path, isLeftOut } of this.columns) {
      const type = isLeftOut ? undefined : findUnsupportedType(fieldAt(fields, path));
      if (type === undefined) continue;
      const advice = context.isImport ? skipAdvice([name]) : 'Cast it to text';
      const message = `Column ${shown(name)} has the type ${shown(String(type))}, which cannot be read. ${printable(advice)}.`;
      throw new TallyhouseError('invalid-argument', message, { field: name });
    }
  }

  get needsSamples(): boolean {
    return this.columns.some(({ needsSamples }) => needsSamples);
  }

  /** The size of all the values that have been read. */
  get bytesRead(): number {
    let bytes = 0;
    for (const { bytesGiven } of this.#values) bytes += bytesGiven;
    return bytes;
  }

  /** A getter of raw values for each column. */
  bind(batch: ArrowBatch): Getter[] {
    return this.columns.map(({ path }, at) => bindColumn(this.#values[at] as ColumnValues, path, batch));
  }

  sampleRow(getters: readonly Getter[], position: number): void {
    try {
      for (const [at, column] of this.columns.entries())
        if (column.needsSamples) column.sample(getters[at]?.(position));
    } catch (error) {
      if (!(error instanceof FieldError)) throw error;
    }
  }

  endSampling(): void {
    for (const column of this.columns) column.endSampling();
  }
}
