/** Writes the plain rows of a piece as those of a binary batch. The survey has proved that they are within the store's limits. */
import { isAscii } from 'node:buffer';
import { ByteWriter } from '../../../base/model/byte-writer.js';
import type { ColumnType } from '../../../base/model/column-types.js';
import { fitValue } from '../../../base/model/fit-value.js';
import { type LineCells, MISSING, NUMBER, TEXT, TIME } from '../../../formats/lines/line-cells.js';
import { type CellReader, makeCellReader } from '../../../formats/values/cell-reader.js';
import type { DecimalMark } from '../../../formats/values/numbers.js';
import { plainNumberAt, plainTimeAt } from '../../../formats/values/plain-bytes.js';
import type { DayOrder } from '../../../formats/values/time-reader.js';
import { markPresent, startRow, type WrittenRows } from '../row-writer.js';
import { type PieceOutline, PlainRows, type RowRules } from './plain-rows.js';

const RETURN = 0x0d;
const NEWLINE = 0x0a;
/** Times from 1970 until this fit any column of times. */
const END_MS = Date.parse('9999-01-01T00:00:00Z');

export interface ColumnRecipe {
  readonly position: number;
  readonly type: ColumnType;
  /** How text is read as another type. Undefined if it is taken as a write takes it. */
  readonly spelling: { readonly mark: DecimalMark; readonly order: DayOrder } | undefined;
}

export interface EncodeTask {
  readonly kind: 'encode';
  readonly rules: RowRules;
  /** The first columns of the batch. The event's time follows them. */
  readonly columns: readonly ColumnRecipe[];
  /** How many columns the batch has. */
  readonly width: number;
}

/** Each list has an item for each plain row. */
export interface EncodedPiece extends PieceOutline, WrittenRows {
  /** The rows' texts. Those of one run have one line feed between them. Undefined if the piece itself is like that. */
  readonly texts: Uint8Array | undefined;
  readonly textStarts: Int32Array;
  readonly textEnds: Int32Array;
  /** As strings. */
  readonly textLengths: Int32Array;
}

/** Each piece is written here and then copied out, so that no buffer has to grow again. */
const out = new ByteWriter();
const copiedTexts = new ByteWriter();

export function encodePiece(bytes: Buffer, { rules, columns, width }: EncodeTask): EncodedPiece {
  const rows = new PlainRows(bytes, rules);
  const { cells } = rows;
  out.length = 0;
  copiedTexts.length = 0;
  const writers = columns.map((recipe) => new CellWriter(recipe, rows, rules));
  const texts = bytes.includes(RETURN) ? copiedTexts : undefined;
  const isOneByteText = isAscii(bytes);
  const dataEnds: number[] = [];
  const namespaceAts: number[] = [];
  const textStarts: number[] = [];
  const textEnds: number[] = [];
  const textLengths: number[] = [];

  const outline = rows.readAll((start) => {
    const rowStart = out.length;
    const presence = startRow(out, width);
    for (let at = 0; at < writers.length; at++) {
      const before = out.length;
      if (!(writers[at] as CellWriter).write()) {
        out.length = rowStart;
        return false;
      }
      if (out.length > before) markPresent(out, presence, at);
    }
    if (rules.timeAt >= 0) {
      out.value('time', rows.timeMs);
      markPresent(out, presence, writers.length);
    }
    const length = cells.textEnd - start;
    const textStart = texts?.length ?? start;
    texts?.copy(bytes, start, length);
    texts?.varint(NEWLINE);
    dataEnds.push(out.length);
    namespaceAts.push(rows.namespace);
    textStarts.push(textStart);
    textEnds.push(textStart + length);
    textLengths.push(isOneByteText ? length : bytes.toString('utf8', start, cells.textEnd).length);
    return true;
  });
  return {
    ...outline,
    data: out.bytes.slice(0, out.length),
    dataEnds: new Int32Array(dataEnds),
    namespaceAts: new Int32Array(namespaceAts),
    texts: texts?.bytes.slice(0, texts.length),
    textStarts: new Int32Array(textStarts),
    textEnds: new Int32Array(textEnds),
    textLengths: new Int32Array(textLengths),
  };
}

class CellWriter {
  readonly #recipe: ColumnRecipe;
  readonly #rows: PlainRows;
  readonly #cells: LineCells;
  readonly #readText: CellReader | undefined;
  /** In a format with types, empty text is a value. */
  readonly #keepsEmptyText: boolean;

  constructor(recipe: ColumnRecipe, rows: PlainRows, { syntax }: RowRules) {
    const { type, spelling } = recipe;
    this.#recipe = recipe;
    this.#rows = rows;
    this.#cells = rows.cells;
    this.#readText =
      spelling &&
      makeCellReader(type, {
        times: rows.times,
        decimalMark: () => spelling.mark,
        dayOrder: () => spelling.order,
      });
    this.#keepsEmptyText = syntax.kind !== 'delimited';
  }

  /** Writes the cell of the last row, or nothing if it is missing. False if it does not simply fit its column. */
  write(): boolean {
    const { position, type, spelling } = this.#recipe;
    const cells = this.#cells;
    const kind = cells.kinds[position];
    if (kind === MISSING) return true;
    let value = Number.NaN;
    if (kind === TEXT) {
      const start = cells.starts[position] as number;
      const length = cells.lengths[position] as number;
      if (length === 0 && !this.#keepsEmptyText) return true;
      if (type === 'text') {
        out.textAt(cells.view, start, length);
        return true;
      }
      if (type === 'number' && spelling?.mark === 'point') value = plainNumberAt(cells.bytes, start, length);
      else if (type === 'time' && spelling !== undefined)
        value = plainTimeAt(cells.bytes, start, length, this.#rows.times.zone.fromLocal);
    } else if (kind === NUMBER ? type === 'number' : kind === TIME && type === 'time')
      value = cells.numbers[position] as number;
    // Adding zero turns -0 into 0.
    if (type === 'number' && Number.isFinite(value)) out.number(value + 0);
    else if (value >= 0 && value < END_MS) out.value(type, value);
    else return this.#writeOther();
    return true;
  }

  #writeOther(): boolean {
    const { position, type } = this.#recipe;
    const cell = this.#cells.cellAt(position);
    const value = typeof cell === 'string' && this.#readText !== undefined ? this.#readText(cell) : cell;
    if (value === null) return true;
    const fitted = fitValue(value, type, true);
    if (fitted !== undefined) out.value(type, fitted);
    return fitted !== undefined;
  }
}
