import { list, type Result, result, text, whole } from './result-schemas.js';

const ROW_PROBLEM = result({
  /** Its place among the rows, from 1. */
  row: whole,
  /** The line on which it starts, if it came as text. */
  line: whole.optional(),
  field: text.optional(),
  reason: text,
});
/** A row that cannot be stored: where it is and why. */
export interface RowProblem extends Result<typeof ROW_PROBLEM> {}

export const WRITE_RESULT = result({
  accepted: whole,
  /** Good rows that were left out, because they are stored already. */
  duplicates: whole,
  /** With `onError: 'skip'`: how many rows were bad, and the first thousand of them. */
  skipped: whole.optional(),
  errors: list<RowProblem>(ROW_PROBLEM).optional(),
});
export interface WriteResult extends Result<typeof WRITE_RESULT> {}
