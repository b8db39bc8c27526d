/** What a front end must know of the store's SQL and formats, to prepare a request or to show its result. */

import { parseStatement } from '../db/sql/parse.js';

export { findFormat, isBinaryFormat } from '../db/query/formats.js';
export type { CompatOptions } from '../db/query/query-runner.js';
export type { QuerySettings } from '../db/query/query-settings.js';
export { ALL_TABLE } from '../db/query/statement-context.js';
export { CLICKHOUSE_SETTINGS } from '../db/query/system-tables.js';
export { SQL_BYTES_MAX } from '../db/sql/limits.js';
export { NUMBER_PATTERN } from '../features/billing/rollups/rollup-sql.js';

export function hasFormatClause(sql: string, params: Record<string, string>): boolean {
  return parseStatement(sql, params).format !== undefined;
}
