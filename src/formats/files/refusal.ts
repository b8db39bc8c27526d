import type { RowProblem } from '../../base/contract/write-result.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { printable } from '../../base/errors/wording.js';
import { invalidRowError } from '../../base/model/field-error.js';

export const refusal = (message: string): TallyhouseError => new TallyhouseError('invalid-argument', message);

export const cannotImport = (fileName: string, reason: string): TallyhouseError =>
  refusal(`Cannot import ${printable(fileName)}: ${reason}.`);

export function rowErrorIn(fileName: string, problem: RowProblem): TallyhouseError {
  const { message, details } = invalidRowError({ ...problem, row: problem.line ?? problem.row });
  return new TallyhouseError('invalid-row', `${printable(fileName)}: ${message}`, details);
}

export const placeOf = ({ row, line }: Pick<RowProblem, 'row' | 'line'>): string =>
  line === undefined ? `row ${row}` : `line ${line}`;
