/**
 * Gives the values of Arrow's usual types to the RowSink, straight from their buffers. Whatever is unusual in a type
 * or in a value is left to `otherwise`, which reads it as the slow path does.
 */
import { type Data, DataType, Precision } from 'apache-arrow';
import { ByteSource } from '../../base/model/byte-source.js';
import { int64At } from '../binary/binary-cursor.js';
import { isFinerThanMs, timeMsAt } from '../clickhouse/wire-type.js';
import type { Give } from '../columnar/column-feed.js';
import type { ArrowBatch } from './arrow-batches.js';
import { digitsOfUnit } from './arrow-shape.js';
import { CELL_BYTES_MAX, VALUE_WEIGHT } from './arrow-values.js';

/** The year 9000. */
const PLAIN_TIME_MAX_MS = Date.UTC(9000, 0);

export class ArrowCells {
  /** The size of all the values that it has given, counted as `ColumnValues` does. */
  bytesGiven = 0;

  /** For the field at `path` within the batch. */
  bind(batch: ArrowBatch, [first = 0, ...below]: readonly number[], otherwise: Give): Give {
    let data = batch.columns[first] as Data;
    for (const at of below) {
      if (!DataType.isStruct(data.type) || data.nullCount > 0 || data.length < batch.rows) return otherwise;
      data = data.children[at] as Data;
    }
    const give = data.length < batch.rows ? undefined : this.#bindPresent(data, batch, otherwise);
    if (give === undefined) return otherwise;
    const hasNulls = data.nullCount > 0;
    const values = data;
    this.bytesGiven += VALUE_WEIGHT * batch.rows;
    if (!hasNulls) return give;
    return (sink, column, position) => {
      if (values.getValid(position)) give(sink, column, position);
      else sink.value(column, null);
    };
  }

  #bindPresent(data: Data, batch: ArrowBatch, otherwise: Give): Give | undefined {
    const type: DataType = data.type;
    const { values } = data;
    if (DataType.isUtf8(type) || DataType.isLargeUtf8(type))
      return this.#bindTexts(data, undefined, otherwise);
    if (DataType.isBool(type) && 8 * values.length >= batch.rows)
      return (sink, column, position) =>
        sink.boolean(column, (values[position >> 3] & (1 << (position & 7))) !== 0);
    if (!(values?.length >= batch.rows)) return undefined;
    if (DataType.isDictionary(type)) {
      const [piece, ...more] = batch.dictionaries.get(type.id) ?? [];
      const isText = DataType.isUtf8(type.dictionary) || DataType.isLargeUtf8(type.dictionary);
      const isPlain = isText && piece !== undefined && more.length === 0 && piece.data.nullCount === 0;
      return isPlain ? this.#bindTexts(piece.data, values, otherwise) : undefined;
    }
    if (DataType.isTimestamp(type))
      return bindTimes(new ByteSource(values).view, digitsOfUnit(type.unit), otherwise);
    if (DataType.isInt(type)) return bindIntegers(values, type.isSigned, otherwise);
    if (!DataType.isFloat(type) || type.precision !== Precision.DOUBLE) return undefined;
    return (sink, column, position) => {
      const value: number = values[position];
      if (Number.isNaN(value)) otherwise(sink, column, position);
      else sink.number(column, value);
    };
  }

  /** With `indexes`, the texts are a dictionary. */
  #bindTexts(texts: Data, indexes: ArrayLike<number | bigint> | undefined, otherwise: Give): Give {
    const source = new ByteSource(texts.values);
    const offsets: ArrayLike<number | bigint> = texts.valueOffsets;
    const size = source.bytes.length;
    return (sink, column, position) => {
      const index = indexes === undefined ? position : Number(indexes[position]);
      const start = Number(offsets[index]);
      const length = Number(offsets[index + 1]) - start;
      const isSound = index < texts.length && start >= 0 && length >= 0 && start + length <= size;
      if (!isSound || length > CELL_BYTES_MAX / 2) otherwise(sink, column, position);
      else {
        this.bytesGiven += length;
        sink.uncheckedText(column, source, start, length);
      }
    };
  }
}

function bindIntegers(values: Int32Array | BigInt64Array, isSigned: boolean, otherwise: Give): Give {
  if (values.BYTES_PER_ELEMENT < 8)
    return (sink, column, position) => sink.number(column, values[position] as number);
  const { view } = new ByteSource(values);
  return (sink, column, position) => {
    const value = int64At(view, 8 * position);
    if (Number.isSafeInteger(value) && (isSigned || value >= 0)) sink.number(column, value);
    else otherwise(sink, column, position);
  };
}

function bindTimes(view: DataView, digits: number, otherwise: Give): Give {
  /** The first time that loses digits gets a note. */
  let needsNote = digits > 3;
  return (sink, column, position) => {
    const timeMs = timeMsAt(view, 8 * position, digits);
    if (!(timeMs > 0 && timeMs < PLAIN_TIME_MAX_MS)) otherwise(sink, column, position);
    else if (needsNote && isFinerThanMs(view, 8 * position, digits)) {
      needsNote = false;
      otherwise(sink, column, position);
    } else sink.time(column, timeMs);
  };
}
