/** How delimited text is read, in a request and in a file alike. */

import type { CsvError, Options } from 'csv-parse';
import type { RowProblem } from '../../base/contract/write-result.js';
import { count, shown } from '../../base/errors/wording.js';
import { invalidRowError } from '../../base/model/field-error.js';
import { RECORD_BYTES_MAX } from '../json/json-splitter.js';

export const COLUMNS_MAX = 1000;
const DELIMITERS = [',', '\t', ';', '|'];

/** No leading zeros: `007` is an id or a postal code. */
const NUMBER = /^\s*[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*$/;
const INTEGER = /^\s*[+-]?\d+\s*$/;

type TextEncoding = 'utf-8' | 'utf-16le' | 'utf-16be';

export function readByteOrderMark(start: Buffer): TextEncoding {
  if (start[0] === 0xff && start[1] === 0xfe) return 'utf-16le';
  return start[0] === 0xfe && start[1] === 0xff ? 'utf-16be' : 'utf-8';
}

export function decodeBody(bytes: Buffer): string {
  const encoding = readByteOrderMark(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lenient = new TextDecoder(encoding).decode(bytes);
    const line = 1 + newlinesIn(lenient.slice(0, lenient.indexOf('\ufffd')));
    throw invalidRowError({
      line,
      row: line,
      reason: `the text is not valid ${encoding.toUpperCase()}. Send UTF-8.`,
    });
  }
}

export function newlinesIn(text: string): number {
  let newlines = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) newlines++;
  return newlines;
}

/** Picks the delimiter that occurs most often in the header, outside quotes. */
function detectDelimiter(start: string): string {
  const header =
    start
      .replace(/"[^"]*"/g, '')
      .trimStart()
      .split(/[\r\n]/, 1)[0] ?? '';
  const uses = (delimiter: string): number => header.split(delimiter).length;
  return DELIMITERS.reduce((best, delimiter) => (uses(delimiter) > uses(best) ? delimiter : best));
}

export function csvOptionsFor(start: string): Options {
  return {
    delimiter: detectDelimiter(start),
    record_delimiter: ['\r\n', '\n', '\r'],
    max_record_size: RECORD_BYTES_MAX,
    relax_column_count: true,
    relax_quotes: true,
  };
}

/** The columns' names, or why these cells cannot be a header. */
export function parseHeader(cells: readonly string[]): string[] | string {
  if (cells.length > COLUMNS_MAX) return `the header has over ${count(COLUMNS_MAX, 'column')}.`;
  const names = cells.map((cell, position) => cell.trim() || `column_${position + 1}`);
  const repeated = names.find((name, position) => names.indexOf(name) !== position);
  return repeated === undefined ? names : `the header has ${shown(repeated)} twice.`;
}

export function widthProblem(cells: readonly string[], names: readonly string[]): string | undefined {
  if (cells.length === names.length) return undefined;
  return `it has ${count(cells.length, 'cell')}, but the header has ${names.length}.`;
}

/** `nextLine` is where the record starts that the parser was in. */
export function problemOfCsvError(error: CsvError, nextLine: number): RowProblem {
  const isUnclosed = error.code === 'CSV_QUOTE_NOT_CLOSED';
  const line = isUnclosed ? nextLine : Number(error.lines);
  return {
    line,
    row: line,
    reason: isUnclosed ? 'a quote here or below is never closed.' : `${error.message}.`,
  };
}

/**
 * Whether the text is a number that a double holds exactly. Leading zeros or too many digits make it an id.
 */
export function isNumberText(text: string): boolean {
  if (!NUMBER.test(text)) return false;
  return text.length < 16 || !INTEGER.test(text)
    ? Number.isFinite(Number(text))
    : Number.isSafeInteger(Number(text));
}
