/** The table that a statement writes to. It is a namespace, whatever database the writer names. */

import { shown } from '../../../base/errors/wording.js';
import { Budget } from '../../../db/sql/budget.js';
import type { Cursor } from '../../../db/sql/cursor.js';
import { ParameterBinder, type QueryParameters } from '../../../db/sql/parameters.js';
import { isSystemDatabase } from '../../../db/sql/parse-tables.js';
import { SqlError } from '../../../db/sql/sql-error.js';
import { refusal } from '../../../formats/files/refusal.js';

/** Any name but those of the system's databases stands for `default`. */
export function requireUserDatabase(name: string | undefined): void {
  if (name === undefined || !isSystemDatabase(name)) return;
  throw refusal(`The database ${shown(name)} can only be read, by names such as ${name}.tables.`);
}

/** A name, or `{name:Identifier}`. */
export function readName(cursor: Cursor, params: QueryParameters, what: string): string {
  if (!cursor.sees('{')) {
    const name = cursor.name(what);
    if (cursor.sees('-')) throw new SqlError('Put a name with a hyphen in double quotes.', cursor.at);
    return name;
  }
  const value = new ParameterBinder(params, 0, true, new Budget()).bind(cursor);
  if (value.kind === 'identifier') return value.parts[0];
  throw new SqlError(`A parameter that names ${what} is an Identifier.`, value.at);
}

export function readTableName(cursor: Cursor, params: QueryParameters): string {
  const first = readName(cursor, params, 'a namespace');
  if (!cursor.take('.')) return first;
  requireUserDatabase(first);
  return readName(cursor, params, 'a namespace');
}
