/**
 * The databases of ClickHouse's interface. Every namespace is a table of `default`. Any other database is only a prefix of
 * namespaces' names: `prod.logs` is `prod__logs`. So it needs no creating, and a token's patterns can name it.
 */

import { shown } from '../../base/errors/wording.js';
import { isNamespaceName } from '../../base/model/row.js';
import { INFORMATION_SCHEMA } from './syntax.js';

export const DEFAULT_DATABASE = 'default';
const SEPARATOR = '__';

export const isSystemDatabase = (name: string): boolean =>
  name === 'system' || name.toLowerCase() === INFORMATION_SCHEMA;

/** Why there can be no such database of namespaces. With the separator in its name, two tables could be one namespace. */
export function findDatabaseProblem(name: string): string | undefined {
  if (isSystemDatabase(name))
    return `The database ${shown(name)} can only be read, by names such as ${name}.tables.`;
  if (isNamespaceName(name) && !name.includes(SEPARATOR) && !name.endsWith('_')) return undefined;
  return `Unknown database ${shown(name)}. Its name is like a namespace's, without "${SEPARATOR}" in it or "_" at its end.`;
}

/** What the names of its namespaces start with. */
export const prefixOfDatabase = (database: string = DEFAULT_DATABASE): string =>
  database === DEFAULT_DATABASE ? '' : database + SEPARATOR;

export const namespaceOfTable = (database: string | undefined, table: string): string =>
  prefixOfDatabase(database) + table;
