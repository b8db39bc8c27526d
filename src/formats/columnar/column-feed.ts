/**
 * Gives the rows of blocks of columns to the RowSink. Each column is read a run of rows at a time, into plain arrays, so
 * that the loop over a row's cells is the same for every format and type.
 */
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import type { ByteSource } from '../../base/model/byte-source.js';
import { FieldError } from '../../base/model/field-error.js';
import { namesNamespace, type RowSink } from '../row-sink.js';

/** The kinds of cells. `UNREAD` is left to its column's `get`. */
export const UNREAD = 0;
export const NULL = 1;
/** It is UTF-8, at `starts` and `lengths` in its column's `source`. */
export const TEXT = 2;
/** These three are in `numbers`: a boolean as 0 or 1, and a time as whole milliseconds. */
export const NUMBER = 3;
export const BOOLEAN = 4;
export const TIME = 5;

/** The cells of a run, of all columns together. So many stay in the processor's cache. */
const RUN_CELLS_MAX = 2048;

export class Cells {
  readonly kinds: Uint8Array;
  readonly starts: Int32Array;
  readonly lengths: Int32Array;
  readonly numbers: Float64Array;

  constructor(length: number) {
    this.kinds = new Uint8Array(length);
    this.starts = new Int32Array(length);
    this.lengths = new Int32Array(length);
    this.numbers = new Float64Array(length);
  }
}

/** Reads a column's values at `positions` into the cells from `first` on, which start as UNREAD. */
export type Fill = (cells: Cells, first: number, positions: Int32Array) => void;

export interface ColumnCells {
  /** The value at a position, as the slow path reads it. It may throw for a bad one. */
  readonly get: (position: number) => unknown;
  readonly fill?: Fill;
  readonly source?: ByteSource;
}

interface FedColumn extends ColumnCells {
  /** The sink's number for it. */
  readonly column: number;
}

export class ColumnFeed {
  readonly #sink: RowSink;
  #columns: readonly FedColumn[] = [];
  #cells = new Cells(0);
  #rows = 0;
  #runStart = 0;
  #runLength = 0;

  constructor(sink: RowSink) {
    this.#sink = sink;
  }

  startBlock(names: readonly string[], columns: readonly ColumnCells[], rows: number): void {
    const numbers = this.#sink.columnsOf(names);
    this.#columns = columns
      .map(({ get, fill, source }, at) => ({ get, fill, source, column: numbers[at] as number }))
      .sort((a, b) => Number(namesNamespace(b.column)) - Number(namesNamespace(a.column)));
    this.#rows = rows;
    this.#runStart = 0;
    this.#runLength = 0;
  }

  /** It must be given each position of the block in turn. False if the row was not added, and must take the slow path. */
  tryAdd(position: number): boolean {
    if (position === this.#runStart + this.#runLength) this.#readRun(position);
    const sink = this.#sink;
    const columns = this.#columns;
    const { kinds, starts, lengths, numbers } = this.#cells;
    const runLength = this.#runLength;
    sink.startRow();
    for (let at = 0, cell = position - this.#runStart; at < columns.length; at++, cell += runLength) {
      const { column, source, get } = columns[at] as FedColumn;
      const kind = kinds[cell];
      if (kind === TEXT)
        sink.text(column, source as ByteSource, starts[cell] as number, lengths[cell] as number);
      else if (kind === NUMBER) sink.number(column, numbers[cell] as number);
      else if (kind === TIME) sink.time(column, numbers[cell] as number);
      else if (kind === BOOLEAN) sink.boolean(column, numbers[cell] === 1);
      else sink.value(column, kind === NULL ? null : tryGet(get, position));
    }
    return sink.endRow();
  }

  #readRun(start: number): void {
    const width = this.#columns.length;
    const length = Math.min(this.#rows - start, Math.ceil(RUN_CELLS_MAX / Math.max(width, 1)));
    if (this.#cells.kinds.length < width * length) this.#cells = new Cells(width * length);
    this.#cells.kinds.fill(UNREAD, 0, width * length);
    const positions = new Int32Array(length);
    for (let at = 0; at < length; at++) positions[at] = start + at;
    for (const [at, { fill }] of this.#columns.entries()) fill?.(this.#cells, at * length, positions);
    this.#runStart = start;
    this.#runLength = length;
  }
}

/** Undefined for a bad value. */
function tryGet(get: ColumnCells['get'], position: number): unknown {
  try {
    return get(position);
  } catch (error) {
    if (error instanceof FieldError || error instanceof TallyhouseError) return undefined;
    throw error;
  }
}
