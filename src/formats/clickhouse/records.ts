/** Cuts ClickHouse's text formats into records. `\N` is NULL. */

import { CsvError, parse } from 'csv-parse/sync';
import { shown } from '../../base/errors/wording.js';
import { FieldError, invalidRowError } from '../../base/model/field-error.js';
import { csvOptionsFor, decodeBody, newlinesIn, problemOfCsvError } from '../csv/csv-text.js';
import { parseRecord, RECORD_BYTES_MAX } from '../json/json-splitter.js';
import { unescapeText } from './escapes.js';

export type LineFormat = 'CSV' | 'TabSeparated' | 'JSONCompactEachRow';

type OnRecord = (line: number, cells: unknown[] | FieldError) => void;

export function forEachRecord(bytes: Buffer, format: LineFormat, onRecord: OnRecord): void {
  const text = decodeBody(bytes);
  if (format === 'CSV') {
    forEachCsvRecord(text, onRecord);
    return;
  }
  let start = 0;
  let line = 1;
  while (start < text.length) {
    const end = findEndOfLine(text, start, format);
    const record = text.slice(start, end);
    if (record.length > RECORD_BYTES_MAX) onRecord(line, new FieldError(undefined, 'the row is too long.'));
    else if (record.trim() !== '' || record.includes('\t'))
      onRecord(line, format === 'TabSeparated' ? parseTabbedCells(record) : parseJsonCells(record));
    start = end + 1;
    line += 1 + newlinesIn(record);
  }
}

/** In TabSeparated, a line break after a backslash is text. */
function findEndOfLine(text: string, start: number, format: LineFormat): number {
  for (let end = text.indexOf('\n', start); end >= 0; end = text.indexOf('\n', end + 1)) {
    let backslashes = 0;
    while (format === 'TabSeparated' && text[end - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

function parseTabbedCells(record: string): unknown[] {
  return record
    .replace(/\r$/, '')
    .split('\t')
    .map((cell) => (cell === '\\N' || cell === '' ? null : unescapeText(cell)));
}

function parseJsonCells(record: string): unknown[] | FieldError {
  try {
    const cells = parseRecord(record.trimEnd().replace(/,$/, ''));
    return Array.isArray(cells)
      ? cells
      : new FieldError(undefined, `a row is a JSON array, not ${shown(cells)}.`);
  } catch (error) {
    if (error instanceof FieldError) return error;
    throw error;
  }
}

function forEachCsvRecord(text: string, onRecord: OnRecord): void {
  let nextLine = 1;
  const take = (cells: string[]): null => {
    const line = nextLine;
    nextLine += cells.reduce((lines, cell) => lines + newlinesIn(cell), 1);
    const values = cells.map((cell) => (cell === '\\N' || cell === '' ? null : cell));
    if (values.length > 1 || values[0] !== null) onRecord(line, values);
    return null;
  };
  try {
    parse(text, { ...csvOptionsFor(''), trim: true, on_record: take });
  } catch (error) {
    throw error instanceof CsvError ? invalidRowError(problemOfCsvError(error, nextLine)) : error;
  }
}
