import type { Budget } from '../../sql/budget.js';
import { findAlias, type Scope } from '../../sql/outline.js';
import type { Call, Expression } from '../../sql/syntax.js';
import { expressionsOf, operandsOf } from '../../sql/walk.js';

/**
 * Whether a SELECT may make a call that passes the test. An alias of an outer SELECT is computed wherever it is used, so those
 * that it names count too. Its subqueries do not.
 */
export function mayCall(scope: Scope, test: (node: Call) => boolean, budget: Budget): boolean {
  const stack: Expression[] = expressionsOf(scope.select);
  const names = new Set<string>();
  for (let node = stack.pop(); node !== undefined; node = stack.pop()) {
    budget.spend(1);
    if (node.kind === 'call' && test(node)) return true;
    for (const operand of operandsOf(node)) stack.push(operand);
    if (node.kind !== 'identifier' || names.has(node.parts[0])) continue;
    const [name] = node.parts;
    names.add(name);
    for (let outer = findAlias(scope.parent, name); outer; outer = findAlias(outer.parent, name)) {
      const value = outer.aliases.get(name);
      if (value === undefined) return true;
      stack.push(value);
    }
  }
  return false;
}
