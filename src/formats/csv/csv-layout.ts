/** Finds the delimiter and the header in the first lines of a file. */
import { shown } from '../../base/errors/wording.js';
import { cannotImport, refusal } from '../files/refusal.js';
import { SLOTS_COLUMN } from '../files/slots-column.js';
import type { ReadOptions } from '../files/source.js';
import { looksLikeDate } from '../values/dates.js';
import { meansMissing } from '../values/numbers.js';
import { RecordSplitter, type TextRecord } from './record-splitter.js';

/** In a tie the earlier wins, since a comma is the likeliest to be part of a value. */
const DELIMITERS = ['\t', ';', '|', ','];
const SAMPLE_RECORDS = 200;
const TITLE_RECORDS_MAX = 30;
const NUMERIC = /^[-+(]?\d[\d.,:\s]*\)?$/;
/** Years are the only numbers that may name a column. */
const YEAR = /^(19|20)\d\d$/;

interface CsvLayout {
  readonly delimiter: string;
  /** Undefined if the user names the columns, or if there are no records. */
  readonly header: TextRecord | undefined;
  /** The text of the file's own header, also where the user's names replace it. */
  readonly heading: string;
  /** The rows start after this line. */
  readonly linesBeforeRows: number;
  readonly hasTitle: boolean;
}

const countFilled = ({ cells }: TextRecord): number => cells.filter((cell) => cell !== '').length;
const isValue = (cell: string): boolean => NUMERIC.test(cell) || looksLikeDate(cell);
const isLabels = (record: TextRecord): boolean => !record.cells.some(isValue);

function splitRecords(start: string, delimiter: string, isWhole: boolean): TextRecord[] {
  return new RecordSplitter(delimiter)
    .push(start, isWhole)
    .filter((record) => record.problem || countFilled(record) > 0);
}

/** The most usual number of cells, and how many records have it. */
function usualWidth(records: readonly TextRecord[]): { width: number; records: number } {
  const counts = new Map<number, number>();
  for (const { cells } of records) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1);
  const [width = 1, most = 0] = [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0] ?? [];
  return { width, records: most };
}

function detectDelimiter(start: string, isWhole: boolean): string {
  if (/[^\r\n]*/.exec(start)?.[0].endsWith(`,${SLOTS_COLUMN}`)) return ',';
  const scores = DELIMITERS.map((delimiter) => {
    const sample = splitRecords(start, delimiter, isWhole).slice(0, SAMPLE_RECORDS);
    // A quote that stays in its cell shows that the real delimiter is another.
    const split = sample.filter(
      ({ cells, text }) => cells.length > 1 && !cells.some((cell) => cell[0] === '"' && text.includes(cell)),
    );
    return { delimiter, ...usualWidth(split), isInMost: 2 * split.length >= sample.length };
  });
  const best = scores
    .filter(({ isInMost }) => isInMost)
    .sort((a, b) => b.records - a.records || b.width - a.width)[0];
  return best !== undefined && best.records > 0 ? best.delimiter : ',';
}

function givenDelimiter({ delimiter, format }: ReadOptions): string | undefined {
  if (delimiter === 'tab' || delimiter === '\\t' || (delimiter === undefined && format === 'tsv'))
    return '\t';
  if (delimiter === undefined || /^[^"\r\n ]$/.test(delimiter)) return delimiter;
  throw refusal(
    `--delimiter takes "tab", or one character other than a quote or a space, not ${shown(delimiter)}.`,
  );
}

/** A title, a comment, or the upper row of a header in two rows. */
function isAboveHeader(records: readonly TextRecord[], at: number, width: number): boolean {
  const record = records[at] as TextRecord;
  const { cells } = record;
  const filled = countFilled(record);
  if (cells.length !== width && record.text.startsWith('#')) return true;
  if (cells.length === 1 && width > 1) return true;
  const below = records.slice(at + 1, at + TITLE_RECORDS_MAX);
  const fuller = below.findIndex((other) => countFilled(other) > filled);
  const candidate = below[fuller];
  if (candidate?.cells.length !== width || !isLabels(candidate) || countFilled(candidate) < width - 1)
    return false;
  return (
    2 * filled < width ||
    (filled === 1 && cells[0] !== '') ||
    below.slice(fuller + 1).some((row) => !isLabels(row))
  );
}

/**
 * Looks for a later line that could be the real header. A title may be as wide as the table, and the header
 * is then the last of several lines of words above the rows of values.
 */
function findOtherHeader(header: TextRecord, records: readonly TextRecord[]): TextRecord | undefined {
  const below = records
    .slice(0, SAMPLE_RECORDS)
    .filter(({ line, text }) => line > header.line && text !== header.text);
  const first = below.findIndex((record) => !isLabels(record));
  const rival = below[first - 1];
  const rows = below.slice(first);
  if (rival === undefined || first < 2 || rows.length < first || rows.some(isLabels)) return undefined;
  return countFilled(rival) === header.cells.length && !rival.cells.some(meansMissing) ? rival : undefined;
}

export function detectCsvLayout(
  name: string,
  start: string,
  isWhole: boolean,
  options: ReadOptions,
): CsvLayout {
  const hint = /^"?sep=([^"\r\n ])"?[\r\n]/i.exec(start)?.[1];
  const firstLine = hint === undefined ? 1 : 2;
  const delimiter = givenDelimiter(options) ?? hint ?? detectDelimiter(start, isWhole);
  const records = splitRecords(start, delimiter, isWhole).filter(({ line }) => line >= firstLine);
  const { headerLine } = options;
  const chosen = records.find(({ line }) => line === headerLine);
  const heading = chosen?.text ?? '';
  if (options.header !== undefined)
    return {
      delimiter,
      header: undefined,
      heading,
      linesBeforeRows: headerLine ?? firstLine - 1,
      hasTitle: false,
    };
  if (headerLine !== undefined) {
    if (chosen === undefined) throw cannotImport(name, `no header starts on line ${headerLine}`);
    return { delimiter, header: chosen, heading, linesBeforeRows: headerLine, hasTitle: false };
  }
  const { width } = usualWidth(records.slice(0, SAMPLE_RECORDS));
  const at = records
    .slice(0, TITLE_RECORDS_MAX)
    .findIndex((_, position) => !isAboveHeader(records, position, width));
  const header = records[0]?.cells.at(-1) === SLOTS_COLUMN ? records[0] : records[Math.max(0, at)];
  if (header === undefined && !isWhole) throw cannotImport(name, 'no header ends within its first MiB');
  const value = header?.cells.find((cell) => isValue(cell) && !YEAR.test(cell));
  if (header !== undefined && value !== undefined && !header.cells.includes(SLOTS_COLUMN)) {
    const advice =
      'Name the columns with --header A,B,C, or give the line that names them with --header-line';
    throw cannotImport(
      name,
      `line ${header.line} should name the columns, but has the value ${shown(value)}. ${advice}`,
    );
  }
  const rival = header && !header.cells.includes(SLOTS_COLUMN) && findOtherHeader(header, records);
  if (rival) {
    const choice = `Say --header-line ${rival.line}, or --header-line ${header.line} if the lines below that are rows`;
    throw cannotImport(name, `line ${header.line} or line ${rival.line} may name the columns. ${choice}`);
  }
  return {
    delimiter,
    header,
    heading: header?.text ?? '',
    linesBeforeRows: header?.line ?? firstLine - 1,
    hasTitle: header !== records[0],
  };
}
