/**
 * Writes an expression of a SELECT in terms of one stored table. Aliases are written out, each identifier that is left is a
 * built-in column of that table, and whatever else could vary is a `*` or a subquery.
 */
import type { Budget } from '../sql/budget.js';
import { stepsOf } from '../sql/limits.js';
import {
  findAlias,
  hasName,
  type Names,
  type Outline,
  type Scope,
  type Source,
  withName,
} from '../sql/outline.js';
import {
  type Call,
  call,
  type Expression,
  type Identifier,
  type Query,
  withoutAlias,
} from '../sql/syntax.js';
import { canonicalName, isConstant } from './constants.js';

/** Stands for a name that may be a column, but is not the namespace, the time or `index1`. */
export const UNSURE = '?';

export const UNKNOWN: Expression = { kind: 'star', qualifier: undefined, except: [], at: 0 };

/** What lies deeper is taken as unknown. */
const DEPTH_MAX = 250;

/** What a column of one item of FROM stands for. Undefined only if it surely has no such column. */
export type ColumnValue = (source: Source, name: string) => Expression | undefined;

/** A SELECT, and the meaning of its tables' columns. */
interface Frame {
  readonly scope: Scope;
  readonly columnValue: ColumnValue;
}

export const columnNamed = (name: string): Identifier => ({ kind: 'identifier', parts: [name], at: 0 });

export class Inliner {
  readonly #outline: Outline;
  readonly #budget: Budget;
  #stepsLeft: number;
  #depth = 0;

  /** After so many steps, it takes everything as unknown. */
  constructor(outline: Outline, budget: Budget, stepsMax: number) {
    this.#stepsLeft = stepsMax;
    this.#outline = outline;
    this.#budget = budget;
  }

  inline(node: Expression, scope: Scope, columnValue: ColumnValue): Expression {
    return this.#inline(node, { scope, columnValue }, scope, undefined);
  }

  /** Counts work against the limits. False if it is past them, and must be left undone. */
  spend(steps: number): boolean {
    const isAllowed = this.#stepsLeft >= 0 && this.#depth <= DEPTH_MAX;
    this.#budget.spend(isAllowed ? steps + this.#depth / 32 : 1);
    if (isAllowed) this.#stepsLeft -= Math.floor(steps);
    return isAllowed;
  }

  /** Does work one level deeper, or gives UNKNOWN past the limits. */
  within(steps: number, work: () => Expression): Expression {
    if (!this.spend(steps)) return UNKNOWN;
    this.#depth++;
    const result = work();
    this.#depth--;
    return result;
  }

  /** The scope of a query that has no table and no clause, and so gives one row. */
  oneRowScope(query: Query): Scope | undefined {
    if (query.kind !== 'select' || query.from !== undefined || query.orderBy.length > 0) return undefined;
    const { where, groupBy, having, qualify, limit, limitBy } = query;
    return (where ?? groupBy ?? having ?? qualify ?? limit ?? limitBy)
      ? undefined
      : this.#outline.scopes.get(query);
  }

  #inline(node: Expression, frame: Frame, scope: Scope, inAliases: Names | undefined): Expression {
    return this.within(stepsOf(node), () => {
      switch (node.kind) {
        case 'number':
        case 'keyword':
        case 'string':
          return node;
        case 'alias':
          return this.#inline(node.value, frame, scope, withName(inAliases, node.name));
        case 'identifier':
          return this.#outline.commonTableOf.has(node)
            ? UNKNOWN
            : this.#identifier(node, frame, scope, inAliases);
        case 'call':
          return this.#call(node, frame, scope, inAliases);
        case 'subquery':
          return this.#constantOf(node.query, frame) ?? node;
        default:
          return UNKNOWN;
      }
    });
  }

  #call(node: Call, frame: Frame, scope: Scope, inAliases: Names | undefined): Expression {
    const args = node.args.map((arg) => this.#inline(arg, frame, scope, inAliases));
    const [member, set] = args;
    if (set === undefined || !/^(in|notIn)$/.test(canonicalName(node) ?? '')) return { ...node, args };
    if (!this.#mayBeSubquery(node.args[1] as Expression, scope)) return { ...node, args };
    // Beside a subquery, the engine converts the member to the type of the set. So only text beside text is sure.
    const isText = member?.kind === 'identifier' && /^(namespace|index1)$/.test(member.parts[0]);
    return isText && set.kind === 'string' ? { ...node, args: [member, call('array', [set], 0)] } : UNKNOWN;
  }

  /** Whether a node is a subquery, or an alias that may stand for one. */
  #mayBeSubquery(node: Expression, scope: Scope): boolean {
    const value = withoutAlias(node);
    if (value.kind !== 'identifier') return value.kind === 'subquery';
    const [name] = value.parts;
    const aliased = findAlias(scope, name)?.aliases.get(name);
    return aliased !== undefined && /^(subquery|identifier)$/.test(withoutAlias(aliased).kind);
  }

  /** `(SELECT now() - 3600)` is a constant. */
  #constantOf(query: Query, frame: Frame): Expression | undefined {
    const scope = this.oneRowScope(query);
    const [item, second] = scope?.select.items ?? [];
    if (scope === undefined || item === undefined || second !== undefined) return undefined;
    const value = this.#inline(item, frame, scope, undefined);
    return isConstant(value) ? value : undefined;
  }

  #identifier(node: Identifier, frame: Frame, scope: Scope, inAliases: Names | undefined): Expression {
    const [name, second, third] = node.parts;
    const isOwnScope = scope === frame.scope;
    if (second !== undefined)
      return isOwnScope && third === undefined ? this.#qualified(name, second, frame) : UNKNOWN;
    const aliasScope = findAlias(scope, name);
    const isAlias = aliasScope === scope && inAliases?.name !== name;
    if (isOwnScope && !isAlias) {
      const column = this.#bare(name, frame);
      if (column !== undefined) return isHiddenByWith(name, scope) ? UNKNOWN : column;
    }
    const value = aliasScope?.aliases.get(name);
    if (aliasScope === undefined || value === undefined || hasName(inAliases, name)) return UNKNOWN;
    for (let nearer = scope; nearer !== aliasScope; nearer = nearer.parent as Scope) {
      const mayBeColumn = nearer === frame.scope ? this.#bare(name, frame) : nearer.sources[0];
      if (mayBeColumn !== undefined) return UNKNOWN;
    }
    return this.#inline(value, frame, aliasScope, withName(inAliases, name));
  }

  /** In a join, the engine looks for a bare name in the first table before the others. */
  #bare(name: string, { scope, columnValue }: Frame): Expression | undefined {
    for (const source of scope.sources) {
      const value = columnValue(source, name);
      if (value !== undefined) return isArrayJoined(name, scope) ? UNKNOWN : value;
      this.#budget.spend(1);
    }
    return undefined;
  }

  #qualified(qualifier: string, name: string, { scope, columnValue }: Frame): Expression {
    this.#budget.spend(scope.sources.length / 16);
    const [source, namesake] = scope.sources.filter((each) => each.qualifier === qualifier);
    if (source === undefined || namesake !== undefined || this.#outline.allAliases.has(qualifier))
      return UNKNOWN;
    // The engine prefers a column `usage.timestamp` to the column `timestamp` of a table `usage`.
    const dotted = columnValue(source, `${qualifier}.${name}`);
    const isDotted = dotted !== undefined && !(dotted.kind === 'identifier' && dotted.parts[0] === UNSURE);
    return isDotted || isArrayJoined(name, scope) ? UNKNOWN : (columnValue(source, name) ?? UNKNOWN);
  }
}

/** The alias of an outer SELECT gives way to a column. One in its WITH may not. */
function isHiddenByWith(name: string, { parent }: Scope): boolean {
  for (let scope = findAlias(parent, name); scope !== undefined; scope = findAlias(scope.parent, name)) {
    if (scope.select.with.some(({ kind }) => kind !== 'common-table')) return true;
  }
  return false;
}

/** After ARRAY JOIN, a column's name stands for one element. */
function isArrayJoined(name: string, { select }: Scope): boolean {
  return select.joins.some(
    (join) =>
      join.kind === 'array-join' &&
      join.arrays.some((array) => array.kind === 'identifier' && array.parts.includes(name)),
  );
}
