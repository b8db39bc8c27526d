import type { Expression, Ordering, Query, Select, StarStep, TableExpression, Window } from './syntax.js';

export type SyntaxNode = Expression | Query;

function present<T>(...items: (T | undefined)[]): T[] {
  return items.filter((item) => item !== undefined);
}

function expressionsOfOrdering(ordering: Ordering): Expression[] {
  return [ordering.value, ...(ordering.fill ?? []).map(([, value]) => value)];
}

function expressionsOfWindow(window: Window): Expression[] {
  const offsets = [window.frame?.from.offset, window.frame?.to.offset];
  return [
    ...window.partitionBy,
    ...window.orderBy.flatMap(expressionsOfOrdering),
    ...offsets.filter((offset) => typeof offset === 'object'),
  ];
}

function expressionsOfStep(step: StarStep): readonly Expression[] {
  if (step.kind === 'except') return [];
  return step.kind === 'apply' ? [step.lambda] : step.items;
}

/** Every expression that stands directly in one of the clauses of `select`. */
export function expressionsOf(select: Select): Expression[] {
  const { limit, limitBy } = select;
  return [
    ...select.with.filter((item) => item.kind !== 'common-table'),
    ...select.items,
    ...((select.from?.kind === 'table' && select.from.generator?.args) || []),
    ...select.joins.flatMap((join) =>
      join.kind === 'join' ? (join.using ?? present(join.on)) : join.arrays,
    ),
    ...present(select.where, select.having, select.qualify),
    ...(select.groupBy?.lists.flat() ?? []),
    ...select.windows.flatMap(([, window]) => expressionsOfWindow(window)),
    ...select.orderBy.flatMap(expressionsOfOrdering),
    ...(select.interpolate ?? []).flatMap(([column, value]) => present(column, value)),
    ...present(limitBy?.count, limitBy?.offset, limit?.count, limit?.offset),
    ...(limitBy?.by ?? []),
  ];
}

export function tablesOf(select: Select): TableExpression[] {
  return [
    ...present(select.from),
    ...select.joins.flatMap((join) => (join.kind === 'join' ? [join.table] : [])),
  ];
}

/** The expressions inside `expression`, short of any subquery. */
export function operandsOf(expression: Expression): readonly Expression[] {
  if (expression.kind === 'alias') return [expression.value];
  if (expression.kind === 'lambda') return [expression.body];
  if (expression.kind === 'star') return expression.transform?.steps.flatMap(expressionsOfStep) ?? [];
  if (expression.kind !== 'call') return [];
  const { args, parameters, over } = expression;
  if (parameters === undefined && over === undefined) return args;
  return [...(parameters ?? []), ...args, ...(typeof over === 'object' ? expressionsOfWindow(over) : [])];
}

/** The conditions that AND joins in `condition`, or else the condition itself. */
export function termsOf(condition: Expression): Expression[] {
  const isConjunction = condition.kind === 'call' && condition.name === 'and' && condition.args.length > 1;
  return isConjunction ? condition.args.flatMap(termsOf) : [condition];
}

export function childrenOf(node: SyntaxNode): readonly SyntaxNode[] {
  if (node.kind === 'subquery') return [node.query];
  if (node.kind === 'compound') return [node.first, ...node.rest.map(([, query]) => query)];
  if (node.kind !== 'select') return operandsOf(node);
  return [
    ...node.with.flatMap((item) => (item.kind === 'common-table' ? [item.query] : [])),
    ...tablesOf(node).flatMap((table) => (table.kind === 'derived' ? [table.query] : [])),
    ...expressionsOf(node),
  ];
}

/** `node` and everything under it, in no particular order. */
export function* descendantsOf(node: SyntaxNode): Generator<SyntaxNode> {
  const stack = [node];
  for (let top = stack.pop(); top !== undefined; top = stack.pop()) {
    yield top;
    for (const child of childrenOf(top)) stack.push(child);
  }
}
