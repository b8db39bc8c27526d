import { FieldError } from '../../base/model/field-error.js';
import { withoutApostrophes } from '../../base/model/spreadsheet.js';
import { rowErrorIn } from '../files/refusal.js';
import { SLOTS_COLUMN } from '../files/slots-column.js';
import type { OnProgress, ReadOptions, Source, SourceRow } from '../files/source.js';
import { decodeMarkingInvalid, NOT_UTF8, readAsUtf8, type TextFile } from '../files/text-file.js';
import { detectCsvLayout } from './csv-layout.js';
import { parseHeader, widthProblem } from './csv-text.js';
import { RecordSplitter, type TextRecord } from './record-splitter.js';

/** The file's records, some at a time. */
export async function* readRecords(
  file: TextFile,
  splitter: RecordSplitter,
  onProgress: OnProgress,
): AsyncGenerator<TextRecord[]> {
  for await (const chunk of readAsUtf8(file, onProgress))
    yield splitter.push(decodeMarkingInvalid(chunk), false);
  yield splitter.push('', true);
}

/** What is wrong with a record, whatever its format. */
export function problemOfRecord({ problem, text }: TextRecord): FieldError | undefined {
  if (problem !== undefined) return new FieldError(undefined, problem);
  return text.isWellFormed() ? undefined : NOT_UTF8;
}

/** Delimited text. `start` is its first MiB, or all of it. */
export function openCsvSource(file: TextFile, start: string, isWhole: boolean, options: ReadOptions): Source {
  const { input, notes } = file;
  // A copy, since slices would keep the start of each file in memory.
  const { delimiter, header, heading, linesBeforeRows, hasTitle } = structuredClone(
    detectCsvLayout(input.name, start, isWhole, options),
  );
  const isExport = header?.cells.includes(SLOTS_COLUMN) === true;
  const labels = options.header ?? header?.cells ?? [];
  const names = isExport
    ? labels.map(withoutApostrophes)
    : parseHeader(labels.map((label) => label.normalize()));
  const fault =
    (header && problemOfRecord(header)?.reason) ?? (typeof names === 'string' ? names : undefined);
  if (fault !== undefined || typeof names === 'string')
    throw rowErrorIn(input.name, { row: 1, line: header?.line ?? 1, reason: fault ?? '' });
  if (hasTitle)
    notes.add(
      `The lines above line ${linesBeforeRows} were taken for a title. --header-line says otherwise.`,
    );
  const columns = names.map((name, at) => ({ name, isOptional: labels[at]?.trim() === '' }));
  const namedWidth = columns.findLastIndex(({ isOptional }) => !isOptional) + 1;
  const headerAfterMark = `\ufeff${header?.text}`;

  function widthFault({ cells }: TextRecord): FieldError | undefined {
    if (cells.length === columns.length) return undefined;
    // A separator at the end of each row, or of the header alone, loses nothing.
    const lacksNoCell = cells.length >= namedWidth;
    const hasNoExtraValue = cells.length <= columns.length + 1 && !cells[columns.length];
    if (lacksNoCell && hasNoExtraValue) return undefined;
    return new FieldError(undefined, widthProblem(cells, names as string[]) as string);
  }

  async function* read(onProgress: OnProgress): AsyncGenerator<SourceRow[]> {
    const splitter = new RecordSplitter(delimiter);
    let row = 0;
    for await (const records of readRecords(file, splitter, onProgress)) {
      const rows: SourceRow[] = [];
      for (const record of records) {
        const { line, text, cells } = record;
        if (line <= linesBeforeRows || (record.problem === undefined && cells.every((cell) => cell === '')))
          continue;
        if (columns.length > 1 && (text === header?.text || text === headerAfterMark)) {
          notes.add('Lines that repeat the header were left out.');
          continue;
        }
        const problem = problemOfRecord(record) ?? widthFault(record);
        rows.push({
          row: ++row,
          line,
          text,
          cells: isExport ? cells.map(withoutApostrophes) : cells,
          problem,
        });
      }
      yield rows;
    }
    if (splitter.hasTrimmed) notes.add('Spaces around cells were dropped, except within quotes.');
  }

  return { name: input.name, heading, columns, delimiter, notes, read };
}
