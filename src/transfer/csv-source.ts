import { pipeline } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import {
  csvOptionsFor,
  namesInHeader,
  newlinesIn,
  problemOfCsvError,
  widthProblem,
} from '../events/csv-text.js';
import { rowErrorIn, type Source, type SourceRow } from './source.js';
import { readText, type TextFile } from './text-file.js';

const ROWS_PER_BATCH = 2000;

/** Delimited text whose first row names the columns. */
export function csvSource(file: TextFile, start: string): Source {
  const columns: string[] = [];

  function takeHeader(cells: readonly string[], line: number): void {
    const names = namesInHeader(cells);
    if (typeof names === 'string') throw rowErrorIn(file.path, { line, row: line, reason: names });
    columns.splice(0, columns.length, ...names);
  }

  async function* read(onProgress: (share: number) => void): AsyncGenerator<SourceRow[]> {
    const parser = parse(csvOptionsFor(start));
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
        const reason = widthProblem(cells, columns);
        if (reason !== undefined) throw rowErrorIn(file.path, { line, row: line, reason });
        if (rows.push({ row: ++row, line, cells }) < ROWS_PER_BATCH) continue;
        yield rows;
        rows = [];
      }
    } catch (error) {
      throw error instanceof CsvError ? rowErrorIn(file.path, problemOfCsvError(error, nextLine)) : error;
    }
    yield rows;
  }

  return { name: file.path, columns, isTyped: false, read, close: async () => {} };
}
