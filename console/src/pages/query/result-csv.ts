import { textCell } from '../../../../src/base/model/spreadsheet.js';
import type { ResultLimits } from '../../api/results.js';
import { download } from '../../ui/download.js';
import { markTotals } from './result-totals.js';
import type { Answer, Running } from './use-result.js';

const DOWNLOAD_LIMITS: ResultLimits = { rowsMax: 1_000_000, lengthMax: 128 * 2 ** 20 };

/**
 * Guards text that a spreadsheet would run as a formula, and starts with a byte order mark to say that it is UTF-8.
 */
function toCsv({ result, shape }: Answer): string {
  const { columns, rows } = result;
  const totals = markTotals(result, shape);
  const lines = [...rows, ...(totals ? [totals] : [])].map((row) =>
    row.map((cell, at) => (columns[at]?.kind === 'number' ? (cell ?? '') : textCell(cell))),
  );
  return `\ufeff${[columns.map(({ name }) => textCell(name)), ...lines].map((cells) => `${cells.join(',')}\r\n`).join('')}`;
}

/** Downloads all the rows of the question that is on the screen, or fails, so that a file is never silently cut short. */
export async function downloadCsv({ isRunning, answer, ask }: Running, signal: AbortSignal): Promise<void> {
  const isAtHand = !isRunning && answer !== undefined && !answer.result.isCut;
  const whole = isAtHand ? answer : await ask(DOWNLOAD_LIMITS, signal);
  if (whole.result.isCut)
    throw new Error(
      'A download takes up to 1,000,000 rows and 128 MiB. For more, use "tallyhouse query --format CSVWithNames".',
    );
  if (whole.result.text !== undefined) throw new Error('This query names a FORMAT. Leave that out for CSV.');
  download('result.csv', toCsv(whole));
}
