/** Lists tables and columns, using only SQL that every kind of token may run. */

import { type Loading, type Refresh, useSql } from './hooks.js';
import { sqlName } from './sql-text.js';

export interface ColumnInfo {
  readonly name: string;
  readonly type: string;
}

/** Describes `SELECT *` and not the table, so as to leave out the slots that are neither named nor used. */
export const describeSql = (table: string): string => `DESCRIBE (SELECT * FROM ${sqlName(table)})`;
const TABLES_SQL = 'SHOW TABLES';

export type Tables = { readonly name: string }[];

export const useTables = (refresh?: Refresh<Tables>): Loading<Tables> => useSql(TABLES_SQL, refresh);

export const useColumns = (table: string | undefined): Loading<ColumnInfo[]> =>
  useSql(table ? describeSql(table) : null);
