/**
 * Turns the engine's JSONCompactEachRow into the lines of a text format. Most values look the same in both, so their bytes are
 * copied. Only the others are parsed and given to the format, which takes several times as long.
 */

import { ByteWriter, copyBytes } from '../../base/model/byte-writer.js';
import { type ColumnType, isListType } from '../../base/model/column-types.js';
import type { Stored, TextFormat } from './text-formats.js';

const byteOf = (character: string): number => character.charCodeAt(0);
const NEWLINE = byteOf('\n');
const QUOTE = byteOf('"');
const BACKSLASH = byteOf('\\');
const SLASH = byteOf('/');
const COMMA = byteOf(',');
const POINT = byteOf('.');
const LIST_START = byteOf('[');
const LIST_END = byteOf(']');
const NULL_START = byteOf('n');
const EXPONENT = byteOf('e');
const TIME_MARK = byteOf('T');
/** A value is followed by `, `, or by `]` and the end of its line. */
const AFTER_VALUE_LENGTH = 2;
const DATE_LENGTH = 'YYYY-MM-DD'.length;
/** A whole number of this many digits is always a safe integer. */
const SAFE_DIGITS = 15;
const NOT_PLAIN = -1;

/** What the format writes for one column. */
interface Field {
  readonly position: number;
  readonly type: ColumnType;
  readonly isList: boolean;
  readonly before: Buffer;
  readonly after: Buffer;
  readonly ifNull: Buffer;
  /** For an empty text or list. */
  readonly ifEmpty: Buffer;
}

function fieldOf(format: TextFormat, type: ColumnType, position: number): Field {
  const quote = type === 'text' || type === 'time' ? format.quote : '';
  const isList = isListType(type);
  const whole = (value: Stored): Buffer => Buffer.from(format.field(value, position, false));
  return {
    position,
    type,
    isList,
    before: Buffer.from(format.opening(position) + quote),
    after: Buffer.from((type === 'time' ? 'Z' : '') + quote),
    ifNull: whole(null),
    ifEmpty: whole(isList ? [] : ''),
  };
}

const matchingBytes = (pattern: RegExp): Uint8Array =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));

/** Where the JSON value that starts at `start` ends. Lists are not nested. */
function endOfValue(input: Buffer, start: number): number {
  const isList = input[start] === LIST_START;
  for (let at = start, isInText = false; at < input.length; at++) {
    const byte = input[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) isInText = !isInText;
    else if (!isInText && byte === LIST_END) return isList ? at + 1 : at;
    else if (!isInText && byte === COMMA && !isList) return at;
  }
  return input.length;
}

export class LineMaker {
  lines = 0;
  readonly #format: TextFormat;
  readonly #fields: readonly Field[];
  readonly #lineEnd: Buffer;
  readonly #isPlainEdge: Uint8Array;
  readonly #isPlainInner: Uint8Array;
  readonly #output = new ByteWriter();

  constructor(format: TextFormat, types: readonly ColumnType[]) {
    this.#format = format;
    this.#fields = types.map((type, position) => fieldOf(format, type, position));
    this.#lineEnd = Buffer.from(format.lineEnd(false));
    this.#isPlainEdge = matchingBytes(format.plainText.edge);
    this.#isPlainInner = matchingBytes(format.plainText.inner);
  }

  /** The chunks may end anywhere in a row. */
  async *linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let rest: Buffer = Buffer.alloc(0);
    for await (const chunk of chunks) {
      const input = Buffer.concat([rest, chunk]);
      const output = this.#output;
      output.length = 0;
      let start = 0;
      for (let end = input.indexOf(NEWLINE); end >= 0; end = input.indexOf(NEWLINE, start)) {
        this.#addLine(input, start, end);
        start = end + 1;
      }
      rest = input.subarray(start);
      yield Buffer.from(output.bytes.subarray(0, output.length));
    }
  }

  #addLine(input: Buffer, rowStart: number, rowEnd: number): void {
    const isFirstLine = this.lines++ === 0;
    let at = rowStart + 1;
    for (const field of this.#fields) {
      const plainEnd = isFirstLine ? NOT_PLAIN : this.#copyPlain(field, input, at, rowEnd);
      const end = plainEnd === NOT_PLAIN ? endOfValue(input, at) : plainEnd;
      if (plainEnd === NOT_PLAIN) {
        const value: Stored = JSON.parse(input.toString('utf8', at, end));
        this.#add(Buffer.from(this.#format.field(value, field.position, isFirstLine)));
      }
      at = end + AFTER_VALUE_LENGTH;
    }
    this.#add(isFirstLine ? Buffer.from(this.#format.lineEnd(true)) : this.#lineEnd);
  }

  #add(bytes: Buffer): void {
    this.#output.copy(bytes, 0, bytes.length);
  }

  /** Adds the field and returns where its value ends, if that is plain or missing. Otherwise it adds nothing. */
  #copyPlain(field: Field, input: Buffer, start: number, rowEnd: number): number {
    const first = input[start];
    if (first === NULL_START) {
      this.#add(field.ifNull);
      return start + 'null'.length;
    }
    if (input[start + 1] === (field.isList ? LIST_END : QUOTE)) {
      this.#add(field.ifEmpty);
      return start + 2;
    }
    if (field.isList) return NOT_PLAIN;

    const output = this.#output;
    const { before, after } = field;
    const fieldStart = output.length;
    output.reserve(before.length + rowEnd - start + after.length);
    const valueStart = copyBytes(before, 0, before.length, output.bytes, fieldStart);
    output.length = valueStart;
    const end =
      first === QUOTE
        ? this.#copyQuoted(field, input, start, rowEnd)
        : this.#copyBare(field, input, start, rowEnd);
    if (end === NOT_PLAIN) {
      output.length = fieldStart;
      return NOT_PLAIN;
    }
    if (field.type === 'time') output.bytes[valueStart + DATE_LENGTH] = TIME_MARK;
    output.length = copyBytes(after, 0, after.length, output.bytes, output.length);
    return end;
  }

  /** A text, a time or a 64-bit integer, without its quotes. */
  #copyQuoted({ type }: Field, input: Buffer, start: number, rowEnd: number): number {
    const { bytes, length: first } = this.#output;
    const isPlainInner = this.#isPlainInner;
    let to = first;
    let at = start + 1;
    for (; at < rowEnd && input[at] !== QUOTE; at++) {
      // The engine escapes each slash.
      if (input[at] === BACKSLASH && input[++at] !== SLASH) return NOT_PLAIN;
      const byte = input[at] as number;
      if (isPlainInner[byte] === 0) return NOT_PLAIN;
      bytes[to++] = byte;
    }
    const isPlainEdge = this.#isPlainEdge;
    if (type === 'text' && !(isPlainEdge[bytes[first] as number] && isPlainEdge[bytes[to - 1] as number]))
      return NOT_PLAIN;
    this.#output.length = to;
    return at + 1;
  }

  /** A number or a boolean. The formats write a huge or a tiny number, and a negative zero, in their own way. */
  #copyBare({ type }: Field, input: Buffer, start: number, rowEnd: number): number {
    const { bytes, length: first } = this.#output;
    let to = first;
    let hasPoint = false;
    let at = start;
    for (; at < rowEnd && input[at] !== COMMA && input[at] !== LIST_END; at++) {
      const byte = input[at] as number;
      if (byte === EXPONENT && type === 'number') return NOT_PLAIN;
      hasPoint ||= byte === POINT;
      bytes[to++] = byte;
    }
    const isNegativeZero = input[start] === byteOf('-') && input[start + 1] === byteOf('0');
    if (!hasPoint && (to - first > SAFE_DIGITS || isNegativeZero)) return NOT_PLAIN;
    this.#output.length = to;
    return at;
  }
}
