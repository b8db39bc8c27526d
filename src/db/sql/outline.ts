/** The first half of the checker: what can be known about a query without knowing any table. */
import { Budget } from './budget.js';
import { checkCall, makesState } from './check-call.js';
import { LAMBDA_PARAMETERS_MAX, TABLES_MAX } from './limits.js';
import { SqlError } from './sql-error.js';
import {
  type CommonTable,
  type Expression,
  type Identifier,
  type Query,
  type Select,
  type Star,
  type TableExpression,
  type TableName,
  withoutAlias,
} from './syntax.js';
import { expressionsOf, operandsOf, tablesOf } from './walk.js';

/** One item of FROM. It is a stored table if it has no `query`. */
export interface Source {
  readonly table: TableExpression;
  readonly qualifier: string | undefined;
  readonly query: Query | undefined;
}

/** The names of one SELECT. As in ClickHouse, an alias holds in all of its clauses, and hides a column. */
export interface Scope {
  readonly select: Select;
  readonly parent: Scope | undefined;
  readonly commonTables: Map<string, CommonTable>;
  /** Undefined for a name whose value cannot be written in its place. */
  readonly aliases: Map<string, Expression | undefined>;
  readonly sources: Source[];
}

export interface Reference<Node> {
  readonly node: Node;
  readonly scope: Scope;
  /** The aliases that it is part of. Inside `f(x) AS x`, `x` is the column. */
  readonly inAliases: Names | undefined;
}

/** An immutable stack of names, as a linked list. */
export interface Names {
  readonly name: string;
  readonly rest: Names | undefined;
  readonly depth: number;
}

export function withName(rest: Names | undefined, name: string): Names {
  return { name, rest, depth: 1 + (rest?.depth ?? 0) };
}

export function hasName(names: Names | undefined, name: string): boolean {
  for (let link = names; link !== undefined; link = link.rest) if (link.name === name) return true;
  return false;
}

export interface Outline {
  readonly scopes: Map<Select, Scope>;
  readonly storedTables: Reference<TableName>[];
  readonly identifiers: Reference<Identifier>[];
  readonly stars: Reference<Star>[];
  /** The table names, and the names after IN, that mean a common table expression. */
  readonly commonTableOf: Map<TableName | Identifier, CommonTable>;
  readonly allAliases: Set<string>;
  /** Whether it calls a function such as `rand`, so that two runs may differ. */
  isRandom: boolean;
  /** Whether one of its common table expressions may read itself. */
  isRecursive: boolean;
  /** Whether it makes an aggregate's state, such as a bitmap. */
  hasStates: boolean;
}

/** An outline while it is being made. */
interface Outlining extends Outline {
  readonly budget: Budget;
}

/** Checks every call against the allow-list, and finds out which scope each name belongs to. */
export function buildOutline(query: Query, budget: Budget = new Budget()): Outline {
  const outline: Outlining = {
    budget,
    scopes: new Map(),
    storedTables: [],
    identifiers: [],
    stars: [],
    commonTableOf: new Map(),
    allAliases: new Set(),
    isRandom: false,
    isRecursive: false,
    hasStates: false,
  };
  visitQuery(outline, query, undefined, undefined);
  return outline;
}

export function firstSelectOf(query: Query): Select {
  return query.kind === 'select' ? query : firstSelectOf(query.first);
}

function visitQuery(
  outline: Outlining,
  query: Query,
  parent: Scope | undefined,
  lambda: Names | undefined,
  afterFirst?: () => void,
): void {
  if (query.kind === 'select') {
    visitSelect(outline, query, parent, lambda);
    return;
  }
  visitQuery(outline, query.first, parent, lambda);
  afterFirst?.();
  const shared = shareWithClause(outline.scopes.get(firstSelectOf(query)) as Scope);
  for (const [, later] of query.rest) visitQuery(outline, later, shared, lambda);
}

/** The WITH of a union's first SELECT holds for the others too. */
function shareWithClause(first: Scope): Scope {
  const names = first.select.with.flatMap((item) => (item.kind === 'alias' ? [item.name] : []));
  return { ...first, aliases: new Map(names.map((name) => [name, first.aliases.get(name)])), sources: [] };
}

function visitSelect(
  outline: Outlining,
  select: Select,
  parent: Scope | undefined,
  lambda: Names | undefined,
): void {
  const scope: Scope = { select, parent, commonTables: new Map(), aliases: new Map(), sources: [] };
  outline.scopes.set(select, scope);
  // A table in WITH or FROM sees the aliases around it, but not the columns of its neighbours.
  const aroundTables: Scope = { ...scope, sources: [] };
  for (const item of select.with) {
    if (item.kind !== 'common-table') continue;
    if (scope.commonTables.has(item.name)) throw new SqlError('WITH defines this name twice.', item.at);
    const define = (): void => void scope.commonTables.set(item.name, item);
    outline.isRecursive ||= item.isRecursive;
    visitQuery(outline, item.query, aroundTables, lambda, item.isRecursive ? define : undefined);
    define();
  }
  for (const table of tablesOf(select)) {
    if (table.kind === 'derived') visitQuery(outline, table.query, aroundTables, lambda);
    scope.sources.push(resolveSource(outline, table, scope));
  }
  for (const expression of expressionsOf(select))
    visitExpression(outline, expression, scope, undefined, lambda);
  // After ARRAY JOIN a name stands for one element, not for the array.
  for (const array of select.joins.flatMap((join) => (join.kind === 'array-join' ? join.arrays : []))) {
    const name =
      array.kind === 'identifier' ? array.parts[0] : array.kind === 'alias' ? array.name : undefined;
    if (name !== undefined && (array.kind === 'alias' || findAlias(scope, name)))
      scope.aliases.set(name, undefined);
  }
}

/** The nearest scope in which `name` is an alias. */
export function findAlias(scope: Scope | undefined, name: string): Scope | undefined {
  return scope === undefined || scope.aliases.has(name) ? scope : findAlias(scope.parent, name);
}

function findCommonTable(scope: Scope | undefined, name: string): CommonTable | undefined {
  return scope && (scope.commonTables.get(name) ?? findCommonTable(scope.parent, name));
}

function resolveSource(outline: Outline, table: TableExpression, scope: Scope): Source {
  if (table.kind === 'table') table.generator?.args.forEach(requireConstant);
  if (table.kind === 'derived') return { table, qualifier: table.alias, query: table.query };
  const commonTable = table.database !== undefined ? undefined : findCommonTable(scope, table.name);
  if (commonTable !== undefined) outline.commonTableOf.set(table, commonTable);
  else if (outline.storedTables.push({ node: table, scope, inAliases: undefined }) > TABLES_MAX) {
    throw new SqlError(
      `A statement may name ${TABLES_MAX} tables. Use _all with namespace IN (…).`,
      table.at,
    );
  }
  return { table, qualifier: table.alias ?? table.name, query: commonTable?.query };
}

/** In a table function's arguments the engine could take a name for that of a table or a file. */
function requireConstant(node: Expression): void {
  if (!['number', 'string', 'keyword', 'call'].includes(node.kind))
    throw new SqlError('A table function takes constants, with no name or subquery in them.', node.at);
  operandsOf(node).forEach(requireConstant);
}

function visitExpression(
  outline: Outlining,
  node: Expression,
  scope: Scope,
  outerAliases: Names | undefined,
  outerLambda: Names | undefined,
): void {
  let inAliases = outerAliases;
  let lambda = outerLambda;
  if (node.kind === 'identifier') {
    // Lambdas may be nested deeply, each with many parameters.
    outline.budget.spend(1 + (lambda?.depth ?? 0) / 16);
    const isColumn = !hasName(lambda, node.parts[0]) && !outline.commonTableOf.has(node);
    if (isColumn) outline.identifiers.push({ node, scope, inAliases });
  } else if (node.kind === 'star') {
    outline.stars.push({ node, scope, inAliases });
  } else if (node.kind === 'subquery') {
    visitQuery(outline, node.query, scope, lambda);
  } else if (node.kind === 'alias') {
    const isPlain = !scope.aliases.has(node.name) && lambda === undefined;
    scope.aliases.set(node.name, isPlain ? node.value : undefined);
    outline.allAliases.add(node.name);
    inAliases = withName(inAliases, node.name);
  } else if (node.kind === 'lambda') {
    if (node.parameters.length > LAMBDA_PARAMETERS_MAX) {
      throw new SqlError(`A lambda may have ${LAMBDA_PARAMETERS_MAX} parameters.`, node.at);
    }
    for (const name of node.parameters) lambda = withName(lambda, name);
  } else if (node.kind === 'call') {
    outline.budget.spend(2);
    const { name, isRandom } = checkCall(node);
    outline.isRandom ||= isRandom;
    outline.hasStates ||= makesState(name, node);
    if (name === 'in' || name === 'notIn') noteTableAfterIn(outline, node.args[1], scope);
  }
  for (const operand of operandsOf(node)) visitExpression(outline, operand, scope, inAliases, lambda);
  if (node.kind !== 'star') return;
  // The engine puts what REPLACE gives into the other clauses too, by rules of its own.
  for (const step of node.transform?.steps ?? [])
    for (const { name } of step.kind === 'replace' ? step.items : []) scope.aliases.set(name, undefined);
}

function noteTableAfterIn(outline: Outline, set: Expression | undefined, scope: Scope): void {
  const name = set && withoutAlias(set);
  if (name?.kind !== 'identifier' || name.parts.length > 1) return;
  const commonTable = findCommonTable(scope, name.parts[0]);
  if (commonTable !== undefined) outline.commonTableOf.set(name, commonTable);
}
