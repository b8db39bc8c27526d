/** Delimited text: CSV, and the same with tabs, semicolons or bars. */
import { count } from '../../base/errors/wording.js';
import { FieldError, invalidRowError } from '../../base/model/field-error.js';
import { withoutApostrophes } from '../../base/model/spreadsheet.js';
import { unescapeText } from '../clickhouse/escapes.js';
import { SLOTS_COLUMN } from '../files/slots-column.js';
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
import { detectCsvLayout } from './csv-layout.js';
import { LineCutter } from './line-cutter.js';
import { problemOfRecord, RecordSplitter, type TextRecord } from './record-splitter.js';

/** How databases write NULL. */
export const NULL_CELL = '\\N';

const STRAY_QUOTE = new FieldError(
  undefined,
  'a quote here may be text, or may join the next lines into one cell. If quotes are text, say --no-quotes.',
);

export function openCsv(start: TableStart): Table {
  const { options, notes } = start;
  // A copy, since slices would keep the start of each file in memory.
  const { dialect, header, heading, linesBeforeRows, hasTitle, isDump } = structuredClone(
    detectCsvLayout(start),
  );
  const { delimiter } = dialect;
  const isExport = header?.cells.includes(SLOTS_COLUMN) === true;
  const labels = options.header ?? header?.cells ?? [];
  const names = isExport
    ? labels.map(withoutApostrophes)
    : parseHeader(labels.map((label) => label.normalize()));
  const fault =
    (header && problemOfRecord(header)?.reason) ?? (typeof names === 'string' ? names : undefined);
  if (fault !== undefined || typeof names === 'string')
    throw invalidRowError({ row: header?.line ?? 1, line: header?.line ?? 1, reason: fault ?? '' });
  if (hasTitle)
    notes.add(
      `The lines above line ${linesBeforeRows} were taken for a title. --header-line says otherwise.`,
    );
  const columns = names.map((name, at) => ({ name, isOptional: labels[at]?.trim() === '' }));
  const namedWidth = columns.findLastIndex(({ isOptional }) => !isOptional) + 1;
  const headerAfterMark = `\ufeff${header?.text}`;

  function findWidthProblem({ cells }: TextRecord): FieldError | undefined {
    if (cells.length === columns.length) return undefined;
    // A separator at the end of each row, or of the header alone, loses nothing.
    const lacksNoCell = cells.length >= namedWidth;
    const hasNoExtraValue = cells.length <= columns.length + 1 && !cells[columns.length];
    if (lacksNoCell && hasNoExtraValue) return undefined;
    return new FieldError(
      undefined,
      `it has ${count(cells.length, 'cell')}, but the header has ${columns.length}.`,
    );
  }

  /**
   * Quotes that join lines, each of which would be a whole row. Spreadsheets quote between tabs and most programs do
   * not, so there the row is bad. Between commas the standard is clear.
   */
  function findStrayQuote({ text, line }: TextRecord): FieldError | undefined {
    const lines = text.split(/\r\n?|\n/).filter((each) => each !== '');
    if (columns.length < 2 || lines.some((each) => each.split(delimiter).length !== columns.length))
      return undefined;
    if (delimiter === '\t') return STRAY_QUOTE;
    firstJoinedLine ??= line;
    notes.add(
      `Quotes in line ${firstJoinedLine} join lines that look like rows into one cell. --no-quotes says otherwise.`,
    );
    return undefined;
  }
  let firstJoinedLine: number | undefined;

  function readBackslashes(cell: string): Cell {
    if (cell === NULL_CELL) {
      notes.add('Cells that are \\N are missing values.');
      return null;
    }
    if (!isDump || !cell.includes('\\')) return cell;
    notes.add('It has \\N as a database writes it, so \\\\, \\t and \\n were read as escapes.');
    return unescapeText(cell);
  }

  function readCells({ cells, text }: TextRecord): readonly Cell[] {
    if (isExport) return cells.map(withoutApostrophes);
    return text.includes('\\') ? cells.map(readBackslashes) : cells;
  }

  function newPass(): LinePass {
    const splitter = new RecordSplitter(dialect);
    let row = 0;
    const read: ReadChunk = (chunk, isLast) => {
      const rows: TableRow[] = [];
      for (const record of splitter.pushBytes(chunk, isLast)) {
        const { line, text, cells } = record;
        if (line <= linesBeforeRows || (record.problem === undefined && cells.every((cell) => cell === '')))
          continue;
        if (columns.length > 1 && (text === header?.text || text === headerAfterMark)) {
          notes.add('Lines that repeat the header were left out.');
          continue;
        }
        const problem =
          problemOfRecord(record) ??
          (record.spansLines && !isExport ? findStrayQuote(record) : undefined) ??
          findWidthProblem(record);
        rows.push({ row: ++row, line, text, cells: readCells(record), problem });
      }
      if (splitter.hasTrimmed) notes.add('Spaces around cells were dropped, except within quotes.');
      return rows;
    };
    function skip(rows: number): Place {
      const first = { row: row + 1, line: splitter.nextLine };
      row += rows;
      splitter.skipLines(rows);
      return first;
    }
    return { read, skip, isBetweenRows: () => (splitter.nextLine ?? 0) > linesBeforeRows };
  }

  const syntax = { kind: 'delimited', dialect, width: columns.length, header: header?.text } as const;
  const lines =
    isExport || !LineCutter.canCut(dialect)
      ? undefined
      : { syntax: () => syntax, readEscapes: readBackslashes, newPass };
  return { heading, columns, delimiter, lines, newPass: () => newPass().read };
}
