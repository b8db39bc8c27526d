import { invalidField } from '../../base/errors/checked-object.js';
import { hasType } from '../../base/errors/tallyhouse-error.js';
import type { Actor } from '../../db/access/actor.js';
import { collectResult } from '../../db/query/collect-result.js';
import type { QueryRunner } from '../../db/query/query-runner.js';
import { reasonOf, type SystemReader } from '../../db/query/system-reader.js';
import { budgetForSaving } from '../../db/sql/budget.js';
import { parseStatement } from '../../db/sql/parse.js';
import { SqlError } from '../../db/sql/sql-error.js';
import { FINDINGS_MAX, type Finding } from './alert-watch.js';

const SUMMARY_LENGTH_MAX = 500;

/** Each row is a finding, told apart by its column `key`. Without that column, all rows are one. */
export async function checkSql(
  queries: QueryRunner,
  actor: Actor,
  sql: string,
  signal: AbortSignal,
): Promise<Finding[]> {
  const compat = { dialect: 'native', rowsMax: FINDINGS_MAX + 1 } as const;
  const { data, meta } = await collectResult<Record<string, unknown>>(
    await queries.stream(actor, sql, { format: 'JSON', signal, compat }),
    queries,
    actor.tenant,
  );
  const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return (meta.some(({ name }) => name === 'key') ? data : data.slice(0, 1)).map((row) => ({
    key: textOf(row.key === undefined ? '' : row.key),
    summary: Object.entries(row)
      .map(([name, value]) => `${name} = ${textOf(value)}`)
      .join(', ')
      .slice(0, SUMMARY_LENGTH_MAX),
    details: row,
  }));
}

/** Has the engine check a query, and reads no row. */
export async function requireSelect(reader: SystemReader, sql: string): Promise<void> {
  try {
    const { command, format } = parseStatement(sql, {}, 'native', budgetForSaving());
    if (command.kind !== 'select' || format !== undefined)
      throw invalidField('sql', 'expected a SELECT, without FORMAT.');
    await reader.rows(`DESCRIBE ${sql}`);
  } catch (error) {
    if (!(error instanceof SqlError || hasType(error, 'invalid-sql'))) throw error;
    throw invalidField('sql', reasonOf(error));
  }
}
