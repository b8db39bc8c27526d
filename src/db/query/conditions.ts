/**
 * Which conditions of a query can bound one of its tables, and what their names mean there. Aliases hide
 * columns, and outer joins invent rows, so both must be ruled out before a name counts as a column.
 */
import type { Budget } from '../sql/budget.js';
import { stepsOf } from '../sql/limits.js';
import {
  findAlias,
  hasName,
  type Names,
  type Outline,
  type Reference,
  type Scope,
  withName,
} from '../sql/outline.js';
import type { Expression, Identifier, Join, TableName } from '../sql/syntax.js';

/** The built-in column that a name of the table stands for. Undefined only if it surely has no such name. */
export type ColumnOf = (name: string) => string | undefined;

/** Stands for a name that may be a column, but is not the namespace, the time or `index1`. */
export const UNSURE = '?';

/** Aliases can refer to aliases, and so multiply a tree. Past these limits, for one table, the rest is taken as unknown. */
const STEPS_MAX = 300_000;
const DEPTH_MAX = 250;

const UNKNOWN: Expression = { kind: 'star', qualifier: undefined, except: [], at: 0 };

/**
 * Conditions that every row of the table must pass to count. Aliases are written out, each identifier is a
 * built-in column of this table, and whatever else could vary is a `*`.
 */
export function conditionsOn(
  table: Reference<TableName>,
  outline: Outline,
  columnOf: ColumnOf,
  budget: Budget,
): Expression[] {
  const { select } = table.scope;
  budget.spend(select.joins.length);
  const joins = select.joins.filter((join) => join.kind === 'join');
  const position = joins.findIndex((join) => join.table === table.node);
  const itsJoin = joins[position];
  const conditions: Expression[] = [];
  const isPlain = itsJoin === undefined || (itsJoin.strictness ?? 'ALL') === 'ALL';
  if (itsJoin?.on !== undefined && isPlain && (itsJoin.side === 'INNER' || itsJoin.side === 'LEFT'))
    conditions.push(itsJoin.on);
  const isKeptAsItIs =
    (itsJoin === undefined || isInner(itsJoin)) && joins.slice(position + 1).every(keepsLeftRows);
  if (select.where !== undefined && isKeptAsItIs) conditions.push(select.where);

  const inliner = new Inliner(table, outline, columnOf, itsJoin === undefined, budget);
  return conditions.map((condition) => inliner.inline(condition, table.scope, undefined, 0));
}

/** One expression of a SELECT that has no joins, in the form that `conditionsOn` gives. */
export function inlineCondition(
  expression: Expression,
  table: Reference<TableName>,
  outline: Outline,
  columnOf: ColumnOf,
  budget: Budget,
): Expression {
  return new Inliner(table, outline, columnOf, true, budget).inline(expression, table.scope, undefined, 0);
}

function isInner({ side, strictness }: Join): boolean {
  return (side === 'INNER' || side === 'CROSS' || side === 'COMMA') && (strictness ?? 'ALL') === 'ALL';
}

/** Whether each row on the left gives the same result with or without the other rows on the left. */
function keepsLeftRows(join: Join): boolean {
  return isInner(join) || join.side === 'LEFT';
}

class Inliner {
  readonly #scope: Scope;
  readonly #columnOf: ColumnOf;
  /** In a join, the engine looks for a bare name in the first table before the others. */
  readonly #takesBareNames: boolean;
  readonly #qualifier: string | undefined;
  readonly #commonTableOf: Outline['commonTableOf'];
  readonly #budget: Budget;
  #steps = 0;

  constructor(
    { node, scope }: Reference<TableName>,
    outline: Outline,
    columnOf: ColumnOf,
    isFirst: boolean,
    budget: Budget,
  ) {
    this.#budget = budget;
    this.#scope = scope;
    this.#columnOf = columnOf;
    this.#takesBareNames = isFirst;
    const qualifier = node.alias ?? node.name;
    const namesakes = scope.sources.filter((source) => source.qualifier === qualifier);
    this.#qualifier = namesakes.length === 1 && !outline.allAliases.has(qualifier) ? qualifier : undefined;
    this.#commonTableOf = outline.commonTableOf;
  }

  inline(node: Expression, scope: Scope, inAliases: Names | undefined, depth: number): Expression {
    const steps = stepsOf(node);
    this.#budget.spend(steps + depth / 32);
    if (this.#steps > STEPS_MAX || depth > DEPTH_MAX) return UNKNOWN;
    this.#steps += node.kind === 'string' ? Math.floor(steps) : 1;
    switch (node.kind) {
      case 'number':
      case 'keyword':
      case 'string':
        return node;
      case 'alias':
        return this.inline(node.value, scope, withName(inAliases, node.name), depth + 1);
      case 'identifier':
        return this.#commonTableOf.has(node) ? UNKNOWN : this.#identifier(node, scope, inAliases, depth);
      case 'call':
        return { ...node, args: node.args.map((arg) => this.inline(arg, scope, inAliases, depth + 1)) };
      default:
        return UNKNOWN;
    }
  }

  #identifier(node: Identifier, scope: Scope, inAliases: Names | undefined, depth: number): Expression {
    const [name, second, third] = node.parts;
    const isTableScope = scope === this.#scope;
    if (second !== undefined) {
      if (!isTableScope || name !== this.#qualifier || third !== undefined) return UNKNOWN;
      // The engine prefers a column `usage.timestamp` to the column `timestamp` of a table `usage`.
      const isDottedName = (this.#columnOf(`${name}.${second}`) ?? UNSURE) !== UNSURE;
      return isDottedName ? UNKNOWN : this.#column(second);
    }
    const aliasScope = findAlias(scope, name);
    if (aliasScope === undefined || (aliasScope === scope && inAliases?.name === name)) {
      const isShadowed = findAlias(scope.parent, name) !== undefined;
      return isTableScope && this.#takesBareNames && !isShadowed ? this.#column(name) : UNKNOWN;
    }
    const value = aliasScope.aliases.get(name);
    if (value === undefined || hasName(inAliases, name) || this.#mayBeColumn(name, scope, aliasScope))
      return UNKNOWN;
    return this.inline(value, aliasScope, withName(inAliases, name), depth + 1);
  }

  /** Whether a table nearer than `aliasScope` might have a column of this name. */
  #mayBeColumn(name: string, from: Scope, aliasScope: Scope): boolean {
    for (let scope = from; scope !== aliasScope; scope = scope.parent as Scope) {
      const lacksIt =
        scope === this.#scope && scope.sources.length === 1 && this.#columnOf(name) === undefined;
      if (scope.sources.length > 0 && !lacksIt) return true;
    }
    return false;
  }

  #column(name: string): Expression {
    const column = this.#columnOf(name);
    return column === undefined ? UNKNOWN : { kind: 'identifier', parts: [column], at: 0 };
  }
}
