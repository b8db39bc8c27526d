import type { RowProblem } from '../../base/contract/write-result.js';
import { shown } from '../../base/errors/wording.js';

const CITED_ROWS = 10;

/** The first bad rows in one text, for a client that takes no list of them. `noun` is what it calls a row. */
export function citeSkippedRows(noun: string, problems: readonly RowProblem[] = []): string {
  return problems
    .slice(0, CITED_ROWS)
    .map(({ row, field, reason }) => `${noun} ${row}${field ? `, field ${shown(field)}` : ''}: ${reason}`)
    .join(' ');
}
