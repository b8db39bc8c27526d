/** `WITH x -> x * 1.19 AS gross`. Each call is written out, so the engine never gets a function's name from a statement. */

import { count } from '../../base/errors/wording.js';
import type { Parser } from './cursor.js';
import { findFunction } from './functions.js';
import { requireTreeSize } from './limits.js';
import { SqlError } from './sql-error.js';
import { elementOf, substitute } from './substitute.js';
import { type Call, call, type Expression, identifier, type Lambda } from './syntax.js';

export function defineLambda(parser: Parser, name: string, lambda: Lambda): void {
  requireTreeSize(lambda, parser.budget);
  parser.withNames.define(name, lambda);
}

/** Writes out a call of a named lambda, and a function's name that stands for a lambda. Any other call stays as it is. */
export function expandCall(parser: Parser, written: Call): Call {
  const node = withLambdaForName(parser, written);
  const lambda = parser.withNames.findLambda(node.name);
  if (lambda === undefined) return node;
  const { name, args, at } = node;
  const isPlain =
    args[0]?.kind !== 'lambda' && !(node.parameters || node.isDistinct || node.nulls || node.over);
  if (!isPlain || args.length !== lambda.parameters.length)
    throw new SqlError(`${name} takes ${count(lambda.parameters.length, 'argument')}.`, at);
  const values = new Map(lambda.parameters.map((parameter, position) => [parameter, args[position]]));
  const body = substitute(
    lambda.body,
    ({ parts: [first, ...path] }) => {
      const value = values.get(first);
      return value && elementOf(value, path);
    },
    'A named lambda',
    parser.budget,
  );
  // Only a call can be named after another, and a bare number in GROUP BY would be a position.
  const value = lambda.body.kind === 'call' ? (body as Call) : call('identity', [body], at);
  return { ...value, original: written };
}

/** `arrayMap(lower, paths)` is `arrayMap(x -> lower(x), paths)`. */
function withLambdaForName(parser: Parser, node: Call): Call {
  const [first, ...rest] = node.args;
  if (first?.kind !== 'identifier' || first.parts.length > 1 || rest.length === 0) return node;
  const outer = findFunction(node.name);
  const [name] = first.parts;
  const named = parser.withNames.findLambda(name);
  if (!outer?.takesLambda || (named ?? findFunction(name)) === undefined) return node;
  const takesLimit = /Partial|TopK|BottomK/.test(outer.name);
  const length = outer.name.startsWith('map') ? 2 : Math.max(1, rest.length - Number(takesLimit));
  // These are the engine's names, which show in the name of a result column.
  const parameters = Array.from({ length }, (_, position) => `__function_ref_arg_${position}`);
  const args = parameters.map((parameter): Expression => identifier([parameter], first.at));
  const body = expandCall(parser, call(name, args, first.at));
  const lambda: Lambda = { kind: 'lambda', parameters, body, at: first.at };
  return { ...node, args: [lambda, ...rest], original: named && node };
}
