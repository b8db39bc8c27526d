/** ClickHouse's text formats. The INSERT names the format and the columns, so nothing is guessed. */
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, shown } from '../../base/errors/wording.js';
import { type ColumnType, isListType } from '../../base/model/column-types.js';
import { FieldError, invalidRowError } from '../../base/model/field-error.js';
import { parseDateTime } from '../../base/model/time.js';
import { NULL_CELL } from '../csv/csv-table.js';
import { type Dialect, problemOfRecord, RecordSplitter, type TextRecord } from '../csv/record-splitter.js';
import { parseJson } from '../json/parse-json.js';
import {
  type Cell,
  type LinePass,
  type Place,
  parseHeader,
  type ReadChunk,
  type Table,
  type TableRow,
  type TableStart,
} from '../reader.js';
import type { CellReader } from '../values/cell-reader.js';
import { noteRounding } from '../values/rounding.js';
import { TimeZone } from '../values/time-zone.js';
import { unescapeText } from './escapes.js';
import { chooseColumnType } from './insert-types.js';
import { parseListLiteral } from './list-literal.js';

export type TextFormat = 'CSV' | 'TabSeparated' | 'JSONCompactEachRow';

const DIALECTS: Readonly<Record<TextFormat, Dialect>> = {
  CSV: { delimiter: ',', hasQuotes: true },
  TabSeparated: { delimiter: '\t', hasEscapes: true },
  JSONCompactEachRow: {},
};

/** The other escapes are read later, by the column's type. */
const readEscapes = (cell: string): Cell => (cell === NULL_CELL ? null : cell);

export function checkNames(names: readonly string[]): readonly string[] {
  const found = parseHeader(names);
  if (typeof found === 'string')
    throw new TallyhouseError('invalid-argument', `The columns cannot be read: ${found}`);
  return found;
}

/** The first of the `headerLines` has the names. Without one, they are `listedNames`. */
export function openInsertText(
  format: TextFormat,
  headerLines: number,
  listedNames: readonly string[],
  { text: start, isWhole, notes }: TableStart,
): Table {
  const dialect = DIALECTS[format];
  const isRow = ({ text }: TextRecord): boolean => text.trim() !== '' || text.includes('\t');

  function readCells(record: TextRecord): readonly Cell[] | FieldError {
    const problem = problemOfRecord(record);
    if (problem !== undefined) return problem;
    if (format === 'JSONCompactEachRow') return parseJsonCells(record.text, notes);
    return record.cells.map(readEscapes);
  }

  const unescaped = (cell: string): string => (dialect.hasEscapes ? unescapeText(cell) : cell);

  /** A list has escapes of its own, and TabSeparated adds none to them. */
  function wrapReader(type: ColumnType, read: CellReader): CellReader {
    if (isListType(type)) return (cell) => parseListLiteral(cell) ?? read(cell);
    return dialect.hasEscapes ? (cell) => read(unescapeText(cell)) : read;
  }

  const [first, second] = new RecordSplitter(dialect)
    .pushUntil(start, isWhole, (records) => records.filter(isRow).length >= Math.max(1, headerLines))
    .filter(isRow);
  const firstCells = first === undefined ? [] : readCells(first);
  const hasNames = first !== undefined && headerLines > 0;
  if (hasNames && firstCells instanceof FieldError)
    throw invalidRowError({ row: first.line, line: first.line, reason: firstCells.reason });
  const labels = firstCells instanceof FieldError ? [] : firstCells;
  const names = checkNames(hasNames ? labels.map((label) => unescaped(String(label))) : listedNames);
  const typeCells = second !== undefined && headerLines > 1 ? readCells(second) : [];
  const sqlTypes = typeCells instanceof FieldError ? [] : typeCells.map((cell) => unescaped(String(cell)));
  const zones = sqlTypes.map(findZone);
  const hasZones = zones.some(Boolean);
  // As ClickHouse does, a header that was not announced is known by its names.
  const recordsBeforeRows = headerLines || Number(names.every((name, at) => labels[at] === name));

  function readRow(record: TextRecord, row: number): TableRow {
    const { line, text } = record;
    const cells = readCells(record);
    if (cells instanceof FieldError) return { row, line, text, cells: [], problem: cells };
    if (cells.length === names.length) {
      const placed = hasZones ? cells.map((cell, at) => placeInZone(cell, zones[at])) : cells;
      return { row, line, text, cells: placed, problem: undefined };
    }
    const reason = `it has ${count(cells.length, 'value')}, but there are ${count(names.length, 'column')}.`;
    return { row, line, text, cells, problem: new FieldError(undefined, reason) };
  }

  function newPass(): LinePass {
    const splitter = new RecordSplitter(dialect);
    let row = -recordsBeforeRows;
    const read: ReadChunk = (chunk, isLast) => {
      const rows: TableRow[] = [];
      for (const record of splitter.pushBytes(chunk, isLast))
        if (isRow(record) && ++row > 0) rows.push(readRow(record, row));
      return rows;
    };
    function skip(rows: number): Place {
      const first = { row: row + 1, line: splitter.nextLine };
      row += rows;
      splitter.skipLines(rows);
      return first;
    }
    return { read, skip, isBetweenRows: () => row >= 0 && splitter.nextLine !== undefined };
  }

  const columns = names.map((name, at) => ({ name, type: chooseColumnType(sqlTypes[at] ?? '') }));
  const { delimiter = '', hasQuotes } = dialect;
  const width = names.length;
  const syntax = { kind: 'delimited', dialect: { delimiter, hasQuotes }, width, header: undefined } as const;
  // In a table of one column, a line of white space is no row.
  const hasPlainLines = delimiter !== '' && !hasZones && width > 1;
  return {
    heading: '',
    columns,
    delimiter: dialect.delimiter,
    lines: hasPlainLines ? { syntax: () => syntax, readEscapes, newPass } : undefined,
    wrapReader,
    newPass: () => newPass().read,
  };
}

/** The zone in a type such as `DateTime('Asia/Tokyo')`, whose values are written in local time. */
function findZone(sqlType: string): TimeZone | undefined {
  const name = /^(?:\w+\()*DateTime(?:64)?\((?:\d, ?)?'([\w/+-]+)'\)/.exec(sqlType)?.[1];
  return name === undefined || name === 'UTC' ? undefined : new TimeZone(name);
}

function placeInZone(cell: Cell, zone: TimeZone | undefined): Cell {
  if (zone === undefined) return cell;
  const value = typeof cell === 'string' ? (parseListLiteral(cell) ?? cell) : cell;
  if (Array.isArray(value)) return value.map((item) => placeInZone(item, zone));
  const timeMs = typeof value === 'string' ? parseDateTime(value, zone.fromLocal) : undefined;
  return Number.isFinite(timeMs) ? new Date(timeMs as number) : cell;
}

function parseJsonCells(text: string, notes: Set<string>): Cell[] | FieldError {
  try {
    const cells = parseJson(text.trimEnd().replace(/,$/, ''), noteRounding(notes));
    return Array.isArray(cells)
      ? cells
      : new FieldError(undefined, `a row is a JSON array, not ${shown(cells)}.`);
  } catch (error) {
    if (error instanceof FieldError) return error;
    throw error;
  }
}
