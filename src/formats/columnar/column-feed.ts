/** Gives the rows of a block of columns to the RowSink. */
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { FieldError } from '../../base/model/field-error.js';
import { namesNamespace, type RowSink } from '../row-sink.js';

/** Gives a column's value at a position to the sink, under that number. It may throw for a bad one. */
export type Give = (sink: RowSink, column: number, position: number) => void;

export class ColumnFeed {
  readonly #sink: RowSink;
  readonly #cells: readonly { readonly column: number; readonly give: Give }[];

  constructor(sink: RowSink, columns: readonly { readonly name: string; readonly give: Give }[]) {
    const cells = columns.map(({ name, give }) => ({ column: sink.columnOf(name), give }));
    this.#sink = sink;
    this.#cells = cells.sort((a, b) => Number(namesNamespace(b.column)) - Number(namesNamespace(a.column)));
  }

  /** False if the row was not added, and must take the slow path. */
  tryAdd(position: number): boolean {
    const sink = this.#sink;
    sink.startRow();
    try {
      for (const { column, give } of this.#cells) give(sink, column, position);
    } catch (error) {
      if (error instanceof FieldError || error instanceof TallyhouseError) return false;
      throw error;
    }
    return sink.endRow();
  }
}
