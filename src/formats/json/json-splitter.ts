import { isUtf8 } from 'node:buffer';
import type { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize } from '../../base/errors/wording.js';
import { FieldError, invalidRowError } from '../../base/model/field-error.js';
import { type Place, RECORD_BYTES_MAX } from '../reader.js';
import { type OnRounded, parseJson } from './parse-json.js';

/** One JSON value, not parsed yet, or the reason why its bytes are no text. */
export interface JsonRecord {
  readonly text: string | FieldError;
  readonly line: number;
  readonly row: number;
}

const NEWLINE = 0x0a;
const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const BYTE_ORDER_MARK = Buffer.from([0xef, 0xbb, 0xbf]);
const TOO_LONG = `the row is longer than ${byteSize(RECORD_BYTES_MAX)}.`;

/** `lines` is NDJSON, where a bad line spoils nothing after it. `values` are indented objects, or objects back to back. */
type Layout = 'lines' | 'array' | 'values';

/** Where a value ends, and the line breaks within it. */
interface Extent {
  readonly end: number;
  readonly newlines: number;
}

/** Takes rows straight from the bytes that it was made for. */
export interface FastPath {
  /** Looks at the row at `start`, and returns where it ends, or -1. */
  scan(start: number, limit: number): number;
  /** The line breaks within that row. */
  readonly newlines: number;
  /** False if that row must take the slow path. */
  tryAdd(): boolean;
}

/** Cuts NDJSON or a JSON array into its rows as the bytes arrive, and knows the line of each. */
export class JsonSplitter {
  readonly #makeFastPath: ((data: Buffer) => FastPath) | undefined;
  #fastPath: FastPath | undefined;
  #pending: Buffer = Buffer.alloc(0);
  #layout: Layout | undefined;
  #line = 1;
  #row = 0;
  #arrayWants: 'open' | 'first' | 'value' | 'comma' | 'nothing' = 'open';

  /**
   * With `makeFastPath`, all of the input must come in one chunk. If that is UTF-8, each row is offered to the fast path
   * first. One that it takes is counted but not yielded.
   */
  constructor(makeFastPath?: (data: Buffer) => FastPath) {
    this.#makeFastPath = makeFastPath;
  }

  /** Whether the input is NDJSON, and no line is under way. */
  get isBetweenLines(): boolean {
    return this.#layout === 'lines' && this.#pending.length === 0;
  }

  /** Counts rows of one line each that were read elsewhere, and returns the place of the first. */
  skipRows(rows: number): Place {
    const first = { row: this.#row + 1, line: this.#line };
    this.#row += rows;
    this.#line += rows;
    return first;
  }

  /** The rows that `chunk` completes. The generator must be run to its end before the next call. */
  *push(chunk: Buffer, isLast: boolean): Generator<JsonRecord> {
    let data = this.#pending.length === 0 ? chunk : Buffer.concat([this.#pending, chunk]);
    if (this.#layout === undefined) {
      if (!isLast && data.length < RECORD_BYTES_MAX) {
        this.#pending = data;
        return;
      }
      if (data.subarray(0, 3).equals(BYTE_ORDER_MARK)) data = data.subarray(3);
      this.#layout = detectLayout(data);
    }
    const consumed = yield* this.#layout === 'lines'
      ? this.#splitLines(data, isLast)
      : this.#splitValues(data, isLast);
    this.#pending = data.subarray(consumed);
    if (this.#pending.length > RECORD_BYTES_MAX) throw this.#broken(TOO_LONG);
    if (isLast && this.#layout === 'array' && this.#arrayWants !== 'nothing') {
      throw this.#broken('the JSON array does not end; the input may be cut short.');
    }
  }

  *#splitLines(data: Buffer, isLast: boolean): Generator<JsonRecord, number> {
    const limit = isLast ? data.length : data.lastIndexOf(NEWLINE) + 1;
    const isText = isUtf8(data.subarray(0, limit));
    if (isText) this.#fastPath = this.#makeFastPath?.(data);
    for (let start = this.#takeLines(data, 0, limit); start < limit; ) {
      const newline = data.indexOf(NEWLINE, start);
      const end = newline < 0 ? limit : newline;
      yield this.#record(data, start, end, isText);
      start = this.#takeLines(data, end, limit);
    }
    return limit;
  }

  /** Gives lines to the fast path. Returns the start of the first row that it does not take. */
  #takeLines(data: Buffer, from: number, limit: number): number {
    const fastPath = this.#fastPath;
    let start = this.#skipSpace(data, from, limit);
    while (fastPath !== undefined && start < limit) {
      let end = fastPath.scan(start, Math.min(limit, start + RECORD_BYTES_MAX));
      if (end < 0 || fastPath.newlines > 0) break;
      while (end < limit && data[end] !== NEWLINE && isSpace(data[end] as number)) end++;
      const isAlone = end === limit || data[end] === NEWLINE;
      if (!isAlone || end - start > RECORD_BYTES_MAX || !fastPath.tryAdd()) break;
      this.#row++;
      start = this.#skipSpace(data, end, limit);
    }
    return start;
  }

  *#splitValues(data: Buffer, isLast: boolean): Generator<JsonRecord, number> {
    const isText = isUtf8(data);
    if (isText) this.#fastPath = this.#makeFastPath?.(data);
    let start = this.#skipSpace(data, 0, data.length);
    while (start < data.length) {
      let end = start + 1;
      if (this.#layout === 'values' || !this.#takePunctuation(data[start] as number)) {
        const taken = this.#takeValue(data, start);
        const value = taken ?? scanValue(data, start);
        if (value === undefined && !isLast) break;
        if (value === undefined) throw this.#broken('the row does not end; the input may be cut short.');
        end = value.end;
        if (taken === undefined) yield this.#record(data, start, end, isText);
        this.#line += value.newlines;
        this.#arrayWants = 'comma';
      }
      start = this.#skipSpace(data, end, data.length);
    }
    return start;
  }

  /** Steps over one of the array's own brackets or commas. False if a value starts here. */
  #takePunctuation(byte: number): boolean {
    const wants = this.#arrayWants;
    if (wants === 'nothing') throw this.#broken('there is more text after the end of the JSON array.');
    if (wants === 'open') this.#arrayWants = 'first';
    else if (byte === CLOSE_ARRAY && wants !== 'value') this.#arrayWants = 'nothing';
    else if (byte === COMMA && wants === 'comma') this.#arrayWants = 'value';
    else if (wants === 'comma') throw this.#broken('expected "," or "]" after a row.');
    else if (byte === COMMA || byte === CLOSE_ARRAY)
      throw this.#broken('expected a row here; there is a comma too many.');
    else return false;
    return true;
  }

  #skipSpace(data: Buffer, from: number, limit: number): number {
    let at = from;
    for (; at < limit && isSpace(data[at] as number); at++) if (data[at] === NEWLINE) this.#line++;
    return at;
  }

  /** Undefined unless the fast path takes the value. */
  #takeValue(data: Buffer, start: number): Extent | undefined {
    const fastPath = this.#fastPath;
    const end = fastPath?.scan(start, Math.min(data.length, start + RECORD_BYTES_MAX)) ?? -1;
    if (end < 0 || !fastPath?.tryAdd()) return undefined;
    this.#row++;
    return { end, newlines: fastPath.newlines };
  }

  #record(data: Buffer, start: number, end: number, isText: boolean): JsonRecord {
    let text: string | FieldError;
    if (end - start > RECORD_BYTES_MAX) text = new FieldError(undefined, TOO_LONG);
    else if (isText || isUtf8(data.subarray(start, end))) text = data.toString('utf8', start, end);
    else text = new FieldError(undefined, 'the text is not valid UTF-8.');
    return { text, line: this.#line, row: ++this.#row };
  }

  #broken(reason: string): TallyhouseError {
    return invalidRowError({ line: this.#line, row: this.#row + 1, reason });
  }
}

export function parseRecord(text: string | FieldError, onRounded?: OnRounded): unknown {
  if (text instanceof FieldError) throw text;
  return parseJson(text, onRounded);
}

export function isSpace(byte: number): boolean {
  return byte === 0x20 || byte === NEWLINE || byte === 0x0d || byte === 0x09;
}

function detectLayout(data: Buffer): Layout {
  let start = 0;
  while (start < data.length && isSpace(data[start] as number)) start++;
  if (data[start] === OPEN_ARRAY) return 'array';
  const first = scanRecord(data, start);
  if (first === undefined) return 'lines';
  // Only valid JSON counts, so that a broken first line of NDJSON spoils no other.
  if (first.newlines > 0) return isValid(data, start, first) ? 'values' : 'lines';
  let next = first.end;
  while (data[next] !== NEWLINE && isSpace(data[next] as number)) next++;
  return data[next] === OPEN_OBJECT && isValid(data, next, scanRecord(data, next)) ? 'values' : 'lines';
}

const scanRecord = (data: Buffer, start: number): Extent | undefined =>
  scanValue(data.subarray(0, start + RECORD_BYTES_MAX), start);

function isValid(data: Buffer, start: number, value: Extent | undefined): boolean {
  try {
    JSON.parse(data.toString('utf8', start, value?.end ?? start));
    return true;
  } catch {
    return false;
  }
}

/** Finds the end of a value by its brackets and quotes alone. Undefined if `data` ends first. */
export function scanValue(data: Buffer, start: number): Extent | undefined {
  let depth = 0;
  let newlines = 0;
  let inString = false;
  for (let at = start; at < data.length; at++) {
    const byte = data[at] as number;
    const closes = byte === CLOSE_OBJECT || byte === CLOSE_ARRAY;
    if (inString) {
      if (byte === BACKSLASH) at++;
      else if (byte === QUOTE) inString = false;
    } else if (depth === 0 && at > start && (closes || byte === COMMA || isSpace(byte))) {
      return { end: at, newlines };
    } else if (byte === QUOTE) inString = true;
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (closes && --depth <= 0) return { end: at + 1, newlines };
    if (byte === NEWLINE) newlines++;
  }
  return undefined;
}
