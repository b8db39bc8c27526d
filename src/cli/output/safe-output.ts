/** Keeps users' text in a result from being run, by a spreadsheet that opens it or by the terminal that shows it. */

import type { Format } from '../../api/index.js';
import { printableLines } from '../../base/errors/wording.js';
import { withApostrophes } from '../../base/model/spreadsheet.js';

type Pieces = AsyncIterable<Buffer>;

/** A number as the engine writes it. In TSV nothing else tells it from text. */
const NUMBER = /^-?(\d+(\.\d+)?(e[+-]?\d+)?|inf|nan)$/;
const TSV_CELL = /[^\t\n]+/g;

/** Guards the cells of CSV and TSV that a spreadsheet would run as formulas. Other formats pass as they are. */
export function forSpreadsheets(body: Pieces, format: Format): Pieces {
  if (format.startsWith('CSV')) return guardCsv(body);
  if (format.startsWith('TabSeparated')) return guardTsv(body);
  return body;
}

export async function* forTerminal(body: Pieces): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const piece of body) yield printableLines(decoder.decode(piece, { stream: true }));
  yield decoder.decode();
}

/** The engine quotes all text and no number, so only quoted cells need guarding. */
async function* guardCsv(body: Pieces): AsyncGenerator<Buffer> {
  /** The cell whose opening quote has been read. */
  let cell: string | undefined;
  /** The last character was a quote in that cell, which ends it unless another follows. */
  let isAfterQuote = false;
  for await (const piece of body) {
    let output = '';
    for (const [token] of piece.toString('latin1').matchAll(/"|[^"]+/g)) {
      const isQuote = token === '"';
      if (cell === undefined) {
        if (isQuote) cell = '';
        else output += token;
      } else if (isAfterQuote && !isQuote) {
        output += `"${guardBytes(cell, withApostrophes)}"${token}`;
        cell = undefined;
        isAfterQuote = false;
      } else if (isQuote) {
        if (isAfterQuote) cell += '""';
        isAfterQuote = !isAfterQuote;
      } else {
        cell += token;
      }
    }
    yield Buffer.from(output, 'latin1');
  }
}

async function* guardTsv(body: Pieces): AsyncGenerator<Buffer> {
  const guardLines = (lines: string): Buffer =>
    Buffer.from(
      lines.replace(TSV_CELL, (cell) => guardBytes(cell, guardTsvCell)),
      'latin1',
    );
  let rest = '';
  for await (const piece of body) {
    const text = piece.toString('latin1');
    const end = text.lastIndexOf('\n') + 1;
    if (end > 0) yield guardLines(rest + text.slice(0, end));
    rest = (end > 0 ? '' : rest) + text.slice(end);
  }
  yield guardLines(rest);
}

function guardTsvCell(cell: string): string {
  if (NUMBER.test(cell)) return cell;
  // A spreadsheet takes quotes at the start of a cell away.
  const unquoted = cell.replace(/^"+/, '');
  const hidesFormula =
    unquoted !== cell && !unquoted.startsWith("'") && withApostrophes(unquoted).startsWith("'");
  return withApostrophes(hidesFormula ? `'${cell}` : cell);
}

/** `bytes` has one character for each byte, so that a cell which needs no change keeps even bytes that are not UTF-8. */
function guardBytes(bytes: string, guard: (text: string) => string): string {
  if (!/[\x80-\xff]/.test(bytes)) return guard(bytes);
  const text = Buffer.from(bytes, 'latin1').toString();
  const guarded = guard(text);
  return guarded === text ? bytes : Buffer.from(guarded).toString('latin1');
}
