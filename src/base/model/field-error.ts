import type { RowProblem } from '../contract/write-result.js';
import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { shown } from '../errors/wording.js';

/**
 * Why a row cannot be stored. The reader that knows where the row stands turns it into a RowProblem.
 * It is no Error: a body may hold a million bad rows, and a stack trace for each would cost seconds.
 */
export class FieldError {
  readonly field: string | undefined;
  readonly reason: string;

  constructor(field: string | undefined, reason: string) {
    this.field = field;
    this.reason = reason;
  }
}

export function invalidRowError(problem: RowProblem): TallyhouseError {
  const { row, line, field, reason } = problem;
  const rowNote = line === row ? '' : ` (row ${row})`;
  const place = line === undefined ? `Row ${row}` : `Line ${line}${rowNote}`;
  const fieldNote = field === undefined ? '' : `, field ${shown(field)}`;
  return new TallyhouseError('invalid-row', `${place}${fieldNote}: ${reason}`, problem);
}
