import { isName, type Parser, parseSubquery, seesQuery } from './cursor.js';
import { parseWindow } from './parse-ordering.js';
import type { Call, Expression, Lambda } from './syntax.js';

/** `name(args)`, `name(parameters)(args)`, and what may follow an aggregate. */
export function parseCall(parser: Parser): Call {
  const { at } = parser;
  let name = parser.next().text;
  let list = parseArguments(parser);
  let parameters: Expression[] | undefined;
  if (parser.sees('(') && !list.isDistinct) {
    parameters = list.args;
    list = parseArguments(parser);
  }
  const { isDistinct } = list;
  const countsRows = /^count(if)?$/i.test(name) && !isDistinct;
  const args = list.args.filter((arg) => !(countsRows && arg.kind === 'star'));

  const filtered = parser.take('FILTER', '(');
  if (filtered) {
    parser.expect('WHERE');
    args.push(parser.expression());
    parser.expect(')');
    name += isDistinct ? 'DistinctIf' : 'If';
  }
  let nulls: Call['nulls'];
  if (parser.take('RESPECT', 'NULLS')) nulls = 'RESPECT NULLS';
  else if (parser.take('IGNORE', 'NULLS')) nulls = 'IGNORE NULLS';
  let over: Call['over'];
  if (parser.take('OVER')) over = parser.sees('(') ? parseWindow(parser) : parser.name('a window');
  return { kind: 'call', name, args, parameters, isDistinct: isDistinct && !filtered, nulls, over, at };
}

function parseArguments(parser: Parser): { args: Expression[]; isDistinct: boolean } {
  parser.expect('(');
  const { at } = parser;
  if (seesQuery(parser))
    return { args: [{ kind: 'subquery', query: parseSubquery(parser), at }], isDistinct: false };
  const isQuantifier = parser.peek(1).key !== ')' && parser.peek(1).key !== ',';
  const isDistinct = isQuantifier && parser.takeOneOf('DISTINCT', 'ALL') === 'DISTINCT';
  const lambda = parseLambda(parser);
  if (lambda !== undefined && !parser.sees(')')) parser.expect(',');
  const args = parser.listUntil(')', () => parser.aliased());
  return { args: lambda === undefined ? args : [lambda, ...args], isDistinct };
}

/** `x -> …`, `x, y -> …` or `(x, y) -> …`. In a call, a lambda is only ever the first argument. */
export function parseLambda(parser: Parser): Lambda | undefined {
  const { at } = parser;
  const isBracketed = parser.sees('(');
  let distance = isBracketed ? 1 : 0;
  while (isName(parser.peek(distance)) && parser.peek(distance + 1).key === ',') distance += 2;
  if (!isName(parser.peek(distance++))) return undefined;
  if (isBracketed && parser.peek(distance++).key !== ')') return undefined;
  if (parser.peek(distance).key !== '->') return undefined;

  parser.take('(');
  const parameters = parser.list(() => parser.name('a parameter'));
  parser.take(')');
  parser.expect('->');
  return { kind: 'lambda', parameters, body: parser.expression(), at };
}
