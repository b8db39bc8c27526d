import { type Parser, Precedence, parseSubquery, seesQuery } from './cursor.js';
import { parseOperand } from './parse-operand.js';
import { SqlError } from './sql-error.js';
import { call, type Expression, type Keyword, plainSelect } from './syntax.js';

interface Operator {
  readonly keys: readonly string[];
  readonly name: string;
  readonly precedence: number;
}

function operators(precedence: number, names: Readonly<Record<string, string>>): Operator[] {
  return Object.entries(names).map(([words, name]) => ({ keys: words.split(' '), name, precedence }));
}

const OPERATORS: readonly Operator[] = [
  ...operators(Precedence.conditional, { '?': 'if' }),
  ...operators(Precedence.or, { OR: 'or' }),
  ...operators(Precedence.and, { AND: 'and' }),
  ...operators(Precedence.is, {
    'IS NULL': 'isNull',
    'IS NOT NULL': 'isNotNull',
    'IS DISTINCT FROM': 'isDistinctFrom',
    'IS NOT DISTINCT FROM': 'isNotDistinctFrom',
    'IS TRUE': 'isNotDistinctFrom',
    'IS FALSE': 'isNotDistinctFrom',
    'IS NOT TRUE': 'isDistinctFrom',
    'IS NOT FALSE': 'isDistinctFrom',
  }),
  ...operators(Precedence.between, { BETWEEN: 'between', 'NOT BETWEEN': 'notBetween' }),
  ...operators(Precedence.comparison, {
    '=': 'equals',
    '==': 'equals',
    '!=': 'notEquals',
    '<>': 'notEquals',
    '<=>': 'isNotDistinctFrom',
    '<': 'less',
    '>': 'greater',
    '<=': 'lessOrEquals',
    '>=': 'greaterOrEquals',
    LIKE: 'like',
    ILIKE: 'ilike',
    'NOT LIKE': 'notLike',
    'NOT ILIKE': 'notILike',
    REGEXP: 'match',
    'NOT REGEXP': 'notMatch',
    IN: 'in',
    'NOT IN': 'notIn',
    'GLOBAL IN': 'in',
    'GLOBAL NOT IN': 'notIn',
  }),
  ...operators(Precedence.concat, { '||': 'concat' }),
  ...operators(Precedence.sum, { '+': 'plus', '-': 'minus' }),
  ...operators(Precedence.product, {
    '*': 'multiply',
    '/': 'divide',
    '%': 'modulo',
    MOD: 'modulo',
    DIV: 'intDiv',
  }),
  ...operators(Precedence.sign, { 'AT TIME ZONE': 'toTimeZone' }),
];

const FIRST_KEYS: ReadonlySet<string | undefined> = new Set(OPERATORS.map((operator) => operator.keys[0]));

/** `a OR b OR c` is one call, however long it is. */
const VARIADIC: ReadonlySet<string> = new Set(['and', 'or', 'concat']);

/** As ClickHouse reads `x > ALL (SELECT …)` and its like: a test against one aggregate of the rows. */
const QUANTIFIED: Readonly<Record<string, readonly [test: string, aggregate: string]>> = {
  'equals ALL': ['in', 'singleValueOrNull'],
  'notEquals ANY': ['notIn', 'singleValueOrNull'],
  'greater ALL': ['greater', 'max'],
  'greater ANY': ['greater', 'min'],
  'greaterOrEquals ALL': ['greaterOrEquals', 'max'],
  'greaterOrEquals ANY': ['greaterOrEquals', 'min'],
  'less ALL': ['less', 'min'],
  'less ANY': ['less', 'max'],
  'lessOrEquals ALL': ['lessOrEquals', 'min'],
  'lessOrEquals ANY': ['lessOrEquals', 'max'],
};

export function parseExpression(parser: Parser, precedence: number): Expression {
  return parser.nested(() => {
    let left = parsePrefixed(parser);
    while (FIRST_KEYS.has(parser.peek().key)) {
      const operator = OPERATORS.find(({ keys }) => parser.sees(...keys));
      if (operator === undefined || operator.precedence < precedence) break;
      left = parseRightSide(parser, operator, left);
    }
    return left;
  });
}

function parsePrefixed(parser: Parser): Expression {
  const { at } = parser;
  if (parser.take('NOT')) return call('not', [parser.expression(Precedence.not)], at);
  const isSign = parser.sees('-') || parser.sees('+');
  const after = parser.peek(1);
  if (!isSign || after.kind === 'number' || after.key === 'INF') return parseOperand(parser);
  const isNegated = parser.next().key === '-';
  const operand = parser.expression(Precedence.sign + 1);
  return isNegated ? call('negate', [operand], at) : operand;
}

function parseRightSide(parser: Parser, operator: Operator, left: Expression): Expression {
  const { at } = parser;
  const { keys, name } = operator;
  const operand = (): Expression => parser.expression(operator.precedence + 1);
  parser.expect(...keys);
  const lastKey = keys.at(-1);
  if (lastKey === 'NULL') return call(name, [left], at);
  if (lastKey === 'TRUE' || lastKey === 'FALSE') {
    const truth: Keyword = { kind: 'keyword', word: lastKey === 'TRUE' ? 'true' : 'false', at };
    return call(name, [left, truth], at);
  }
  if (name === 'if') {
    const then = operand();
    parser.expect(':');
    return call(name, [left, then, operand()], at);
  }
  if (lastKey === 'BETWEEN') {
    const low = operand();
    parser.expect('AND');
    const [joint, below, above] =
      name === 'between' ? ['and', 'greaterOrEquals', 'lessOrEquals'] : ['or', 'less', 'greater'];
    return call(joint, [call(below, [left, low], at), call(above, [left, operand()], at)], at);
  }
  if ((parser.sees('ANY', '(') || parser.sees('ALL', '(')) && seesQuery(parser, 2)) {
    const quantified = `${name} ${parser.next().key}`;
    if (quantified === 'equals ANY') return call('in', [left, operand()], at);
    if (quantified === 'notEquals ALL') return call('notIn', [left, operand()], at);
    const [test, aggregate] = QUANTIFIED[quantified] ?? [];
    if (test === undefined || aggregate === undefined)
      throw new SqlError('ANY and ALL follow a comparison.', at);
    parser.expect('(');
    const rows = { kind: 'derived', query: parseSubquery(parser), alias: undefined, at } as const;
    const item = call(aggregate, [{ kind: 'star', qualifier: undefined, except: [], at }], at);
    return call(test, [left, { kind: 'subquery', query: plainSelect([item], rows, at), at }], at);
  }
  // In lower case, `any` is the aggregate.
  if (name === 'equals' && parser.sees('ANY', '(', '[') && parser.peek().text === 'ANY') {
    parser.next();
    return call('has', [operand(), left], at);
  }
  if (name === 'notEquals' && parser.sees('ALL', '(', '[')) {
    parser.next();
    return call('not', [call('has', [operand(), left], at)], at);
  }
  if (name === 'notMatch') return call('not', [call('match', [left, operand()], at)], at);
  const args = [left, operand()];
  while (VARIADIC.has(name) && parser.take(...keys)) args.push(operand());
  if (lastKey?.endsWith('LIKE') && parser.take('ESCAPE')) args.push(operand());
  return call(name, args, at);
}
