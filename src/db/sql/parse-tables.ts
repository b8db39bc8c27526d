import { shown } from '../../base/errors/wording.js';
import { type Parser, parseSubquery } from './cursor.js';
import { parseViewArguments, seesViewArguments } from './parse-view-arguments.js';
import { SqlError } from './sql-error.js';
import type { ArrayJoin, Database, Identifier, Join, TableExpression, TableName } from './syntax.js';

const STRICTNESSES = ['ALL', 'ANY', 'ASOF', 'SEMI', 'ANTI'] as const;

export function parseDatabase(parser: Parser): Database {
  const { at } = parser;
  const name = parser.name('a database');
  if (name === 'default' || name === 'system') return name;
  throw new SqlError(`Unknown database ${shown(name)}; the namespaces are in "default".`, at);
}

export function parseTableName(parser: Parser): TableName {
  const database = parser.peek(1).key === '.' ? parseDatabase(parser) : undefined;
  if (database !== undefined) parser.expect('.');
  const { at } = parser;
  if (parser.sees('{')) {
    const value = parser.parameter();
    if (value.kind !== 'identifier')
      throw new SqlError('A parameter that names a table is an Identifier.', at);
    return { kind: 'table', name: value.parts[0], database, alias: undefined, at };
  }
  const unquoted = /^[\w-]*/.exec(parser.sql.slice(at, at + 200))?.[0] ?? '';
  if (/^\d+$|^\w+-(?!-)/.test(unquoted))
    throw new SqlError(`Put this name in double quotes: "${unquoted}".`, at);
  // Analytics Engine takes a dataset in single quotes, and its users write those with a hyphen so.
  const name =
    parser.peek().kind === 'string'
      ? parser.string('a namespace')
      : parser.name('a namespace, _all or a subquery');
  const table: TableName = { kind: 'table', name, database, alias: undefined, at };
  if (seesViewArguments(parser, table)) return parseViewArguments(parser, table);
  if (parser.sees('(')) throw new SqlError('Table functions are not allowed. Read a namespace, or _all.', at);
  return table;
}

export function parseTable(parser: Parser): TableExpression {
  const { at } = parser;
  if (parser.take('('))
    return { kind: 'derived', query: parseSubquery(parser), alias: parser.alias(true), at };
  const table = { ...parseTableName(parser), alias: parser.alias(true) };
  // Rows are never replaced, so every read is final.
  parser.take('FINAL');
  if (parser.sees('SAMPLE')) throw new SqlError('SAMPLE is not supported.', parser.at);
  const query = parser.view(table);
  return query === undefined ? table : { kind: 'derived', query, alias: table.alias ?? table.name, at };
}

export function parseJoins(parser: Parser): (Join | ArrayJoin)[] {
  const joins: (Join | ArrayJoin)[] = [];
  for (let join = parseJoin(parser); join !== undefined; join = parseJoin(parser)) joins.push(join);
  return joins;
}

function parseJoin(parser: Parser): Join | ArrayJoin | undefined {
  const { at } = parser;
  if (parser.take(',')) return { kind: 'join', side: 'COMMA', table: parseTable(parser) };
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
