import { shown } from '../../base/errors/wording.js';
import { type Parser, parseSubquery } from './cursor.js';
import { DEFAULT_DATABASE, findDatabaseProblem, namespaceOfTable } from './databases.js';
import { parseGenerator, seriesQuery, valuesQuery } from './parse-generators.js';
import { parseViewArguments, seesViewArguments } from './parse-view-arguments.js';
import { SqlError } from './sql-error.js';
import {
  type ArrayJoin,
  type Expression,
  type Identifier,
  INFORMATION_SCHEMA,
  identifier,
  type Join,
  plainSelect,
  type Query,
  type TableExpression,
  type TableName,
} from './syntax.js';

const STRICTNESSES = ['ALL', 'ANY', 'ASOF', 'SEMI', 'ANTI'] as const;

/** Only ClickHouse's interface has other databases than `default` and those of the system. */
export function parseDatabase(parser: Parser): string {
  const { at } = parser;
  const name = parser.name('a database');
  if (name === DEFAULT_DATABASE || name === 'system') return name;
  if (name.toLowerCase() === INFORMATION_SCHEMA) return INFORMATION_SCHEMA;
  const problem =
    parser.dialect === 'clickhouse'
      ? findDatabaseProblem(name)
      : `Unknown database ${shown(name)}; the namespaces are in "default".`;
  if (problem !== undefined) throw new SqlError(problem, at);
  return name;
}

export function parseTableName(parser: Parser): TableName {
  const database = parser.peek(1).key === '.' ? parseDatabase(parser) : undefined;
  if (database !== undefined) parser.expect('.');
  const { at } = parser;
  if (database === INFORMATION_SCHEMA) {
    const alias = parser.name('a table');
    return { kind: 'table', name: `${database}.${alias.toLowerCase()}`, database: 'system', alias, at };
  }
  const name = parseOwnName(parser);
  const table: TableName = { kind: 'table', name, database: undefined, alias: undefined, at };
  if (database === 'system') return { ...table, database };
  const hasViewArguments = seesViewArguments(parser, table);
  if (parser.sees('(') && !hasViewArguments) return table;
  const isCommon = database === undefined && parser.withNames.hasTable(name);
  const placed = isCommon ? table : inDatabase(table, database ?? parser.database);
  return hasViewArguments ? parseViewArguments(parser, placed) : placed;
}

/** A table's name without its database. */
function parseOwnName(parser: Parser): string {
  const { at } = parser;
  if (parser.sees('{')) {
    const value = parser.parameter();
    if (value.kind === 'identifier') return value.parts[0];
    throw new SqlError('A parameter that names a table is an Identifier.', at);
  }
  const unquoted = /^[\w-]*/.exec(parser.sql.slice(at, at + 200))?.[0] ?? '';
  if (/^\d+$|^\w+-(?!-)/.test(unquoted))
    throw new SqlError(`Put this name in double quotes: "${unquoted}".`, at);
  // Analytics Engine takes a dataset in single quotes, and its users write those with a hyphen so.
  return parser.peek().kind === 'string'
    ? parser.string('a namespace')
    : parser.name('a namespace, _all or a subquery');
}

/** The table gets its namespace's name. The statement still calls it by the one that it wrote. */
function inDatabase(table: TableName, database: string | undefined): TableName {
  if (database === undefined) return table;
  const name = namespaceOfTable(database, table.name);
  return { ...table, name, database: DEFAULT_DATABASE, alias: name === table.name ? undefined : table.name };
}

export function parseTable(parser: Parser): TableExpression {
  const { at } = parser;
  if (parser.take('(', 'VALUES')) {
    const rows = parser.listUntil(')', () => parser.expression());
    return derivedTable(parser, valuesQuery(rows, at), at);
  }
  if (parser.take('(')) return derivedTable(parser, parseSubquery(parser), at);
  const named = parseTableName(parser);
  if (parser.sees('('))
    return derivedTable(parser, parseGenerator(parser, named.name, named.at), at, `_rows_${at}`);
  if (named.database === 'system' && named.name === 'numbers')
    return derivedTable(parser, seriesQuery('numbers', [], at), at, 'numbers');
  const table = { ...named, alias: parser.alias(true) ?? named.alias };
  // Rows are never replaced, so every read is final.
  parser.take('FINAL');
  if (parser.sees('SAMPLE')) throw new SqlError('SAMPLE is not supported.', parser.at);
  const query = parser.view(table);
  return query === undefined
    ? table
    : { kind: 'derived', query, alias: table.alias ?? table.name, view: table.name, at };
}

/** Reads what may follow a subquery: `AS t`, or `AS t(a, b)`. A join of subqueries needs a name for each. */
function derivedTable(parser: Parser, query: Query, at: number, usualAlias?: string): TableExpression {
  const alias = parser.alias(true);
  if (alias === undefined || !parser.sees('('))
    return { kind: 'derived', query, alias: alias ?? usualAlias, at };
  return { kind: 'derived', query: withColumnNames(query, parseColumnNames(parser)), alias, at };
}

export function parseColumnNames(parser: Parser): Identifier[] {
  parser.expect('(');
  return parser.listUntil(')', () => {
    const { at } = parser;
    return identifier([parser.name('a column')], at);
  });
}

/** Renames the columns in a SELECT around the first, since an alias in that one would hide its tables' columns. */
export function withColumnNames(query: Query, names: readonly Identifier[]): Query {
  if (query.kind === 'compound') return { ...query, first: withColumnNames(query.first, names) };
  const { items, at } = query;
  if (items.length !== names.length || items.some(({ kind }) => kind === 'star'))
    throw new SqlError('A list of columns needs a SELECT with one item for each, and no "*".', at);
  const inner = items.map((value, position) =>
    value.kind === 'alias' ? value : ({ kind: 'alias', name: `_column_${position}`, value, at } as const),
  );
  const outer = inner.map(({ name }, position): Expression => {
    const { parts, at } = names[position] as Identifier;
    return { kind: 'alias', name: parts[0], value: identifier(['_renamed', name], at), at };
  });
  // The WITH of a union's first SELECT holds for the others too, so it stays outside.
  const table = {
    kind: 'derived',
    query: { ...query, with: [], items: inner },
    alias: '_renamed',
    at,
  } as const;
  return { ...plainSelect(outer, table, at), with: query.with };
}

export function parseJoins(parser: Parser): (Join | ArrayJoin)[] {
  const joins: (Join | ArrayJoin)[] = [];
  for (let join = parseJoin(parser); join !== undefined; join = parseJoin(parser)) joins.push(join);
  return joins;
}

function parseJoin(parser: Parser): Join | ArrayJoin | undefined {
  const { at } = parser;
  if (parser.take(',')) return { kind: 'join', side: 'COMMA', table: parseTable(parser) };
  if (parser.sees('NATURAL'))
    throw new SqlError('NATURAL JOIN would join on every standard column. Name the columns with USING.', at);
  parser.take('GLOBAL');
  let strictness = parser.takeOneOf(...STRICTNESSES);
  const side = parser.takeOneOf('INNER', 'LEFT', 'RIGHT', 'FULL', 'CROSS');
  if (strictness === undefined && (side ?? 'LEFT').match(/LEFT|INNER/) && parser.take('ARRAY')) {
    parser.expect('JOIN');
    return { kind: 'array-join', isLeft: side === 'LEFT', arrays: parser.list(() => parser.aliased(true)) };
  }
  parser.take('OUTER');
  strictness ??= parser.takeOneOf(...STRICTNESSES);
  parser.take('OUTER');
  if (parser.at === at && !parser.sees('JOIN')) return undefined;
  parser.expect('JOIN');

  const table = parseTable(parser);
  const usualSide = strictness === 'SEMI' || strictness === 'ANTI' ? 'LEFT' : 'INNER';
  const join: Join = { kind: 'join', side: side ?? usualSide, strictness, table };
  if (side === 'CROSS') return join;
  if (parser.expectOneOf('ON', 'USING') === 'ON') return { ...join, on: parser.expression() };
  const column = (): Identifier => ({ kind: 'identifier', at: parser.at, parts: [parser.columnName()] });
  const isBracketed = parser.take('(');
  const using = parser.list(column);
  if (isBracketed) parser.expect(')');
  return { ...join, using };
}
