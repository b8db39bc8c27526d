import { isName, type Parser, parseSubquery } from './cursor.js';
import { defineLambda } from './named-lambdas.js';
import { parseLambda } from './parse-call.js';
import { parseOrdering, parseWindow } from './parse-ordering.js';
import { parseColumnNames, parseJoins, parseTable, withColumnNames } from './parse-tables.js';
import { SqlError } from './sql-error.js';
import {
  type CommonTable,
  call,
  type Expression,
  type Grouping,
  type Identifier,
  type Limit,
  numberLiteral,
  type Query,
  type Select,
  type SetOperator,
  type Window,
} from './syntax.js';
import { withTableFilters } from './table-filters.js';
import { tablesOf } from './walk.js';

export function parseQuery(parser: Parser): Query {
  return parser.nested(() =>
    parser.withNames.within(() => {
      const { at } = parser;
      const first = parseOperand(parser);
      const rest: [SetOperator, Query][] = [];
      for (let operator = parseSetOperator(parser); operator; operator = parseSetOperator(parser))
        rest.push([operator, parseOperand(parser)]);
      return rest.length === 0 ? first : { kind: 'compound', first, rest, at };
    }),
  );
}

function parseOperand(parser: Parser): Query {
  if (!parser.take('(')) {
    const { mark } = parser.fullNames;
    const select = parseSelect(parser);
    parser.fullNames.resolve(mark, tablesOf(select));
    return withTableFilters(parser, select);
  }
  const query = parser.query();
  parser.expect(')');
  return query;
}

function parseSetOperator(parser: Parser): SetOperator | undefined {
  if (parser.take('UNION')) return `UNION ${parser.expectOneOf('ALL', 'DISTINCT')}`;
  const word = parser.takeOneOf('INTERSECT', 'EXCEPT');
  return word && `${word} ${parser.takeOneOf('ALL', 'DISTINCT') ?? 'ALL'}`;
}

function parseSelect(parser: Parser): Select {
  const { at } = parser;
  const clause = (word: string): Expression | undefined => (parser.take(word) ? parser.aliased() : undefined);

  const withItems = parser.take('WITH') ? parseWith(parser) : [];
  const tablesFirst = parseFrom(parser);
  parser.expect('SELECT');
  const distinctOn = parser.take('DISTINCT', 'ON', '(') ? parser.listUntil(')', () => parser.aliased()) : [];
  const isDistinct = parser.peek(1).key !== 'FROM' && parser.takeOneOf('DISTINCT', 'ALL') === 'DISTINCT';
  const top = parseTop(parser);
  const items = [parser.aliased(true)];
  while (parser.take(',') && !parser.sees('FROM')) items.push(parser.aliased(true));
  const { from, joins } = tablesFirst.from === undefined ? parseFrom(parser) : tablesFirst;
  const conditions = [clause('PREWHERE'), clause('WHERE')].filter((condition) => condition !== undefined);
  const where = conditions.length > 1 ? call('and', conditions, at) : conditions[0];
  const groupBy = parser.take('GROUP') ? parseGrouping(parser) : undefined;
  const hasTotals = parser.take('WITH', 'TOTALS');
  const having = clause('HAVING');
  const windows = parser.take('WINDOW') ? parser.list(() => parseNamedWindow(parser)) : [];
  const qualify = clause('QUALIFY');
  const ordering = parseOrderBy(parser);

  let limit = parseLimit(parser);
  let limitBy: Select['limitBy'];
  if (limit?.count !== undefined && distinctOn.length === 0 && parser.take('BY')) {
    limitBy = { ...limit, by: parser.list(() => parser.aliased()) };
    limit = parseLimit(parser);
  } else if (distinctOn.length > 0) {
    limitBy = { count: numberLiteral('1', at), offset: undefined, by: distinctOn };
  }
  if (top !== undefined && limit !== undefined)
    throw new SqlError('A SELECT has TOP or LIMIT, not both.', at);
  return {
    kind: 'select',
    with: withItems,
    isDistinct,
    items,
    from,
    joins,
    where,
    groupBy,
    hasTotals,
    having,
    windows,
    qualify,
    ...ordering,
    limitBy,
    at,
    limit: top ?? (limit && { ...limit, hasTies: limit.count !== undefined && parser.take('WITH', 'TIES') }),
  };
}

function parseFrom(parser: Parser): Pick<Select, 'from' | 'joins'> {
  return parser.take('FROM')
    ? { from: parseTable(parser), joins: parseJoins(parser) }
    : { from: undefined, joins: [] };
}

function parseTop(parser: Parser): Select['limit'] {
  if (parser.peek(1).kind !== 'number' || !parser.take('TOP')) return undefined;
  const { text, at } = parser.next();
  return { count: numberLiteral(text, at), offset: undefined, hasTies: parser.take('WITH', 'TIES') };
}

function parseWith(parser: Parser): Select['with'] {
  const isRecursive = isName(parser.peek(1)) && parser.peek(1).key !== 'AS' && parser.take('RECURSIVE');
  return parser.list(() => parseWithItem(parser, isRecursive)).filter((item) => item !== undefined);
}

/** Undefined for a named lambda, which only the parser knows. */
function parseWithItem(parser: Parser, isRecursive: boolean): CommonTable | Expression | undefined {
  const { at } = parser;
  const lambda = parseLambda(parser);
  if (lambda !== undefined) {
    parser.expect('AS');
    defineLambda(parser, parser.name('a name for the lambda'), lambda);
    return undefined;
  }
  if (!seesCommonTable(parser)) return parser.aliased();
  const name = parser.next().text;
  const columns = parser.sees('(') ? parseColumnNames(parser) : undefined;
  parser.expect('AS', '(');
  if (isRecursive) parser.withNames.defineTable(name);
  const written = parseSubquery(parser);
  parser.withNames.defineTable(name);
  const query = columns === undefined ? written : withColumnNames(written, columns);
  return { kind: 'common-table', name, query, isRecursive: isRecursive && query.kind === 'compound', at };
}

/** `name AS (` or `name(a, b) AS (`. */
function seesCommonTable(parser: Parser): boolean {
  let distance = 1;
  if (parser.peek(1).key === '(') {
    for (distance = 2; isName(parser.peek(distance)) || parser.peek(distance).key === ','; ) distance++;
    if (parser.peek(distance++).key !== ')') return false;
  }
  return isName(parser.peek()) && parser.peek(distance).key === 'AS' && parser.peek(distance + 1).key === '(';
}

function parseGrouping(parser: Parser): Grouping {
  const key = (): Expression => parser.aliased();
  parser.expect('BY');
  if (parser.take('ALL')) return { form: 'all', lists: [] };
  if (parser.take('ROLLUP', '(')) return { form: 'rollup', lists: [parser.listUntil(')', key)] };
  if (parser.take('CUBE', '(')) return { form: 'cube', lists: [parser.listUntil(')', key)] };
  if (parser.take('GROUPING', 'SETS', '(')) {
    return {
      form: 'sets',
      lists: parser.listUntil(')', () => (parser.take('(') ? parser.listUntil(')', key) : [key()])),
    };
  }
  const lists = [parser.list(key)];
  if (parser.take('WITH', 'ROLLUP')) return { form: 'rollup', lists };
  return { form: parser.take('WITH', 'CUBE') ? 'cube' : 'plain', lists };
}

function parseNamedWindow(parser: Parser): [string, Window] {
  const name = parser.name('a name for the window');
  parser.expect('AS');
  return [name, parseWindow(parser)];
}

function parseOrderBy(parser: Parser): Pick<Select, 'orderBy' | 'ordersByAll' | 'interpolate'> {
  if (!parser.take('ORDER')) return { orderBy: [], ordersByAll: false, interpolate: undefined };
  parser.expect('BY');
  const { at } = parser;
  const ordersByAll = parser.take('ALL');
  const orderBy = ordersByAll
    ? [parseOrdering(parser, numberLiteral('1', at))]
    : parser.list(() => parseOrdering(parser));
  if (!parser.take('INTERPOLATE')) return { orderBy, ordersByAll, interpolate: undefined };
  const column = (): [Identifier, Expression | undefined] => [
    { kind: 'identifier', at: parser.at, parts: [parser.name('a column')] },
    parser.take('AS') ? parser.expression() : undefined,
  ];
  return { orderBy, ordersByAll, interpolate: parser.take('(') ? parser.listUntil(')', column) : [] };
}

function parseLimit(parser: Parser): Limit | undefined {
  const isUnlimited = parser.dialect === 'analytics-engine' && parser.take('LIMIT', 'ALL');
  const count = !isUnlimited && parser.take('LIMIT') ? parser.expression() : undefined;
  if (count !== undefined && parser.take(',')) return { count: parser.expression(), offset: count };
  const offset = parser.take('OFFSET') ? parser.expression() : undefined;
  if (offset !== undefined) parser.takeOneOf('ROW', 'ROWS');
  if (count === undefined && parser.take('FETCH')) {
    parser.expectOneOf('FIRST', 'NEXT');
    const fetched = parser.expression();
    parser.expectOneOf('ROW', 'ROWS');
    parser.take('ONLY');
    return { count: fetched, offset };
  }
  return count === undefined && offset === undefined ? undefined : { count, offset };
}
