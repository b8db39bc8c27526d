/** Turns tests of tuples, and choices between conditions, into the plain conditions that follow from them. */

import { type Call, call, type Expression } from '../sql/syntax.js';
import { type Constants, canonicalName } from './constants.js';

/** What an order of tuples says of their first elements. */
const FIRST_ELEMENTS: ReadonlyMap<string, string> = new Map(
  Object.entries({
    less: 'lessOrEquals',
    lessOrEquals: 'lessOrEquals',
    greater: 'greaterOrEquals',
    greaterOrEquals: 'greaterOrEquals',
  }),
);

/** A condition that holds wherever this one does. Undefined if there is no simpler one. */
export function findImplied(condition: Expression, constants: Constants): Expression | undefined {
  if (condition.kind !== 'call') return undefined;
  const name = canonicalName(condition) ?? '';
  if (name === 'if' || name === 'multiIf') return chosenBranch(condition.args, constants);
  const [left, right, third] = condition.args;
  if (!isTuple(left) || left.args.some(isTuple) || right?.kind !== 'call' || third !== undefined)
    return undefined;
  const isAlike = (other: Expression): other is Call =>
    isTuple(other) && other.args.length === left.args.length;
  const eachElement = (test: (element: Expression, position: number) => Expression): Expression =>
    call('and', left.args.map(test), 0);

  if (name === 'in') {
    const isList = /^(tuple|array)$/.test(right.name) && right.args.every(isAlike);
    const rows = (isList ? right.args : [right]) as readonly Call[];
    if (!rows.every(isAlike)) return undefined;
    const valuesAt = (position: number): Expression[] => rows.map(({ args }) => args[position] as Expression);
    return eachElement((element, position) => call('in', [element, call('array', valuesAt(position), 0)], 0));
  }
  if (!isAlike(right)) return undefined;
  if (name === 'equals')
    return eachElement((element, position) => call(name, [element, right.args[position] as Expression], 0));
  const test = FIRST_ELEMENTS.get(name);
  return test === undefined ? undefined : call(test, [left.args[0], right.args[0]] as Expression[], 0);
}

function isTuple(node: Expression | undefined): node is Call {
  return node?.kind === 'call' && node.name === 'tuple' && node.args.length > 1;
}

/** The arguments of `if` or `multiIf` are pairs of a test and a branch, and then the last branch. */
function chosenBranch(args: readonly Expression[], constants: Constants): Expression | undefined {
  for (let position = 0; position + 1 < args.length; position += 2) {
    const truth = constants.truthOf(args[position] as Expression);
    if (truth === undefined) return undefined;
    if (truth) return args[position + 1];
  }
  return args.at(-1);
}
