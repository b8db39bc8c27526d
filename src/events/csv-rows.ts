/** Reads a CSV body. Its header names the columns, and each cell is read as its column's type. */

import { CsvError, parse } from 'csv-parse/sync';
import type { BatchBuilder } from './batch-builder.js';
import {
  csvOptionsFor,
  encodingOf,
  isNumberText,
  namesInHeader,
  newlinesIn,
  problemOfCsvError,
  widthProblem,
} from './csv-text.js';
import { FieldError, invalidRowError } from './field-error.js';
import { RECORD_BYTES_MAX } from './json-splitter.js';
import type { JsonObject } from './row-reader.js';
import { newRowObject } from './row-reader.js';

interface Line {
  readonly line: number;
  readonly cells: readonly string[];
}

function textOf(bytes: Buffer): string {
  const encoding = encodingOf(bytes);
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

/** Hands on each line that is not empty. */
function forEachLine(text: string, onLine: (line: Line) => void): void {
  let nextLine = 1;
  const take = (cells: string[]): null => {
    const line = nextLine;
    nextLine += cells.reduce((lines, cell) => lines + newlinesIn(cell), 1);
    if (cells.some((cell) => cell.trim() !== '')) onLine({ line, cells });
    return null;
  };
  try {
    parse(text, { ...csvOptionsFor(text.slice(0, RECORD_BYTES_MAX)), on_record: take });
  } catch (error) {
    throw error instanceof CsvError ? invalidRowError(problemOfCsvError(error, nextLine)) : error;
  }
}

/** For a column without a slot yet, whether all of its cells are numbers. */
function numericColumnsOf(text: string): boolean[] {
  let areNumeric: boolean[] | undefined;
  forEachLine(text, ({ cells }) => {
    areNumeric =
      areNumeric?.map((isNumeric, at) => isNumeric && (!cells[at]?.trim() || isNumberText(cells[at]))) ??
      cells.map(() => true);
  });
  return areNumeric ?? [];
}

export function addCsv(bytes: Buffer, builder: BatchBuilder): void {
  const text = textOf(bytes);
  let names: readonly string[] | undefined;
  let numericColumns: boolean[] | undefined;
  let rows = 0;

  function objectOf(header: readonly string[], cells: readonly string[]): JsonObject {
    const problem = widthProblem(cells, header);
    if (problem !== undefined) throw new FieldError(undefined, problem);
    const cellOf = (name: string): string | undefined => cells[header.indexOf(name)] || undefined;
    const { reader } = builder.draftOf(builder.options.namespace ?? cellOf('namespace') ?? cellOf('dataset'));
    const row = newRowObject();
    for (const [at, name] of header.entries()) {
      const cell = cells[at] as string;
      if (cell === '') continue;
      const kind = reader.targetOf(name)?.kind;
      if (kind === undefined && builder.options.namesNewKeys) numericColumns ??= numericColumnsOf(text);
      const isNumeric = kind === undefined ? numericColumns?.[at] : kind === 'double' || kind === 'sample';
      if (!isNumeric) row[name] = cell;
      else if (cell.trim() !== '') row[name] = isNumberText(cell) ? Number(cell) : cell;
    }
    return row;
  }

  forEachLine(text, ({ line, cells }) => {
    if (names === undefined) {
      const found = namesInHeader(cells);
      if (typeof found === 'string') throw invalidRowError({ line, row: line, reason: found });
      names = found;
      return;
    }
    rows++;
    try {
      builder.add(objectOf(names, cells));
    } catch (error) {
      builder.refuse(error, { row: rows, line });
    }
  });
}
