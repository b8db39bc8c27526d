/** Finds the cells of a plain line of delimited text, and makes no string. Any other line is for `RecordSplitter`. */
import { countUntilStop } from '../../base/model/byte-source.js';
import { RECORD_BYTES_MAX } from '../reader.js';
import type { Dialect } from './record-splitter.js';

const NEWLINE = 0x0a;
const RETURN = 0x0d;
const SPACE = 0x20;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const FOUR_TIMES = 0x01010101;

/** What a byte means within a cell that has no quotes around it. Most mean nothing, which is 0. */
const ENDS_CELL = 1;
const MARKS_CELL = 2;

export class LineCutter {
  /** The cells of the last line, without their quotes. */
  readonly starts: Int32Array;
  readonly lengths: Int32Array;
  /** 1 for each cell that has a backslash or a doubled quote, so that its bytes may not be its value. */
  readonly marks: Uint8Array;
  /** Where the last line ends, before its line break. */
  lineEnd = 0;
  readonly #bytes: Buffer;
  readonly #view: DataView;
  readonly #delimiter: number;
  readonly #hasQuotes: boolean;
  readonly #meanings = new Uint8Array(256);

  /** The bytes must be UTF-8 and end with a whole line. The dialect must be one that `canCut`. */
  constructor(bytes: Buffer, { delimiter = '', hasQuotes = false }: Dialect, width: number) {
    this.starts = new Int32Array(width);
    this.lengths = new Int32Array(width);
    this.marks = new Uint8Array(width);
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#delimiter = delimiter.charCodeAt(0);
    this.#hasQuotes = hasQuotes;
    this.#meanings[BACKSLASH] = MARKS_CELL;
    for (const byte of [this.#delimiter, NEWLINE, RETURN]) this.#meanings[byte] = ENDS_CELL;
  }

  static canCut({ delimiter }: Dialect): boolean {
    return delimiter !== undefined && delimiter < '\x80' && delimiter !== '\\';
  }

  /**
   * Cuts the line at `from`, and returns where the next one starts. It returns -1 unless the line has exactly `width`
   * cells, not all of them empty, and none with spaces around it, a line break in it or a backslash at its end.
   */
  cut(from: number): number {
    const bytes = this.#bytes;
    const width = this.starts.length;
    const limit = Math.min(bytes.length, from + RECORD_BYTES_MAX);
    let filled = 0;
    let at = from - 1;
    for (let cell = 0; cell < width; cell++) {
      if (cell > 0 && (at === limit || bytes[at] !== this.#delimiter)) return -1;
      at++;
      const isQuoted = this.#hasQuotes && at < limit && bytes[at] === QUOTE;
      at = isQuoted ? this.#cutQuoted(cell, at + 1, limit) : this.#cutBare(cell, at, limit);
      if (at < 0) return -1;
      filled |= this.lengths[cell] as number;
    }
    this.lineEnd = at;
    if (filled === 0) return -1;
    if (at === bytes.length) return at;
    if (bytes[at] === NEWLINE) return at + 1;
    return bytes[at] === RETURN && bytes[at + 1] === NEWLINE ? at + 2 : -1;
  }

  /** A cell of the last line as `RecordSplitter` gives it. */
  textOf(cell: number): string {
    const start = this.starts[cell] as number;
    const text = this.#bytes.toString('utf8', start, start + (this.lengths[cell] as number));
    const mayHaveQuotes = this.marks[cell] === 1 && this.#hasQuotes && this.#bytes[start - 1] === QUOTE;
    return mayHaveQuotes ? text.replaceAll('""', '"') : text;
  }

  /** Passes over bytes that are no `stop`, backslash or line break, four at a time. It may end before one. */
  #skipText(start: number, limit: number, stop: number): number {
    const view = this.#view;
    const stops = Math.imul(stop, FOUR_TIMES);
    let at = start;
    for (; at + 4 <= limit; at += 4) {
      const count = countUntilStop(view.getInt32(at, true), stops, 0x5c5c5c5c, 0x0e0e0e0e);
      if (count < 4) return at + count;
    }
    return at;
  }

  // Each of these returns the position after the cell, or -1.

  #cutBare(cell: number, start: number, limit: number): number {
    const bytes = this.#bytes;
    const meanings = this.#meanings;
    let mark = 0;
    let at = this.#skipText(start, limit, this.#delimiter);
    for (; at < limit; at++) {
      const meaning = meanings[bytes[at] as number];
      if (meaning === 0) continue;
      if (meaning === ENDS_CELL) break;
      mark = 1;
    }
    this.starts[cell] = start;
    this.lengths[cell] = at - start;
    this.marks[cell] = mark;
    if (at === start) return at;
    const last = bytes[at - 1];
    return bytes[start] === SPACE || last === SPACE || last === BACKSLASH ? -1 : at;
  }

  #cutQuoted(cell: number, start: number, limit: number): number {
    const bytes = this.#bytes;
    let mark = 0;
    for (let at = this.#skipText(start, limit, QUOTE); at < limit; at++) {
      const byte = bytes[at] as number;
      if (byte > QUOTE && byte !== BACKSLASH) continue;
      if (byte === NEWLINE || byte === RETURN) break;
      if (byte === BACKSLASH) mark = 1;
      if (byte !== QUOTE) continue;
      if (at + 1 < bytes.length && bytes[at + 1] === QUOTE) {
        mark = 1;
        at++;
        continue;
      }
      this.starts[cell] = start;
      this.lengths[cell] = at - start;
      this.marks[cell] = mark;
      return at + 1;
    }
    return -1;
  }
}
