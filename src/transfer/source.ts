import { TallyhouseError } from '../errors/tallyhouse-error.js';
import { invalidRowError, type RowProblem } from '../events/field-error.js';

/** Null or undefined for an empty cell. */
export type Cell = string | number | null | undefined;

export interface SourceRow {
  /** From 1. */
  readonly row: number;
  /** Where it starts, in a text file. */
  readonly line: number | undefined;
  readonly cells: readonly Cell[];
}

/** A file as a table, which can be read more than once. */
export interface Source {
  /** As the user gave it. */
  readonly name: string;
  /** In JSON they grow as new keys turn up. */
  readonly columns: readonly string[];
  /** Whether numbers come as numbers. In CSV all is text, and a column is numeric if it all looks so. */
  readonly isTyped: boolean;
  /** `onProgress` gets the share that is read so far, from 0 to 1. */
  read(onProgress: (share: number) => void): AsyncIterable<readonly SourceRow[]>;
  close(): Promise<void>;
}

export function rowErrorIn(fileName: string, problem: RowProblem): TallyhouseError {
  const { message, details } = invalidRowError(problem);
  return new TallyhouseError('invalid-row', `${fileName}: ${message}`, details);
}

/** JSON's values as cells: what has no slot of its own kind is kept as its JSON text. */
export function cellOfJson(value: unknown): Cell {
  if (typeof value === 'string' || typeof value === 'number' || value === null) return value;
  return JSON.stringify(value);
}
