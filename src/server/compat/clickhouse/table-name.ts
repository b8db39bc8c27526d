/** The table that a statement writes to. It is a namespace. */

import { shown } from '../../../base/errors/wording.js';
import { Budget } from '../../../db/sql/budget.js';
import type { Cursor } from '../../../db/sql/cursor.js';
import { DEFAULT_DATABASE, findDatabaseProblem, namespaceOfTable } from '../../../db/sql/databases.js';
import { ParameterBinder, type QueryParameters } from '../../../db/sql/parameters.js';
import { SqlError } from '../../../db/sql/sql-error.js';
import { refusal } from '../../../formats/files/refusal.js';

/** What a statement's names depend on. */
export interface NameContext {
  readonly params: QueryParameters;
  /** That of the connection. Undefined for `default`. */
  readonly database: string | undefined;
}

/** Refuses a database that can have no namespaces. Undefined for `default`. */
export function checkDatabase(name: string | undefined): string | undefined {
  if (name === undefined || name === DEFAULT_DATABASE) return undefined;
  const problem = findDatabaseProblem(name);
  if (problem !== undefined) throw refusal(problem);
  return name;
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

/** Returns the name of the table's namespace. */
export function readTableName(cursor: Cursor, context: NameContext): string {
  const first = readName(cursor, context.params, 'a namespace');
  const isQualified = cursor.take('.');
  const database = isQualified ? checkDatabase(first) : context.database;
  const table = isQualified ? readName(cursor, context.params, 'a namespace') : first;
  // The rows of `_all` name their own namespaces, so those of two databases would be mixed.
  if (database !== undefined && table.startsWith('_'))
    throw refusal(`The database ${shown(database)} has no table ${shown(table)}. Write default.${table}.`);
  return namespaceOfTable(database, table);
}
