/** What the system tables know of databases. They list the tables of one, which is usually that of the connection. */

import type { Bytes } from '../../base/engine/quote.js';
import { DEFAULT_DATABASE, prefixOfDatabase } from '../sql/databases.js';
import { INFORMATION_SCHEMA } from '../sql/syntax.js';
import { type Range, type RangeSet, startingWith, TEXTS } from './range-set.js';

export const listDatabases = (current: string = DEFAULT_DATABASE): string[] =>
  [...new Set([DEFAULT_DATABASE, current, INFORMATION_SCHEMA, 'system'])].sort();

/** The names of the namespaces that are these tables of the database. */
export function namespacesOfTables(database: string | undefined, tables: RangeSet<Bytes>): RangeSet<Bytes> {
  const prefix = prefixOfDatabase(database);
  if (prefix === '') return tables;
  const [, end] = startingWith(prefix);
  return tables.map(([from, to]): Range<Bytes> => [prefix + from, to === TEXTS.beyond ? end : prefix + to]);
}
