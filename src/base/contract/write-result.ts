import { z } from 'zod';
import { COLUMN_TYPES } from '../model/column-types.js';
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

const NEW_COLUMN = result({
  namespace: text,
  name: text,
  /** `timestamp` if the key was taken as the event's time. */
  type: z.enum([...COLUMN_TYPES, 'timestamp']),
});
/** A column that a write has added, or widened to `integer`. */
export interface NewColumn extends Result<typeof NEW_COLUMN> {}

const MISFIT = result({
  namespace: text,
  column: text,
  /** The text column that has these values. */
  storedIn: text,
  rows: whole,
});
/** Values of another type, which an automatic column could not hold. */
export interface Misfit extends Result<typeof MISFIT> {}

export const WRITE_RESULT = result({
  accepted: whole,
  /** Good rows that were left out, because they are stored already. */
  duplicates: whole,
  /** With `onError: 'skip'`: how many rows were bad, and the first thousand of them. */
  skipped: whole.optional(),
  errors: list<RowProblem>(ROW_PROBLEM).optional(),
  /** These three are there only if they are not empty. Each lists up to a thousand. */
  newColumns: list<NewColumn>(NEW_COLUMN).optional(),
  misfits: list<Misfit>(MISFIT).optional(),
  /** What was decided where the input left room for doubt. */
  notes: list(text).optional(),
});
export interface WriteResult extends Result<typeof WRITE_RESULT> {
  /** @internal Of an INSERT that skips unknown keys: how many values it left out, if any. */
  readonly skippedValues?: number;
}
