/** Reads a CSV body. Its header names the columns, and each cell is read as its column's type. */

import { CsvError, parse } from 'csv-parse/sync';
import { shown } from '../../base/errors/wording.js';
import { FieldError, invalidRowError } from '../../base/model/field-error.js';
import { type JsonObject, newRowObject } from '../../base/model/row-reader.js';
import type { BatchBuilder } from '../batch-builder.js';
import { RECORD_BYTES_MAX } from '../json/json-splitter.js';
import {
  csvOptionsFor,
  decodeBody,
  isNumberText,
  newlinesIn,
  parseHeader,
  problemOfCsvError,
  widthProblem,
} from './csv-text.js';

interface Line {
  readonly line: number;
  readonly cells: readonly string[];
}

/** Hands on each line that is not empty. */
function forEachLine(text: string, onLine: (line: Line) => void): void {
  const options = csvOptionsFor(text.slice(0, RECORD_BYTES_MAX));
  let nextLine = 1;
  const take = (cells: string[]): null => {
    const line = nextLine;
    nextLine += cells.reduce((lines, cell) => lines + newlinesIn(cell), 1);
    // Spreadsheets quote in tab-separated text, and most programs do not.
    if (
      options.delimiter === '\t' &&
      nextLine > line + 1 &&
      cells.some((cell) => cell.includes('\t') && cell.includes('\n'))
    ) {
      const reason =
        'a quote here may be text, or may join the next lines into one cell. Send CSV with commas.';
      throw invalidRowError({ line, row: line, reason });
    }
    if (cells.some((cell) => cell.trim() !== '')) onLine({ line, cells });
    return null;
  };
  try {
    parse(text, { ...options, on_record: take });
  } catch (error) {
    throw error instanceof CsvError ? invalidRowError(problemOfCsvError(error, nextLine)) : error;
  }
}

const LONG_INTEGER = /^-?[1-9]\d{15,400}$/;
/** A number as a spreadsheet or another country writes it: 1,234 or 1,5 or $15 or 15%. */
const FORMATTED_NUMBER = /^\s*[+-]?\p{Sc}? ?\p{Nd}+([\s,.'．]\p{Nd}{3})*([,.．]\p{Nd}+)? ?[%\p{Sc}]?\s*$/u;

/** What the cells of one column look like. Digits that are no number, such as 007, make it a column of ids. */
interface Survey {
  cells: number;
  numberLike: number;
  hasIds: boolean;
  firstOther?: { readonly line: number; readonly cell: string };
}

function surveyColumns(text: string): Survey[] {
  let surveys: Survey[] | undefined;
  forEachLine(text, ({ line, cells }) => {
    for (const [at, survey] of surveys?.length === cells.length ? surveys.entries() : []) {
      const cell = cells[at]?.trim() ?? '';
      if (cell === '') continue;
      const isNumber = isNumberText(cell);
      survey.cells++;
      if (isNumber || FORMATTED_NUMBER.test(cell)) survey.numberLike++;
      survey.hasIds ||= !isNumber && /^\d+$/.test(cell);
      if (!isNumber) survey.firstOther ??= { line, cell };
    }
    surveys ??= cells.map(() => ({ cells: 0, numberLike: 0, hasIds: false }));
  });
  return surveys ?? [];
}

/**
 * Decides whether a new column gets a double slot. A slot keeps its type for ever, so a doubtful column
 * refuses the request.
 */
function isNumeric(name: string, { cells, numberLike, hasIds, firstOther }: Survey): boolean {
  if (firstOther === undefined) return true;
  if (hasIds || 2 * numberLike < cells) return false;
  const reason =
    `the column looks like numbers, but ${shown(firstOther.cell)} is not one such as 1234.5. ` +
    "Mend it, or give the column a blob slot in the namespace's columns first.";
  throw invalidRowError({ line: firstOther.line, row: firstOther.line, field: name, reason });
}

/** A cell that is no number stays text, and a long integer becomes a BigInt, so that RowReader can say what is wrong. */
function parseNumberCell(cell: string): number | bigint | string {
  if (isNumberText(cell)) return Number(cell);
  return LONG_INTEGER.test(cell) ? BigInt(cell) : cell;
}

export function addCsv(bytes: Buffer, builder: BatchBuilder): void {
  const text = decodeBody(bytes);
  let names: readonly string[] | undefined;
  let surveys: Survey[] | undefined;
  let rows = 0;

  function buildRow(header: readonly string[], cells: readonly string[]): JsonObject {
    const problem = widthProblem(cells, header);
    if (problem !== undefined) throw new FieldError(undefined, problem);
    const cellOf = (name: string): string | undefined => cells[header.indexOf(name)] || undefined;
    const { reader } = builder.openDraft(
      builder.options.namespace ?? cellOf('namespace') ?? cellOf('dataset'),
    );
    const row = newRowObject();
    for (const [at, name] of header.entries()) {
      const cell = cells[at] as string;
      if (cell === '') continue;
      const kind = reader.targetOf(name)?.kind;
      if (kind === undefined && builder.options.namesNewKeys) surveys ??= surveyColumns(text);
      const survey = kind === undefined ? surveys?.[at] : undefined;
      const wantsNumber = survey ? isNumeric(name, survey) : kind === 'double' || kind === 'sample';
      if (!wantsNumber) row[name] = cell;
      else if (cell.trim() !== '') row[name] = parseNumberCell(cell);
    }
    return row;
  }

  forEachLine(text, ({ line, cells }) => {
    if (names === undefined) {
      const found = parseHeader(cells);
      if (typeof found === 'string') throw invalidRowError({ line, row: line, reason: found });
      names = found;
      return;
    }
    rows++;
    try {
      builder.add(buildRow(names, cells));
    } catch (error) {
      builder.refuse(error, { row: rows, line });
    }
  });
}
