import { bytesOf } from '../../base/engine/quote.js';
import { fromAnalyticsEngine } from './analytics-engine.js';
import { isClauseWord, isName, type Parser, parseSubquery, seesQuery } from './cursor.js';
import { parseDataType } from './data-types.js';
import { DEFAULT_DATABASE, isSystemDatabase } from './databases.js';
import { findFunction } from './functions.js';
import { expandCall } from './named-lambdas.js';
import { parseCall } from './parse-call.js';
import { parseKeywordForm } from './parse-special-forms.js';
import { parseColumns, parseStar, seesColumns } from './parse-star.js';
import { type Call, call, type Expression, numberLiteral, stringLiteral } from './syntax.js';

/** A column may be called `format` or `left`, but one called `from` or `where` needs quotes. */
const NEVER_A_NAME: ReadonlySet<string> = new Set([
  'FROM',
  'WHERE',
  'SELECT',
  'AS',
  'AND',
  'OR',
  'UNION',
  'HAVING',
]);
const CALLABLE_CLAUSE_WORDS: ReadonlySet<string> = new Set(['AND', 'OR']);

/** A value with its postfix operators: `a[1].name::String`. */
export function parseOperand(parser: Parser): Expression {
  const start = parser.at;
  let operand = parsePrimary(parser);
  for (;;) {
    const { at } = parser;
    if (parser.take('[')) {
      operand = call('arrayElement', [operand, parser.expression()], at);
      parser.expect(']');
    } else if (parser.take('::')) {
      const value = digitsAsText(operand, parser.sql.slice(start, at).trim());
      operand = call('CAST', [value, stringLiteral(parseDataType(parser).text, at)], at);
    } else if (parser.take('.')) {
      const element =
        parser.peek().kind === 'number'
          ? numberLiteral(parser.next().text, at)
          : stringLiteral(bytesOf(parser.name('an element of the tuple')), at);
      operand = call('tupleElement', [operand, element], at);
    } else {
      return operand;
    }
  }
}

/** `0.29::Decimal(3, 2)` is cast from its digits, not from the nearest double. */
function digitsAsText(operand: Expression, written: string): Expression {
  const isNumber = operand.kind === 'number' && written[0] !== '(';
  if (isNumber) return stringLiteral(/^-?[\d.]+$/.test(written) ? written : operand.text, operand.at);
  const isList = operand.kind === 'call' && (operand.name === 'array' || operand.name === 'tuple');
  const isOfNumbers = isList && /^[[(][\s\d.,[\]()-]*$/.test(written) && !/[\d\])]\s*-/.test(written);
  return isOfNumbers ? stringLiteral(written, operand.at) : operand;
}

function parsePrimary(parser: Parser): Expression {
  const { at } = parser;
  const sign = parser.takeOneOf('-', '+') === '-' ? '-' : '';
  const token = parser.peek();
  if (token.kind === 'number') return numberLiteral(sign + parser.next().text, at);
  if (token.key === 'INF' || token.key === 'NAN')
    return numberLiteral(sign + parser.next().key.toLowerCase(), at);
  if (token.kind === 'string') return stringLiteral(parser.next().text, at);
  if (parser.take('*')) return parseStar(parser, undefined, at);
  if (seesColumns(parser)) return parseColumns(parser, undefined, at);
  if (parser.sees('{')) return parser.parameter();
  if (parser.take('[')) {
    const elements = parser.listUntil(']', () => parser.aliased());
    return call('array', elements, at);
  }
  if (parser.take('(')) return parseBracketed(parser, at);
  const isCall = parser.peek(1).key === '(';
  const isClause = NEVER_A_NAME.has(token.key) || (isClauseWord(token) && parser.peek(1).key === 'BY');
  if (!isName(token) || (isClause && !(isCall && CALLABLE_CLAUSE_WORDS.has(token.key)))) {
    throw parser.unexpected('an expression');
  }
  const operand =
    parseKeywordForm(parser) ?? (isCall ? expandCall(parser, parseCall(parser)) : parseIdentifier(parser));
  if (operand.kind !== 'call') return operand;
  if (parser.dialect === 'analytics-engine') return fromAnalyticsEngine(operand);
  return withCurrentDatabase(parser.isZoned ? inSessionZone(operand) : operand, parser.database);
}

function parseBracketed(parser: Parser, at: number): Expression {
  if (seesQuery(parser)) return { kind: 'subquery', query: parseSubquery(parser), at };
  const elements = parser.listUntil(')', () => parser.aliased());
  const only = elements.length === 1 && parser.peek(-2).key !== ',' ? elements[0] : undefined;
  return only ?? call('tuple', elements, at);
}

function parseIdentifier(parser: Parser): Expression {
  const { at } = parser;
  const parts: [string, ...string[]] = [parser.next().text];
  while (parser.sees('.') && (isName(parser.peek(1)) || parser.peek(1).key === '*')) {
    parser.next();
    const qualifier =
      parts.length === 1 || (parts.length === 2 && isDatabaseName(parser, parts[0]))
        ? parts.at(-1)
        : undefined;
    if (qualifier !== undefined && parser.take('*')) return parseStar(parser, qualifier, at);
    if (qualifier !== undefined && seesColumns(parser)) return parseColumns(parser, qualifier, at);
    parts.push(parser.name('a name after "."'));
  }
  return parser.fullNames.note({ kind: 'identifier', parts, at });
}

const isDatabaseName = ({ database }: Parser, name: string): boolean =>
  name === DEFAULT_DATABASE || name === database || isSystemDatabase(name);

function withCurrentDatabase(node: Call, database: string | undefined): Call {
  if (database === undefined || !/^current_?database$/i.test(node.name)) return node;
  return { ...call('toString', [stringLiteral(database, node.at)], node.at), original: node };
}

/** Which day it is depends on the zone, whose rules the engine has. */
function inSessionZone(node: Call): Call {
  const name = findFunction(node.name)?.name;
  if (node.args.length > 0 || !(name === 'today' || name === 'current_date' || name === 'yesterday'))
    return node;
  const { at } = node;
  const today = call('toDate', [call('now', [], at)], at);
  return {
    ...(name === 'yesterday' ? call('minus', [today, numberLiteral('1', at)], at) : today),
    original: node,
  };
}
