/**
 * Cuts delimited text into records. It is our own because we need three things that csv-parse lacks: which cells
 * were quoted, a sound next row after a bad quote, and the speed for gigabytes.
 */
import { byteSize } from '../../base/errors/wording.js';
import { FieldError } from '../../base/model/field-error.js';
import { RECORD_BYTES_MAX } from '../reader.js';
import { decodeMarkingInvalid, NOT_UTF8 } from '../utf8-transcoder.js';

const NEWLINE = 0x0a;
const RETURN = 0x0d;
const SPACE = 0x20;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const PIECE_LENGTH = 16 * 1024;
const LINE_END = /\r\n?|\n/g;
const UNCLOSED = 'a quote on this line is never closed, or closed in mid-cell.';

export interface Dialect {
  /** Without one, a record is a line and has no cells. */
  readonly delimiter?: string;
  /** Whether quotes work as in RFC 4180. */
  readonly hasQuotes?: boolean;
  /** Whether a line break after a backslash is text, and spaces count. The backslashes stay in the cells. */
  readonly hasEscapes?: boolean;
}

export interface TextRecord {
  readonly line: number;
  /** Without its line end. */
  readonly text: string;
  readonly cells: string[];
  readonly spansLines: boolean;
  readonly problem: string | undefined;
}

/** What is wrong with a record, whatever its format. */
export function problemOfRecord({ problem, text }: TextRecord): FieldError | undefined {
  if (problem !== undefined) return new FieldError(undefined, problem);
  return text.isWellFormed() ? undefined : NOT_UTF8;
}

export class RecordSplitter {
  /** Whether spaces around a cell without quotes were dropped. */
  hasTrimmed = false;
  readonly #delimiter: string | undefined;
  readonly #hasQuotes: boolean;
  readonly #hasEscapes: boolean;
  #pending = '';
  #line = 1;
  /** The rest of a line that is too long is passed over. */
  #isSkipping = false;

  constructor({ delimiter, hasQuotes = false, hasEscapes = false }: Dialect) {
    this.#delimiter = delimiter;
    this.#hasQuotes = hasQuotes;
    this.#hasEscapes = hasEscapes;
  }

  /** The number of the next line, or undefined while a record is under way. */
  get nextLine(): number | undefined {
    return this.#pending === '' && !this.#isSkipping ? this.#line : undefined;
  }

  /** Counts lines that were read elsewhere. */
  skipLines(lines: number): void {
    this.#line += lines;
  }

  pushBytes(utf8: Buffer, isLast: boolean): TextRecord[] {
    return this.push(decodeMarkingInvalid(utf8), isLast);
  }

  /** The first records of `text`. It stops soon after there are enough. */
  pushUntil(
    text: string,
    isLast: boolean,
    areEnough: (records: readonly TextRecord[]) => boolean,
  ): TextRecord[] {
    let records: TextRecord[] = [];
    for (let at = 0; at < text.length && !areEnough(records); ) {
      const end = 2 * at + PIECE_LENGTH;
      records = records.concat(this.push(text.slice(at, end), isLast && end >= text.length));
      at = end;
    }
    return records;
  }

  /** The records that `more` completes. */
  push(more: string, isLast: boolean): TextRecord[] {
    const text = this.#pending + more;
    const records: TextRecord[] = [];
    const ends = new LineEnds(text, isLast);
    let start = 0;
    let quote = this.#hasQuotes ? -1 : text.length;
    while (start < text.length) {
      let end = ends.after(start);
      let escapedBreaks = 0;
      for (; this.#hasEscapes && end !== undefined && isEscapedBreak(text, end); escapedBreaks++)
        end = ends.after(end + 1);
      if (end === undefined) break;
      if (quote < start) quote = indexOrEnd(text, '"', start);
      const line = this.#line;
      if (this.#isSkipping) this.#isSkipping = false;
      else if (end - start > RECORD_BYTES_MAX) records.push(tooLong(line, text, start));
      else if (quote >= end) records.push(this.#splitUnquoted(line, text.slice(start, end)));
      else {
        const cells: string[] = [];
        const last = this.#readQuoted(text, start, ends, cells);
        if (last === undefined && !isLast && text.length - start <= RECORD_BYTES_MAX) break;
        const isSound = last !== undefined && last >= 0 && last - start <= RECORD_BYTES_MAX;
        if (isSound && last > end) this.#line += text.slice(start, last).match(LINE_END)?.length ?? 0;
        if (isSound) end = last;
        const problem = isSound ? undefined : UNCLOSED;
        records.push({ line, text: text.slice(start, end), cells, spansLines: this.#line > line, problem });
        if (!isSound) ends.rewind();
      }
      this.#line += 1 + escapedBreaks;
      start = end + (text.charCodeAt(end) === RETURN && text.charCodeAt(end + 1) === NEWLINE ? 2 : 1);
    }
    this.#pending = text.slice(start);
    if (this.#pending.length > 2 * RECORD_BYTES_MAX) {
      if (!this.#isSkipping) records.push(tooLong(this.#line, text, start));
      this.#isSkipping = true;
      this.#pending = text.slice(-1);
    }
    return records;
  }

  #splitUnquoted(line: number, text: string): TextRecord {
    const cells: string[] = [];
    const delimiter = this.#delimiter;
    for (let at = 0; delimiter !== undefined && at <= text.length; ) {
      const end = indexOrEnd(text, delimiter, at);
      cells.push(this.#hasEscapes ? text.slice(at, end) : this.#trimCell(text, at, end));
      at = end + 1;
    }
    return { line, text, cells, spansLines: false, problem: undefined };
  }

  /** Where the record ends; -1 if a quote runs over the line and ends badly; undefined if the text ends first. */
  #readQuoted(text: string, start: number, ends: LineEnds, cells: string[]): number | undefined {
    const delimiter = this.#delimiter as string;
    for (let at = start; ; ) {
      const lineEnd = ends.after(at);
      if (lineEnd === undefined) return undefined;
      const open = afterSpaces(text, at);
      let end: number | undefined;
      if (text.charCodeAt(open) === QUOTE) {
        let close = text.indexOf('"', open + 1);
        while (close >= 0 && text.charCodeAt(close + 1) === QUOTE) close = text.indexOf('"', close + 2);
        const closingLineEnd = close < 0 ? undefined : ends.after(close);
        if (closingLineEnd === undefined) return undefined;
        const next = afterSpaces(text, close + 1);
        if (next === closingLineEnd || text[next] === delimiter) {
          const inner = text.slice(open + 1, close);
          cells.push(inner.includes('"') ? inner.replaceAll('""', '"') : inner);
          end = next;
        } else if (close > lineEnd) return -1;
      }
      // Any other quote is part of the text, as in `5" disk` or `"Hi" he said`.
      if (end === undefined) {
        end = Math.min(lineEnd, indexOrEnd(text, delimiter, at));
        cells.push(this.#trimCell(text, at, end));
      }
      if (text[end] !== delimiter) return end;
      at = end + 1;
    }
  }

  #trimCell(text: string, from: number, to: number): string {
    let start = from;
    let end = to;
    while (start < end && text.charCodeAt(start) === SPACE) start++;
    while (end > start && text.charCodeAt(end - 1) === SPACE) end--;
    if (end - start < to - from && end > start) this.hasTrimmed = true;
    return text.slice(start, end);
  }
}

/** Finds the ends of lines, and searches each stretch of the text once. */
class LineEnds {
  readonly #text: string;
  readonly #isLast: boolean;
  #newline = -1;
  #return = -1;

  constructor(text: string, isLast: boolean) {
    this.#text = text;
    this.#isLast = isLast;
  }

  /** Undefined if more text must come first. `from` never falls, unless `rewind` was called. */
  after(from: number): number | undefined {
    const text = this.#text;
    if (this.#newline < from) this.#newline = indexOrEnd(text, '\n', from);
    if (this.#return < from) this.#return = indexOrEnd(text, '\r', from);
    const end = Math.min(this.#newline, this.#return);
    const mayGoOn = end === text.length || (end === text.length - 1 && end === this.#return);
    return mayGoOn && !this.#isLast ? undefined : end;
  }

  rewind(): void {
    this.#newline = -1;
    this.#return = -1;
  }
}

function indexOrEnd(text: string, wanted: string, from: number): number {
  const at = text.indexOf(wanted, from);
  return at < 0 ? text.length : at;
}

function isEscapedBreak(text: string, at: number): boolean {
  let backslashes = 0;
  while (text.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
  return backslashes % 2 === 1 && at < text.length;
}

function afterSpaces(text: string, from: number): number {
  let at = from;
  while (text.charCodeAt(at) === SPACE) at++;
  return at;
}

function tooLong(line: number, text: string, start: number): TextRecord {
  const problem = `the row is longer than ${byteSize(RECORD_BYTES_MAX)}.`;
  return { line, text: text.slice(start, start + RECORD_BYTES_MAX), cells: [], spansLines: false, problem };
}
