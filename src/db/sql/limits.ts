import { TallyhouseError } from '../../base/errors/tallyhouse-error.js';
import { byteSize, count } from '../../base/errors/wording.js';
import type { Budget } from './budget.js';
import { SqlError } from './sql-error.js';
import { childrenOf, type SyntaxNode } from './walk.js';

export const SQL_BYTES_MAX = 1024 * 1024;
export const NAME_LENGTH_MAX = 1024;
/** Brackets, subqueries and prefix operators inside one another. It bounds the parser's recursion. */
export const NESTING_MAX = 200;
/** The height of the tree, where `a + b + c` has two levels. It bounds every other recursion. */
const HEIGHT_MAX = 1000;
export const NODES_MAX = 200_000;
/** Each name of a table costs a scan of its own. */
export const TABLES_MAX = 256;
export const LAMBDA_PARAMETERS_MAX = 32;

/** The engine repeats the steps of a `*` for each column. */
const TRANSFORM_STEPS = 100;

export function requireSqlSize(bytes: number): void {
  if (bytes <= SQL_BYTES_MAX) return;
  throw new TallyhouseError(
    'too-large',
    `A statement may have ${byteSize(SQL_BYTES_MAX)}, parameters included.`,
  );
}

export function tooManyNodes(at: number): SqlError {
  return new SqlError(`The statement has more than ${count(NODES_MAX)} parts.`, at);
}

/** What it costs to visit a node and to print it, without its children. */
export function stepsOf(node: SyntaxNode): number {
  if (node.kind === 'string') return 1 + node.value.length / 8;
  if (node.kind === 'identifier') return node.parts.reduce((steps, part) => steps + 1 + part.length / 8, 0);
  if (node.kind === 'star')
    return 1 + node.except.length + (node.transform === undefined ? 0 : TRANSFORM_STEPS);
  // A SELECT has many clauses, and a union may list as many SELECTs.
  return node.kind === 'select' ? 20 : 1;
}

/** A shared subtree counts each time it is used, as with the first operand of BETWEEN. */
export function requireTreeSize(root: SyntaxNode, budget: Budget): void {
  const stack: [SyntaxNode, number][] = [[root, 1]];
  for (let nodes = 1, top = stack.pop(); top !== undefined; nodes++, top = stack.pop()) {
    const [node, height] = top;
    budget.spend(stepsOf(node));
    if (nodes > NODES_MAX) throw tooManyNodes(root.at);
    if (height > HEIGHT_MAX) throw new SqlError(`The expression is over ${HEIGHT_MAX} levels deep.`, node.at);
    for (const child of childrenOf(node)) stack.push([child, height + 1]);
  }
}
