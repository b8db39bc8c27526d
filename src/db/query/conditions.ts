/**
 * Which conditions of a SELECT can bound one of its tables. Outer joins invent rows, so they must be ruled out
 * before a condition counts.
 */
import type { Budget } from '../sql/budget.js';
import type { Outline, Reference, Scope, Source } from '../sql/outline.js';
import type { Expression, Join, TableName } from '../sql/syntax.js';
import { type ColumnValue, columnNamed, Inliner, UNKNOWN } from './inliner.js';

/** The built-in column that a name of the table stands for. Undefined only if it surely has no such name. */
export type ColumnOf = (name: string) => string | undefined;

/** Aliases can refer to aliases, and so multiply a tree. Past this, for one table, the rest is taken as unknown. */
const STEPS_MAX = 300_000;

/** Conditions that every row of the table must pass to count, as an `Inliner` writes them. */
export function conditionsOn(
  table: Reference<TableName>,
  outline: Outline,
  columnOf: ColumnOf,
  budget: Budget,
): Expression[] {
  const { scope } = table;
  budget.spend(scope.select.joins.length);
  const inliner = new Inliner(outline, budget, STEPS_MAX);
  const columnValue = columnValueOf(table, columnOf);
  return filtersOf(sourceOf(table), scope).map((condition) => inliner.inline(condition, scope, columnValue));
}

/** One expression of the table's SELECT, in the form that `conditionsOn` gives. */
export function inlineCondition(
  expression: Expression,
  table: Reference<TableName>,
  outline: Outline,
  columnOf: ColumnOf,
  budget: Budget,
): Expression {
  return new Inliner(outline, budget, STEPS_MAX).inline(
    expression,
    table.scope,
    columnValueOf(table, columnOf),
  );
}

function columnValueOf({ node }: Reference<TableName>, columnOf: ColumnOf): ColumnValue {
  return (source, name) => {
    if (source.table !== node) return UNKNOWN;
    const column = columnOf(name);
    return column === undefined ? undefined : columnNamed(column);
  };
}

export function sourceOf({ node, scope }: Reference<TableName>): Source {
  return scope.sources.find(({ table }) => table === node) as Source;
}

/** The ON and the WHERE that each row of an item of FROM must pass to count. */
export function filtersOf(source: Source, scope: Scope): Expression[] {
  const { own } = joinsOf(source, scope);
  const { where } = scope.select;
  return [
    ...(own?.on !== undefined && (isInner(own) || isPlainLeft(own)) ? [own.on] : []),
    ...(where !== undefined && isKeptAsItIs(source, scope) ? [where] : []),
  ];
}

/** The join that brings in an item of FROM, unless it is the first, and those after it. */
export function joinsOf({ table }: Source, { select }: Scope): { own: Join | undefined; later: Join[] } {
  const joins = select.joins.filter((join) => join.kind === 'join');
  const position = joins.findIndex((join) => join.table === table);
  return { own: joins[position], later: joins.slice(position + 1) };
}

/** Whether leaving out one of its rows only takes away the joined rows that have it. */
export function isKeptAsItIs(source: Source, scope: Scope): boolean {
  const { own, later } = joinsOf(source, scope);
  return (own === undefined || isInner(own)) && later.every(keepsLeftRows);
}

export function isInner({ side, strictness = 'ALL' }: Join): boolean {
  return (side === 'INNER' || side === 'CROSS' || side === 'COMMA') && strictness === 'ALL';
}

export function isPlainLeft({ side, strictness = 'ALL' }: Join): boolean {
  return side === 'LEFT' && strictness === 'ALL';
}

/** Whether each row on the left gives the same result with or without the other rows on the left. */
export function keepsLeftRows(join: Join): boolean {
  return isInner(join) || join.side === 'LEFT';
}
