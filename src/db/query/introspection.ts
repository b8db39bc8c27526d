/** SHOW, DESCRIBE and EXISTS, each as a SELECT of literals or of a system table. */

import { type Bytes, quoteBytes } from '../../base/engine/quote.js';
import { isNamespaceName } from '../../base/model/row.js';
import { mayWrite } from '../access/actor.js';
import { isSystemDatabase } from '../sql/databases.js';
import type { Command, Dialect, NameFilter, TableName } from '../sql/syntax.js';
import { rowsSql } from './literal-table.js';
import { type RangeSet, successor, TEXTS } from './range-set.js';
import { ALL_TABLE, requireNamespace, type StatementContext } from './statement-context.js';
import { createStatement, createViewStatement, isNullableType } from './system-columns.js';
import { listDatabases, namespacesOfTables } from './system-databases.js';
import { typed } from './system-structures.js';
import { requireSystemTable, SYSTEM_TABLES } from './system-tables.js';
import { type DescribedColumn, TableSchema } from './table-schema.js';

function whereSql(column: string, filter: NameFilter | undefined): string {
  return filter === undefined ? '' : ` WHERE ${filter.test}(${column}, ${quoteBytes(filter.pattern)})`;
}

/** The database and the table. */
const splitSystemName = (name: string): string[] => (name.includes('.') ? name.split('.') : ['system', name]);

/** A SELECT from one system table. A draft knows no views, so a command that lists them is one of these. */
export interface SystemSelect {
  readonly items: string;
  readonly table: 'tables' | 'columns';
  readonly columns: readonly string[];
  readonly names: RangeSet<Bytes>;
  readonly database?: string;
  readonly clauses: string;
}

export function showSql(
  { subject, database, filter }: Extract<Command, { kind: 'show' }>,
  dialect: Dialect,
): string | SystemSelect {
  const column =
    subject === 'TIMEZONES'
      ? 'timezone'
      : subject === 'TABLES' && dialect === 'analytics-engine'
        ? 'dataset'
        : 'name';
  const where = whereSql(column, filter);
  // The list is compiled into the engine.
  if (subject === 'TIMEZONES') return `SELECT time_zone AS timezone FROM system.time_zones${where}`;
  if (subject === 'TABLES' && !isSystemDatabase(database))
    return {
      items: `name AS ${column}`,
      table: 'tables',
      columns: ['name'],
      names: namespacesOfTables(database, TEXTS.all),
      database,
      clauses: where,
    };
  const tables = [...SYSTEM_TABLES.keys()]
    .map(splitSystemName)
    .flatMap(([owner, name = '']) => (owner === database ? [name] : []));
  const rows = (subject === 'TABLES' ? tables : listDatabases(database)).map((name) => [name]);
  return rowsSql({ [column]: 'String' }, rows) + where;
}

export const TIMEZONE_SQL: string = rowsSql({ timezone: 'String' }, [['Etc/UTC']]);

function existsSql({ name, database }: TableName, { visible }: StatementContext): string {
  const exists =
    database === 'system'
      ? SYSTEM_TABLES.has(name)
      : name === ALL_TABLE || visible.findSchema(name) !== undefined;
  return rowsSql({ result: 'UInt8' }, [[Number(exists)]]);
}

type TableCommand = Extract<Command, { table: TableName }>;

/** DESCRIBE never comes here, since a view is described as a query. */
export function viewCommandSql(command: TableCommand, sql: string): string | SystemSelect {
  const { name } = command.table;
  if (command.kind === 'exists') return rowsSql({ result: 'UInt8' }, [[1]]);
  if (command.kind !== 'show-columns')
    return rowsSql({ statement: 'String' }, [[createViewStatement(name, sql)]]);
  return {
    items: `name AS field, type, if(startsWith(type, 'Nullable('), 'YES', 'NO') AS "null", '' AS key, CAST(NULL, 'Nullable(String)') AS "default", '' AS extra`,
    table: 'columns',
    columns: ['name', 'type'],
    names: [[name, successor(name)]],
    clauses: `${whereSql('field', command.filter)} ORDER BY field`,
  };
}

export function tableCommandSql(command: TableCommand, context: StatementContext): string {
  const { kind, table } = command;
  if (kind === 'exists') return existsSql(table, context);
  const columns = listColumns(command, context);
  if (kind === 'show-create') {
    const [database = '', name = ''] =
      table.database === 'system' ? splitSystemName(table.name) : ['default', table.name];
    return rowsSql({ statement: 'String' }, [[createStatement(database, name, columns)]]);
  }
  if (command.kind === 'show-columns') return showColumnsSql(columns, command.filter);
  return rowsSql(
    typed('String', 'name type default_type default_expression comment codec_expression ttl_expression'),
    columns.map(({ name, type, kind, expression, comment }) => [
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

function showColumnsSql(columns: readonly DescribedColumn[], filter: NameFilter | undefined): string {
  const structure = {
    ...typed('String', 'field type null key'),
    default: 'Nullable(String)',
    extra: 'String',
  };
  const rows = columns.map(({ name, type }) => [
    name,
    type,
    isNullableType(type) ? 'YES' : 'NO',
    '',
    null,
    '',
  ]);
  return `${rowsSql(structure, rows)}${whereSql('field', filter)} ORDER BY field`;
}

function listColumns({ kind, table }: TableCommand, context: StatementContext): DescribedColumn[] {
  const { visible, dialect } = context;
  if (table.database === 'system') {
    const columns = Object.entries(requireSystemTable(table).structure);
    return columns.map(([name, type]) => ({ name, type, kind: '', expression: '', comment: '' }));
  }
  const { actor } = visible;
  const mayInsert =
    table.name === ALL_TABLE ? actor.admin || actor.write.length > 0 : mayWrite(actor, table.name);
  // ClickHouse's clients describe a table before their first INSERT, which is what creates a namespace.
  const mayBeCreated =
    dialect === 'clickhouse' && kind.startsWith('describe') && mayInsert && isNamespaceName(table.name);
  const namespaces =
    table.name === ALL_TABLE
      ? visible.within()
      : [
          visible.findSchema(table.name) ??
            (mayBeCreated ? visible.asIfCreated(table.name) : requireNamespace(table, context)),
        ];
  const schema = TableSchema.of(namespaces, context);
  // A driver inserts only into columns that it finds here, and a BI tool shows all that it finds.
  const listsEveryName = kind === 'describe-insert' && (mayInsert || dialect !== 'clickhouse');
  return listsEveryName ? schema.described() : schema.shown();
}
