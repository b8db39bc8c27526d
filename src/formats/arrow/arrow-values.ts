/**
 * Gets raw values (see `columnar/shape.ts`) from Arrow's buffers. Arrow's own getters round times, replace bytes that
 * are not UTF-8, and believe any offset.
 */
import { type Data, DataType, type Field, Precision, util } from 'apache-arrow';
import { byteSize, shown } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { decimalAt, uuidText } from '../clickhouse/wire-type.js';
import { markedTextOf } from '../columnar/bytes.js';
import { clockTextOf } from '../columnar/time-text.js';
import type { Dictionary } from './arrow-batches.js';
import { digitsOfUnit, isList, isUuid, plainField } from './arrow-shape.js';

/** A few bytes of a dictionary or of offsets can stand for a value of any size. */
const CELL_BYTES_MAX = 8 * 1024 * 1024;
/** What any value counts for, beside its own bytes. */
export const VALUE_WEIGHT = 8;
const VIEW = { length: 16, inlineLength: 12 };

export type Getter = (position: number) => unknown;

const bufferOf = (view: ArrayBufferView): Buffer =>
  Buffer.from(view.buffer, view.byteOffset, view.byteLength);

/** The shortest decimal that is the same 32-bit float: 1.1, and not 1.100000023841858. */
function shortestFloat32(value: number): number {
  for (let digits = Math.abs(value) < 1e-37 ? 1 : 6; digits < 9; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return value === 0 ? value : shorter;
  }
  return Number(value.toPrecision(9));
}

/** NaN is given as the text `nan` or `-nan`, since its sign is part of a row's text. */
function floatGetter(precision: Precision, values: Float64Array, getElement: Getter): Getter {
  const bytes = bufferOf(values);
  return (position) => {
    const element = getElement(position) as number;
    const value = precision === Precision.HALF ? util.uint16ToFloat64(element) : element;
    if (!Number.isNaN(value)) return precision === Precision.DOUBLE ? value : shortestFloat32(value);
    return bytes.readInt8((position + 1) * values.BYTES_PER_ELEMENT - 1) < 0 ? '-nan' : 'nan';
  };
}

/** Reads one column, from batch to batch. */
export class ColumnValues {
  /** The size of all the values that it has given. */
  bytesGiven = 0;
  readonly #name: string;
  readonly #looksUnderNulls: boolean;
  readonly #pieceGetters = new WeakMap<Data, Getter>();
  #dictionaries: ReadonlyMap<number, Dictionary> = new Map();
  #cellStart = 0;

  /** With `looksUnderNulls`, a list or a struct that is null gives whatever its children hold at its place. */
  constructor(name: string, looksUnderNulls = false) {
    this.#name = name;
    this.#looksUnderNulls = looksUnderNulls;
  }

  /** Gives the values of the field at `path` within a column of the batch. A getter may throw a FieldError. */
  bind(
    field: Field,
    data: Data,
    path: readonly number[],
    dictionaries: ReadonlyMap<number, Dictionary>,
  ): Getter {
    this.#dictionaries = dictionaries;
    const get = this.#getter(field, data, path);
    return (position) => {
      this.#cellStart = this.bytesGiven;
      return get(position);
    };
  }

  #getter(field: Field, data: Data, path: readonly number[] = []): Getter {
    const get = this.#presentGetter(field, data, path);
    const isNested = isList(field.type) || DataType.isStruct(field.type) || DataType.isMap(field.type);
    const hasNulls = data.nullCount > 0 && !(isNested && this.#looksUnderNulls);
    return (position) => {
      if (!(position >= 0 && position < data.length)) throw this.#cutShort();
      this.#count(VALUE_WEIGHT);
      return hasNulls && !data.getValid(position) ? null : get(position);
    };
  }

  #presentGetter(field: Field, data: Data, path: readonly number[]): Getter {
    const type: DataType = field.type;
    if (DataType.isDictionary(type)) return this.#dictionaryGetter(field, data, path);
    const child = (at: number, below?: readonly number[]): Getter =>
      this.#getter(type.children[at] as Field, data.children[at] as Data, below);
    if (path.length > 0) return child(path[0] as number, path.slice(1));
    if (DataType.isStruct(type)) {
      const fields = data.children.map((_, at) => child(at));
      return (position) => fields.map((get) => get(position));
    }
    if (isList(type) || DataType.isMap(type)) return this.#listGetter(data, child(0));
    return this.#bytesGetter(field, data) ?? this.#scalarGetter(type, data);
  }

  #dictionaryGetter(field: Field, data: Data, path: readonly number[]): Getter {
    const plain = plainField(field);
    const getIndex = this.#elementGetter(data);
    return (position) => {
      const index = Number(getIndex(position));
      const piece = findPiece(this.#dictionaries.get(field.type.id) ?? [], index);
      if (piece === undefined) throw this.#cutShort();
      const get = this.#pieceGetters.get(piece.data) ?? this.#getter(plain, piece.data, path);
      this.#pieceGetters.set(piece.data, get);
      return get(index - piece.start);
    };
  }

  #listGetter(data: Data, getItem: Getter): Getter {
    const size = DataType.isFixedSizeList(data.type) ? data.type.listSize : undefined;
    const offsetAt = (position: number): number =>
      size === undefined ? Number(data.valueOffsets[position]) : position * size;
    return (position) => {
      const start = offsetAt(position);
      const end = offsetAt(position + 1);
      if (!(start <= end)) throw this.#cutShort();
      const items: unknown[] = [];
      for (let at = start; at < end; at++) items.push(getItem(at));
      return items;
    };
  }

  /** Undefined if the type is not one of text or bytes. */
  #bytesGetter(field: Field, data: Data): Getter | undefined {
    const type: DataType = field.type;
    const isText = DataType.isUtf8(type) || DataType.isLargeUtf8(type) || DataType.isUtf8View(type);
    const slice = (bytes: Buffer | undefined, start: number, end: number): string | Buffer => {
      if (bytes === undefined || !(start >= 0 && start <= end && end <= bytes.length)) throw this.#cutShort();
      this.#count(end - start);
      const text = isText ? bytes.toString('utf8', start, end) : undefined;
      if (text === undefined) return bytes.subarray(start, end);
      return text.includes('\ufffd') ? markedTextOf(bytes.subarray(start, end)) : text;
    };
    if (DataType.isUtf8View(type) || DataType.isBinaryView(type)) {
      const views = bufferOf(data.values);
      const buffers = data.variadicBuffers.map(bufferOf);
      return (position) => {
        const at = position * VIEW.length;
        const length = views.readInt32LE(at);
        if (length <= VIEW.inlineLength) return slice(views, at + 4, at + 4 + length);
        const start = views.readInt32LE(at + 12);
        return slice(buffers[views.readInt32LE(at + 8)], start, start + length);
      };
    }
    if (DataType.isFixedSizeBinary(type)) {
      const bytes = bufferOf(data.values);
      const get: Getter = (position) =>
        slice(bytes, position * type.byteWidth, (position + 1) * type.byteWidth);
      return isUuid(field) ? (position) => uuidText(get(position) as Buffer) : get;
    }
    if (!(isText || DataType.isBinary(type) || DataType.isLargeBinary(type))) return undefined;
    const bytes = bufferOf(data.values);
    return (position) =>
      slice(bytes, Number(data.valueOffsets[position]), Number(data.valueOffsets[position + 1]));
  }

  #scalarGetter(type: DataType, data: Data): Getter {
    // Unions and intervals are read only if their column is left out.
    if (DataType.isNull(type) || DataType.isUnion(type) || DataType.isInterval(type)) return () => null;
    if (DataType.isDecimal(type)) {
      const view = new DataView(data.values.buffer, data.values.byteOffset, data.values.byteLength);
      const width = type.bitWidth / 8;
      if (![4, 8, 16, 32].includes(width) || Math.abs(type.scale) > 100) throw this.#cutShort();
      return (position) => decimalAt(view, position * width, width, type.scale);
    }
    const get = this.#elementGetter(data);
    if (DataType.isBool(type))
      return (position) => ((get(position >> 3) as number) & (1 << (position & 7))) !== 0;
    if (DataType.isTime(type))
      return (position) => clockTextOf(BigInt(get(position)), digitsOfUnit(type.unit));
    return DataType.isFloat(type) ? floatGetter(type.precision, data.values, get) : get;
  }

  #elementGetter({ values }: Data): (position: number) => number | bigint {
    return (position) => {
      if (position >= values.length) throw this.#cutShort();
      return values[position];
    };
  }

  #count(bytes: number): void {
    this.bytesGiven += bytes;
    if (this.bytesGiven - this.#cellStart > CELL_BYTES_MAX)
      throw new FieldError(this.#name, `the value is larger than ${byteSize(CELL_BYTES_MAX)}.`);
  }

  #cutShort(): Error {
    return new Error(`the column ${shown(this.#name)} is cut short`);
  }
}

/** The last piece that starts at the index or before it. */
function findPiece(pieces: Dictionary, index: number): Dictionary[number] | undefined {
  let low = 0;
  for (let high = pieces.length; high - low > 1; ) {
    const middle = (low + high) >> 1;
    if ((pieces[middle] as Dictionary[number]).start <= index) low = middle;
    else high = middle;
  }
  return pieces[low];
}
