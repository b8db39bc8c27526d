/** SHOW, DESCRIBE and EXISTS, each as a SELECT of literals. */

import { quoteBytes } from '../../base/engine/quote.js';
import { isNamespaceName } from '../../base/model/row.js';
import { unwrittenNamespace } from '../../storage/state/namespace.js';
import { mayWrite } from '../access/actor.js';
import type { Command, TableName } from '../sql/syntax.js';
import { rowsSql } from './literal-table.js';
import { ALL_TABLE, requireNamespace, type StatementContext } from './statement-context.js';
import { requireSystemTable, SYSTEM_TABLES } from './system-tables.js';
import { type DescribedColumn, TableSchema } from './table-schema.js';

export function showSql(
  { subject, database, filter }: Extract<Command, { kind: 'show' }>,
  { visible, dialect }: StatementContext,
): string {
  const column =
    subject === 'TIMEZONES'
      ? 'timezone'
      : subject === 'TABLES' && dialect === 'analytics-engine'
        ? 'dataset'
        : 'name';
  const where = filter === undefined ? '' : ` WHERE ${filter.test}(${column}, ${quoteBytes(filter.pattern)})`;
  // The list is compiled into the engine.
  if (subject === 'TIMEZONES') return `SELECT time_zone AS timezone FROM system.time_zones${where}`;
  const tables = (): string[] =>
    database === 'system' ? [...SYSTEM_TABLES.keys()] : visible.within().map(({ name }) => name);
  const names = subject === 'TABLES' ? tables() : ['default', 'system'];
  return (
    rowsSql(
      { [column]: 'String' },
      names.map((name) => [name]),
    ) + where
  );
}

export const TIMEZONE_SQL: string = rowsSql({ timezone: 'String' }, [['Etc/UTC']]);

export function existsSql({ name, database }: TableName, { visible }: StatementContext): string {
  const exists =
    database === 'system'
      ? SYSTEM_TABLES.has(name)
      : name === ALL_TABLE || visible.findSchema(name) !== undefined;
  return rowsSql({ result: 'UInt8' }, [[Number(exists)]]);
}

function describedColumns(table: TableName, context: StatementContext): DescribedColumn[] {
  const { visible, dialect } = context;
  if (table.database === 'system') {
    const columns = Object.entries(requireSystemTable(table).structure);
    return columns.map(([name, type]) => ({ name, type, kind: '', expression: '', comment: '' }));
  }
  if (table.name === ALL_TABLE) return TableSchema.of(visible.within(), context).described();
  // ClickHouse's clients describe a table before their first INSERT, which is what creates a namespace.
  const mayBeCreated =
    dialect === 'clickhouse' && mayWrite(visible.actor, table.name) && isNamespaceName(table.name);
  const namespace =
    visible.findSchema(table.name) ??
    (mayBeCreated ? unwrittenNamespace(table.name) : requireNamespace(table, context));
  return TableSchema.of([namespace], context).described();
}

export function describeSql(table: TableName, context: StatementContext): string {
  const names = [
    'name',
    'type',
    'default_type',
    'default_expression',
    'comment',
    'codec_expression',
    'ttl_expression',
  ];
  return rowsSql(
    Object.fromEntries(names.map((name) => [name, 'String'])),
    describedColumns(table, context).map(({ name, type, kind, expression, comment }) => [
      name,
      type,
      kind,
      expression,
      comment,
      '',
      '',
    ]),
  );
}
