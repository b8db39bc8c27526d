/** The databases `system` and `information_schema`. Their tables list only what the actor may know, and never show the engine's real system tables. */

import type { Bytes } from '../../base/engine/quote.js';
import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { count, nearestName, shown } from '../../base/errors/wording.js';
import { type Sliced, slicedMap, slicedSort } from '../../base/jobs/slices.js';
import type { Snapshot } from '../../storage/interfaces.js';
import type { Namespace } from '../../storage/state/namespace.js';
import { sumNamespaceUsage } from '../../storage/usage.js';
import { TYPE_ALIASES, TYPE_NAMES } from '../sql/data-types.js';
import { prefixOfDatabase } from '../sql/databases.js';
import { COMBINATORS } from '../sql/function-names.js';
import { FUNCTIONS } from '../sql/functions.js';
import { GENERATORS } from '../sql/parse-generators.js';
import type { TableColumns } from '../sql/resolve-columns.js';
import { SqlError } from '../sql/sql-error.js';
import type { TableName } from '../sql/syntax.js';
import type { View, ViewColumns } from '../views/view.js';
import { listVisibleViews } from '../views/visible-views.js';
import { FORMATS } from './formats.js';
import { type Cell, type Structure, slicedRowsSql } from './literal-table.js';
import { overlaps, type RangeSet } from './range-set.js';
import type { StatementContext } from './statement-context.js';
import {
  createStatement,
  createViewStatement,
  ENGINE_NAME,
  findPrecision,
  isNullableType,
  KEY_COLUMNS,
} from './system-columns.js';
import { listDatabases } from './system-databases.js';
import {
  COLUMNS,
  STANDARD_COLUMNS,
  STANDARD_KEYS,
  STANDARD_SCHEMATA,
  STANDARD_TABLES,
  STANDARD_VIEWS,
  TABLES,
  typed,
} from './system-structures.js';
import { BUILT_IN_COLUMNS, TableSchema } from './table-schema.js';

/** Listing columns takes up to 45 rows for each namespace, and one for each of its names. */
const COLUMN_ROWS_MAX = 250_000;
const VIEW_ENGINE = 'View';

interface SystemContext extends StatementContext {
  /** The namespaces that the query can be about. */
  readonly names: RangeSet<Bytes>;
  readonly database?: string;
  readonly snapshot: Snapshot;
  readonly viewColumns?: ViewColumns;
}

/** By the names of the columns in lower case. One that is left out is NULL, empty or 0, as its type has it. */
type Row = Readonly<Record<string, Cell | undefined>>;

interface SystemTable {
  readonly structure: Structure;
  /** The column that holds a namespace's name. */
  readonly nameColumn?: string;
  /** Those that are the same for everyone, or the way to list them, with at least the columns that are `used`. */
  readonly rows: readonly Row[] | ((context: SystemContext, used: readonly string[]) => Sliced<Row[]>);
}

const texts = (names: string): Structure => typed('String', names);
const listOfNames = (column: string, names: readonly string[] = []): SystemTable => ({
  structure: texts(column),
  rows: names.map((name) => ({ [column]: name })),
});

/** Clients look here before they send a setting. These are the ones that do something. */
export const CLICKHOUSE_SETTINGS: Readonly<Record<string, string>> = {
  additional_table_filters: '{}',
  date_time_output_format: 'simple',
  enable_http_compression: '0',
  insert_deduplication_token: '',
  input_format_skip_unknown_fields: '0',
  join_use_nulls: '0',
  limit: '0',
  max_execution_time: '0',
  max_memory_usage: '0',
  max_result_bytes: '0',
  max_result_rows: '0',
  output_format_json_quote_64bit_floats: '0',
  output_format_json_quote_64bit_integers: '1',
  output_format_json_quote_decimals: '0',
  output_format_json_quote_denormals: '0',
  result_overflow_mode: 'throw',
  session_timezone: '',
};

export const SYSTEM_TABLES: ReadonlyMap<string, SystemTable> = new Map(
  Object.entries<SystemTable>({
    aggregate_function_combinators: listOfNames('name', COMBINATORS),
    clusters: listOfNames('cluster'),
    columns: { structure: COLUMNS, nameColumn: 'table', rows: columnRows },
    data_type_families: {
      structure: { name: 'String', case_insensitive: 'UInt8', alias_to: 'String' },
      rows: TYPE_NAMES.map((name) => ({ name, case_insensitive: 1, alias_to: TYPE_ALIASES[name] })),
    },
    databases: {
      structure: texts('name engine comment engine_full'),
      rows: ({ database }) =>
        slicedMap(listDatabases(database), (name) => ({ name, engine: 'Atomic', engine_full: 'Atomic' })),
    },
    dictionaries: { structure: texts('database name'), rows: [] },
    formats: listOfNames('name', FORMATS),
    functions: {
      structure: { name: 'String', is_aggregate: 'UInt8', ...texts('description origin') },
      rows: FUNCTIONS.map(({ name, kind }) => ({
        name,
        is_aggregate: Number(kind === 'aggregate'),
        origin: 'System',
      })),
    },
    macros: listOfNames('macro'),
    merge_tree_settings: listOfNames('name'),
    one: { structure: { dummy: 'UInt8' }, rows: [{}] },
    settings: {
      structure: { ...texts('name value'), changed: 'UInt8', readonly: 'UInt8' },
      rows: [
        ...Object.entries(CLICKHOUSE_SETTINGS).map(([name, value]) => ({ name, value })),
        // ibis needs to find it, and leaves it alone if it is read-only.
        { name: 'max_block_size', value: '65409', readonly: 1 },
      ],
    },
    storage_policies: listOfNames('policy_name'),
    table_engines: listOfNames('name'),
    table_functions: listOfNames('name', GENERATORS),
    tables: { structure: TABLES, nameColumn: 'name', rows: tableRows },
    'information_schema.columns': {
      structure: STANDARD_COLUMNS,
      nameColumn: 'table_name',
      rows: standardColumnRows,
    },
    'information_schema.key_column_usage': { structure: STANDARD_KEYS, rows: [] },
    'information_schema.schemata': {
      structure: STANDARD_SCHEMATA,
      rows: ({ database }) =>
        slicedMap(listDatabases(database), (name) => ({
          catalog_name: name,
          schema_name: name,
          schema_owner: 'default',
        })),
    },
    'information_schema.tables': {
      structure: STANDARD_TABLES,
      nameColumn: 'table_name',
      rows: standardTableRows,
    },
    'information_schema.views': {
      structure: STANDARD_VIEWS,
      nameColumn: 'table_name',
      rows: standardViewRows,
    },
  }),
);

const listViews = ({ snapshot, visible, names }: SystemContext): Sliced<View[]> =>
  listVisibleViews(snapshot.state, visible.actor, names);

/** In order of name. */
function* tableRows(context: SystemContext, used: readonly string[]): Sliced<Row[]> {
  const rows = yield* namespaceRows(context, used);
  const views = yield* slicedMap(
    yield* listViews(context),
    ({ id, sql, description }): Row => ({
      database: 'default',
      name: id,
      engine: VIEW_ENGINE,
      comment: description,
      as_select: sql,
      create_table_query: createViewStatement(id, sql),
    }),
  );
  if (views.length === 0) return rows;
  return yield* slicedSort(rows.concat(views), (a, b) => ((a.name as string) < (b.name as string) ? -1 : 1));
}

function* namespaceRows(context: SystemContext, used: readonly string[]): Sliced<Row[]> {
  const { visible, names, snapshot } = context;
  const namespaces = yield* visible.list(names);
  const listsColumns = used.includes('create_table_query');
  if (listsColumns) requireFewColumns(namespaces);
  const countsRows = used.includes('total_rows') && visible.actor.index === undefined;
  const key = KEY_COLUMNS.join(', ');
  const rows: Row[] = [];
  for (const namespace of namespaces) {
    const { id, name } = namespace;
    rows.push({
      database: 'default',
      name,
      engine: ENGINE_NAME,
      // `engine_full` stays empty: SQLAlchemy warns of an engine that it does not know.
      sorting_key: key,
      primary_key: key,
      total_rows: countsRows ? sumNamespaceUsage(snapshot, id).rows : null,
      create_table_query: listsColumns
        ? createStatement('default', name, TableSchema.of([namespace], context).shown())
        : '',
    });
    yield;
  }
  return rows;
}

function requireFewColumns(namespaces: readonly Namespace[]): void {
  const listed = namespaces.reduce((sum, { columns }) => sum + BUILT_IN_COLUMNS.size + columns.size, 0);
  if (listed > COLUMN_ROWS_MAX) throw tooManyColumns();
}

function tooManyColumns(): TallyhouseError {
  const message = `system.columns lists up to ${count(COLUMN_ROWS_MAX, 'row')}. Choose with WHERE table = '…'.`;
  return new TallyhouseError('too-large', message);
}

function* columnRows(context: SystemContext): Sliced<Row[]> {
  const namespaces = yield* context.visible.list(context.names);
  requireFewColumns(namespaces);
  const rows: Row[] = [];
  for (const namespace of namespaces) {
    const schema = TableSchema.of([namespace], context);
    for (const [at, { name, type, kind, expression, comment }] of schema.shown().entries()) {
      const isKey = Number(kind === '' && KEY_COLUMNS.includes(schema.columnOf(name) as string));
      rows.push({
        database: 'default',
        table: namespace.name,
        name,
        type,
        default_kind: kind,
        default_expression: expression,
        comment,
        position: at + 1,
        is_in_sorting_key: isKey,
        is_in_primary_key: isKey,
        ...findPrecision(type),
      });
    }
    yield;
  }
  for (const [table, columns] of context.viewColumns ?? []) {
    for (const [at, { name, type }] of overlaps(context.names, table, table) ? columns.entries() : [])
      rows.push({ database: 'default', table, name, type, position: at + 1, ...findPrecision(type) });
    if (rows.length > COLUMN_ROWS_MAX) throw tooManyColumns();
    yield;
  }
  return rows;
}

function* standardViewRows(context: SystemContext): Sliced<Row[]> {
  return yield* slicedMap(yield* listViews(context), ({ id, sql }) => ({
    table_catalog: 'default',
    table_schema: 'default',
    table_name: id,
    view_definition: sql,
    check_option: 'NONE',
    is_updatable: 'NO',
  }));
}

function* standardTableRows(context: SystemContext): Sliced<Row[]> {
  return yield* slicedMap(
    yield* tableRows(context, ['total_rows']),
    ({ database, name, engine, total_rows, comment }) => ({
      table_catalog: database,
      table_schema: database,
      table_name: name,
      table_type: engine === VIEW_ENGINE ? 'VIEW' : 'BASE TABLE',
      table_rows: total_rows,
      table_comment: comment ?? '',
    }),
  );
}

function* standardColumnRows(context: SystemContext): Sliced<Row[]> {
  return yield* slicedMap(
    yield* columnRows(context),
    ({ database, table, name, position, type, comment }) => ({
      table_catalog: database,
      table_schema: database,
      table_name: table,
      column_name: name,
      ordinal_position: position,
      is_nullable: isNullableType(type as string) ? '1' : '0',
      data_type: type,
      ...findPrecision(type as string),
      extra: '',
      column_comment: comment,
      column_type: type,
    }),
  );
}

export function requireSystemTable({ name, generator, at }: TableName): SystemTable {
  // The printer writes a generator itself, and the engine knows its types.
  if (generator !== undefined)
    return { structure: Object.fromEntries(generator.columns.map((column) => [column, 'String'])), rows: [] };
  const table = SYSTEM_TABLES.get(name);
  if (table !== undefined) return table;
  throw new SqlError(
    `Unknown table ${shown(name.includes('.') ? name : `system.${name}`)}.`,
    at,
    nearestName(name, SYSTEM_TABLES.keys()),
  );
}

export function columnsOfSystemTable({ structure }: SystemTable): TableColumns {
  const names = Object.keys(structure);
  return {
    has: (name) => names.includes(name),
    names: () => names,
    star: () => names,
    explainMissing: () => undefined,
  };
}

/** With only the columns that the query uses. */
export function* systemTableSql(
  name: TableName,
  used: readonly string[],
  context: SystemContext,
): Sliced<string> {
  const table = requireSystemTable(name);
  const { structure } = table;
  const columns = used.length > 0 ? used : Object.keys(structure).slice(0, 1);
  const fields = columns.map(
    (column) => [column.toLowerCase(), emptyCell(structure[column] as string)] as const,
  );
  const rows = typeof table.rows === 'function' ? yield* table.rows(context, columns) : table.rows;
  context.budget.spend(rows.length * columns.length);
  return yield* slicedRowsSql(
    Object.fromEntries(columns.map((column) => [column, structure[column] as string])),
    yield* slicedMap(rows, (given) => {
      const row = inDatabase(given, table, context.database);
      return fields.map(([field, empty]) => row[field] ?? empty);
    }),
  );
}

/** A row about a namespace, as one about a table of that database. */
function inDatabase(row: Row, { nameColumn }: SystemTable, database: string | undefined): Row {
  const { length } = prefixOfDatabase(database);
  if (length === 0 || nameColumn === undefined) return row;
  const name = (row[nameColumn] as string).slice(length);
  return { ...row, database, table_catalog: database, table_schema: database, [nameColumn]: name };
}

function emptyCell(type: string): Cell {
  if (isNullableType(type)) return null;
  return type === 'String' ? '' : 0;
}
