/** `*` and `COLUMNS(…)`, with what may follow them: EXCEPT, REPLACE and APPLY. */

import { isName, type Parser, seesQuery } from './cursor.js';
import { expandCall } from './named-lambdas.js';
import { parseLambda } from './parse-call.js';
import { SqlError } from './sql-error.js';
import { type Alias, call, identifier, type Lambda, type Star, type StarStep } from './syntax.js';

/** Each step may build on the last, so they count as the height of an expression does. */
const STEPS_MAX = 32;

/** Starts after the `*`. */
export function parseStar(parser: Parser, qualifier: string | undefined, at: number, pattern?: string): Star {
  const except: string[] = [];
  const steps: StarStep[] = [];
  for (;;) {
    if (steps.length > STEPS_MAX)
      throw new SqlError(`"*" may have ${STEPS_MAX} of EXCEPT, REPLACE and APPLY.`, at);
    if (takeExcept(parser)) {
      const isBracketed = parser.take('(');
      if (parser.peek().kind === 'string') {
        steps.push({ kind: 'except', pattern: parser.next().text });
        if (isBracketed) parser.expect(')');
      } else {
        const column = (): string => parser.columnName();
        for (const name of isBracketed ? parser.listUntil(')', column) : [column()]) except.push(name);
      }
    } else if (parser.take('REPLACE')) {
      const item = (): Alias => parseReplacement(parser);
      steps.push({ kind: 'replace', items: parser.take('(') ? parser.listUntil(')', item) : [item()] });
    } else if (parser.take('APPLY')) steps.push({ kind: 'apply', lambda: parseApplied(parser) });
    else break;
  }
  const star: Star = { kind: 'star', qualifier, except, at };
  return pattern === undefined && steps.length === 0 ? star : { ...star, transform: { pattern, steps } };
}

export const seesColumns = (parser: Parser): boolean => parser.sees('COLUMNS', '(');

export function parseColumns(parser: Parser, qualifier: string | undefined, at: number): Star {
  parser.expect('COLUMNS', '(');
  const pattern = parser.string("a pattern in quotes, such as '^usage'");
  parser.expect(')');
  return parseStar(parser, qualifier, at, pattern);
}

function takeExcept(parser: Parser): boolean {
  const isSetOperation =
    seesQuery(parser, 1) || seesQuery(parser, 2) || ['ALL', 'DISTINCT'].includes(parser.peek(1).key);
  return !isSetOperation && parser.take('EXCEPT');
}

function parseReplacement(parser: Parser): Alias {
  const value = parser.expression();
  const { at } = parser;
  parser.expect('AS');
  return { kind: 'alias', name: parser.columnName(), value, at };
}

/** `sum`, `quantile(0.9)` or a lambda, with or without brackets. Each is kept as a lambda, so it is checked as any call is. */
function parseApplied(parser: Parser): Lambda {
  const isBracketed =
    !(isName(parser.peek(1)) && parser.sees('(') && parser.peek(3).key === '->') && parser.take('(');
  const lambda = parseLambda(parser) ?? parseAppliedName(parser);
  if (isBracketed) parser.expect(')');
  if (lambda.parameters.length !== 1) throw new SqlError('The lambda of APPLY has one parameter.', lambda.at);
  return lambda;
}

function parseAppliedName(parser: Parser): Lambda {
  const { at } = parser;
  const name = parser.name('a function or a lambda');
  const parameters = parser.take('(') ? parser.listUntil(')', () => parser.expression()) : undefined;
  const body = expandCall(parser, { ...call(name, [identifier(['_column'], at)], at), parameters });
  return { kind: 'lambda', parameters: ['_column'], body, at };
}
