import { pipeline } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import { count, shown } from '../errors/wording.js';
import { RECORD_BYTES_MAX } from '../events/json-splitter.js';
import { COLUMNS_MAX, rowErrorIn, type Source, type SourceRow } from './source.js';
import { newlinesIn, readText, type TextFile } from './text-file.js';

const DELIMITERS = [',', '\t', ';', '|'];
const ROWS_PER_BATCH = 2000;

/** The one that the header has most of, outside quotes. */
function delimiterOf(start: string): string {
  const header =
    start
      .replace(/"[^"]*"/g, '')
      .trimStart()
      .split(/[\r\n]/, 1)[0] ?? '';
  const uses = (delimiter: string): number => header.split(delimiter).length;
  return DELIMITERS.reduce((best, delimiter) => (uses(delimiter) > uses(best) ? delimiter : best));
}

/** Delimited text whose first row names the columns. */
export function csvSource(file: TextFile, start: string): Source {
  const columns: string[] = [];
  const delimiter = delimiterOf(start);

  function takeHeader(cells: readonly string[], line: number): void {
    const refuse = (reason: string): Error => rowErrorIn(file.path, { line, row: line, reason });
    if (cells.length > COLUMNS_MAX) throw refuse(`the header has over ${count(COLUMNS_MAX, 'column')}.`);
    const names = cells.map((cell, position) => cell.trim() || `column_${position + 1}`);
    const repeated = names.find((name, position) => names.indexOf(name) !== position);
    if (repeated !== undefined) throw refuse(`the header has ${shown(repeated)} twice.`);
    columns.splice(0, columns.length, ...names);
  }

  async function* read(onProgress: (share: number) => void): AsyncGenerator<SourceRow[]> {
    const options = { delimiter, record_delimiter: ['\r\n', '\n', '\r'], max_record_size: RECORD_BYTES_MAX };
    const parser = parse({ ...options, relax_column_count: true, relax_quotes: true });
    let rows: SourceRow[] = [];
    let hasHeader = false;
    let [row, nextLine] = [0, 1];
    try {
      for await (const cells of pipeline(readText(file, onProgress), parser, () => {}) as AsyncIterable<
        string[]
      >) {
        const line = nextLine;
        nextLine += cells.reduce((lines, cell) => lines + newlinesIn(cell), 1);
        if (cells.every((cell) => cell.trim() === '')) continue;
        if (!hasHeader) {
          takeHeader(cells, line);
          hasHeader = true;
          continue;
        }
        if (cells.length !== columns.length) {
          const reason = `it has ${count(cells.length, 'cell')}, but the header has ${columns.length}.`;
          throw rowErrorIn(file.path, { line, row: line, reason });
        }
        if (rows.push({ row: ++row, line, cells }) < ROWS_PER_BATCH) continue;
        yield rows;
        rows = [];
      }
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
      const line = error.code === 'CSV_QUOTE_NOT_CLOSED' ? nextLine : Number(error.lines);
      const reason =
        error.code === 'CSV_QUOTE_NOT_CLOSED'
          ? 'a quote here or below is never closed.'
          : `${error.message}.`;
      throw rowErrorIn(file.path, { line, row: line, reason });
    }
    yield rows;
  }

  return { name: file.path, columns, isTyped: false, read, close: async () => {} };
}
