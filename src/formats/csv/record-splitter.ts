/**
 * Cuts delimited text into records. It is our own because an import needs three things that csv-parse lacks:
 * which cells were quoted, a sound next row after a bad quote, and the speed for gigabytes.
 */
import { byteSize } from '../../base/errors/wording.js';
import { RECORD_BYTES_MAX } from '../json/json-splitter.js';

const NEWLINE = 0x0a;
const RETURN = 0x0d;
const SPACE = 0x20;
const QUOTE = 0x22;
const LINE_END = /\r\n?|\n/g;
const UNCLOSED = 'a quote on this line is never closed, or closed in mid-cell.';

export interface TextRecord {
  readonly line: number;
  /** Without its line end. */
  readonly text: string;
  readonly cells: string[];
  readonly problem: string | undefined;
}

export class RecordSplitter {
  /** Whether spaces around a cell without quotes were dropped. */
  hasTrimmed = false;
  readonly #delimiter: string | undefined;
  #pending = '';
  #line = 1;
  /** The rest of a line that is too long is passed over. */
  #isSkipping = false;

  /** Without a delimiter, a record is a line and has no cells. */
  constructor(delimiter: string | undefined) {
    this.#delimiter = delimiter;
  }

  /** The records that `more` completes. */
  push(more: string, isLast: boolean): TextRecord[] {
    const text = this.#pending + more;
    const records: TextRecord[] = [];
    const ends = new LineEnds(text, isLast);
    let start = 0;
    let quote = this.#delimiter === undefined ? text.length : -1;
    while (start < text.length) {
      let end = ends.after(start);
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
        records.push({ line, text: text.slice(start, end), cells, problem: isSound ? undefined : UNCLOSED });
        if (!isSound) ends.rewind();
      }
      this.#line++;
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
      cells.push(this.#trimCell(text, at, end));
      at = end + 1;
    }
    return { line, text, cells, problem: undefined };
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

function afterSpaces(text: string, from: number): number {
  let at = from;
  while (text.charCodeAt(at) === SPACE) at++;
  return at;
}

function tooLong(line: number, text: string, start: number): TextRecord {
  const problem = `the row is longer than ${byteSize(RECORD_BYTES_MAX)}.`;
  return { line, text: text.slice(start, start + RECORD_BYTES_MAX), cells: [], problem };
}
