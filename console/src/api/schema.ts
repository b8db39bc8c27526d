/** Lists tables and columns, using only SQL that every kind of token may run. */

import { type Loading, type Refresh, useSql } from './hooks.js';
import { sqlName } from './sql-text.js';

export interface ColumnInfo {
  readonly name: string;
  readonly type: string;
}

/** Describes `SELECT *` and not the table, so as to leave out the slots that are neither named nor used. */
export const describeSql = (table: string): string => `DESCRIBE (SELECT * FROM ${sqlName(table)})`;

const TABLES = "SELECT name FROM system.tables WHERE database = 'default'";

export type Tables = { readonly name: string }[];

/** The namespaces, and after them the views. */
export const useTables = (): Loading<Tables> => useSql(`${TABLES} ORDER BY engine = 'View', name`);

export const useNamespaceNames = (refresh?: Refresh<Tables>): Loading<Tables> =>
  useSql(`${TABLES} AND engine != 'View' ORDER BY name`, refresh);

export const useColumns = (table: string | undefined): Loading<ColumnInfo[]> =>
  useSql(table ? describeSql(table) : null);
