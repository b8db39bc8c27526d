import { textCell } from '../../../../src/base/model/spreadsheet.js';
import { type Result, type ResultLimits, runSql } from '../../api/results.js';
import { download } from '../../ui/download.js';

const DOWNLOAD_LIMITS: ResultLimits = { rowsMax: 1_000_000, lengthMax: 128 * 2 ** 20 };

/**
 * Guards text that a spreadsheet would run as a formula, and starts with a byte order mark to say that it is UTF-8.
 */
function toCsv({ columns, rows }: Result): string {
  const lines = rows.map((row) =>
    row.map((cell, at) => (columns[at]?.kind === 'number' ? (cell ?? '') : textCell(cell))),
  );
  return `\ufeff${[columns.map(({ name }) => textCell(name)), ...lines].map((cells) => `${cells.join(',')}\r\n`).join('')}`;
}

/** Downloads all the rows or fails, so that a file is never silently cut short. */
export async function downloadCsv(sql: string, shown: Result): Promise<void> {
  const whole = shown.isCut ? await runSql(sql, DOWNLOAD_LIMITS) : shown;
  if (whole.isCut)
    throw new Error(
      'A download takes up to 1,000,000 rows and 128 MiB. For more, use "tallyhouse query --format CSVWithNames".',
    );
  download('result.csv', toCsv(whole));
}
