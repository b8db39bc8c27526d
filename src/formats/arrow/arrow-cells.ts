/**
 * Reads the values of Arrow's usual types for the ColumnFeed, straight from their buffers. Whatever is unusual in a type
 * or in a value is left unread, for the reader of the slow path.
 */
import { isAscii } from 'node:buffer';
import { type Data, DataType, Precision } from 'apache-arrow';
import { ByteSource } from '../../base/model/byte-source.js';
import { BLOB_BYTES_MAX } from '../../base/model/row.js';
import { int64At } from '../binary/binary-cursor.js';
import { isFinerThanMs, timeMsAt } from '../clickhouse/wire-type.js';
import { BOOLEAN, type ColumnCells, type Fill, NULL, NUMBER, TEXT, TIME } from '../columnar/column-feed.js';
import type { ArrowBatch } from './arrow-batches.js';
import { digitsOfUnit } from './arrow-shape.js';
import { VALUE_WEIGHT } from './arrow-values.js';

/** The year 9000. */
const PLAIN_TIME_MAX_MS = Date.UTC(9000, 0);
/** A dictionary may be far larger than a batch. Past this many bytes for each row, only the texts in use are checked. */
const CHECKED_BYTES_PER_ROW = 256;

type Reading = Omit<ColumnCells, 'get'>;

export class ArrowCells {
  /** The size of all the values that it has given, counted as `ColumnValues` does. */
  bytesGiven = 0;

  /** For the field at `path` within the batch. */
  bind(batch: ArrowBatch, [first = 0, ...below]: readonly number[]): Reading {
    let data = batch.columns[first] as Data;
    for (const at of below) {
      if (!DataType.isStruct(data.type) || data.nullCount > 0 || data.length < batch.rows) return {};
      data = data.children[at] as Data;
    }
    const { fill, source } = data.length < batch.rows ? {} : this.#bindPresent(data, batch);
    if (fill === undefined) return {};
    this.bytesGiven += VALUE_WEIGHT * batch.rows;
    return { source, fill: data.nullCount > 0 ? withNulls(fill, data) : fill };
  }

  #bindPresent(data: Data, batch: ArrowBatch): Reading {
    const type: DataType = data.type;
    const { values } = data;
    if (isText(type)) return this.#bindTexts(data, undefined, batch.rows);
    if (DataType.isBool(type) && 8 * values.length >= batch.rows) return { fill: fillBooleans(values) };
    if (!(values?.length >= batch.rows)) return {};
    if (DataType.isDictionary(type)) {
      const [piece, ...more] = batch.dictionaries.get(type.id) ?? [];
      const isPlain = isText(type.dictionary) && more.length === 0 && piece?.data.nullCount === 0;
      return isPlain ? this.#bindTexts(piece.data, values, batch.rows) : {};
    }
    if (DataType.isTimestamp(type)) return { fill: fillTimes(data, digitsOfUnit(type.unit)) };
    if (DataType.isInt(type))
      return { fill: type.bitWidth < 64 ? fillNumbers(values) : fillLongIntegers(values, type.isSigned) };
    return DataType.isFloat(type) && type.precision === Precision.DOUBLE ? { fill: fillNumbers(values) } : {};
  }

  /** With `indexes`, the texts are a dictionary. */
  #bindTexts(texts: Data, indexes: ArrayLike<number | bigint> | undefined, rows: number): Reading {
    const source = new ByteSource(texts.values);
    const offsets: ArrayLike<number | bigint> = texts.valueOffsets;
    const size = source.bytes.length;
    const isChecked = size <= CHECKED_BYTES_PER_ROW * rows && isAscii(source.bytes);
    const fill: Fill = ({ kinds, starts, lengths }, first, positions) => {
      let bytes = 0;
      for (let at = 0; at < positions.length; at++) {
        const position = positions[at] as number;
        const index = indexes === undefined ? position : Number(indexes[position]);
        const start = Number(offsets[index]);
        const length = Number(offsets[index + 1]) - start;
        const isSound = index < texts.length && start >= 0 && length >= 0 && start + length <= size;
        if (!isSound || length > BLOB_BYTES_MAX || !(isChecked || source.isText(start, length))) continue;
        kinds[first + at] = TEXT;
        starts[first + at] = start;
        lengths[first + at] = length;
        bytes += length;
      }
      this.bytesGiven += bytes;
    };
    return { fill, source };
  }
}

const isText = (type: DataType): boolean => DataType.isUtf8(type) || DataType.isLargeUtf8(type);

const withNulls =
  (fill: Fill, data: Data): Fill =>
  (cells, first, positions) => {
    fill(cells, first, positions);
    for (let at = 0; at < positions.length; at++)
      if (!data.getValid(positions[at] as number)) cells.kinds[first + at] = NULL;
  };

const fillBooleans =
  (bits: Uint8Array): Fill =>
  ({ kinds, numbers }, first, positions) => {
    for (let at = 0; at < positions.length; at++) {
      const position = positions[at] as number;
      kinds[first + at] = BOOLEAN;
      numbers[first + at] = ((bits[position >> 3] as number) >> (position & 7)) & 1;
    }
  };

const fillNumbers =
  (values: ArrayLike<number>): Fill =>
  ({ kinds, numbers }, first, positions) => {
    for (let at = 0; at < positions.length; at++) {
      const value = values[positions[at] as number] as number;
      if (!Number.isNaN(value)) kinds[first + at] = NUMBER;
      numbers[first + at] = value;
    }
  };

function fillLongIntegers(values: BigInt64Array, isSigned: boolean): Fill {
  const { view } = new ByteSource(values);
  return ({ kinds, numbers }, first, positions) => {
    for (let at = 0; at < positions.length; at++) {
      const value = int64At(view, 8 * (positions[at] as number));
      if (Number.isSafeInteger(value) && (isSigned || value >= 0)) kinds[first + at] = NUMBER;
      numbers[first + at] = value;
    }
  };
}

function fillTimes(data: Data, digits: number): Fill {
  const { view } = new ByteSource(data.values);
  /** The first time that loses digits is left unread, and so gets a note. */
  let needsNote = digits > 3;
  return ({ kinds, numbers }, first, positions) => {
    for (let at = 0; at < positions.length; at++) {
      const offset = 8 * (positions[at] as number);
      const timeMs = timeMsAt(view, offset, digits);
      if (!(timeMs > 0 && timeMs < PLAIN_TIME_MAX_MS)) continue;
      if (needsNote && isFinerThanMs(view, offset, digits) && data.getValid(offset / 8)) needsNote = false;
      else kinds[first + at] = TIME;
      numbers[first + at] = timeMs;
    }
  };
}
