import { bytesOf } from '../../base/engine/quote.js';
import type { Budget } from './budget.js';
import { SqlError } from './sql-error.js';
import { call, type Expression, type Identifier, identifier, stringLiteral } from './syntax.js';

/**
 * Puts other expressions in the place of an expression's names. `replace` gives undefined for a name that stays. Lambdas get
 * new parameters, so that they cannot capture a name of a replacement. `what` names the expression in a refusal.
 */
export function substitute(
  expression: Expression,
  replace: (name: Identifier) => Expression | undefined,
  what: string,
  budget: Budget,
): Expression {
  const visit = (node: Expression, renamed: ReadonlyMap<string, string>): Expression => {
    budget.spend(1);
    switch (node.kind) {
      case 'identifier': {
        const [first, ...rest] = node.parts;
        const parameter = renamed.get(first);
        return parameter === undefined ? (replace(node) ?? node) : { ...node, parts: [parameter, ...rest] };
      }
      case 'lambda': {
        budget.spend(renamed.size + node.parameters.length);
        const parameters = node.parameters.map((_, position) => `_p${node.at}_${renamed.size + position}`);
        const pairs = node.parameters.map(
          (name, position) => [name, parameters[position] as string] as const,
        );
        return { ...node, parameters, body: visit(node.body, new Map([...renamed, ...pairs])) };
      }
      case 'call': {
        if (node.over !== undefined) throw new SqlError(`${what} may have no window.`, node.at);
        const each = (operand: Expression): Expression => visit(operand, renamed);
        return { ...node, args: node.args.map(each), parameters: node.parameters?.map(each) };
      }
      case 'subquery':
      case 'alias':
      case 'star':
        throw new SqlError(`${what} may have no subquery, alias or "*".`, node.at);
      default:
        return node;
    }
  };
  return visit(expression, new Map());
}

/** `value.a.b`, for a value that need not be a name. */
export function elementOf(value: Expression, path: readonly string[]): Expression {
  const { at } = value;
  if (value.kind === 'identifier' && path.length > 0) return identifier([...value.parts, ...path], at);
  return path.reduce<Expression>(
    (tuple, name) => call('tupleElement', [tuple, stringLiteral(bytesOf(name), at)], at),
    value,
  );
}
