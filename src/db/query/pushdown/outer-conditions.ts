/**
 * Follows a table's rows outward, through HAVING, subqueries, common table expressions and unions, and collects the conditions
 * that they meet on the way. It stops where one row's fate depends on the others, as at a LIMIT or a window.
 */

import type { Budget } from '../../sql/budget.js';
import { firstSelectOf, type Outline, type Reference, type Scope, type Source } from '../../sql/outline.js';
import { call, type Expression, type Query, type Select, type TableName } from '../../sql/syntax.js';
import { filtersOf, isKeptAsItIs, sourceOf } from '../conditions.js';
import { isConstant } from '../constants.js';
import { type ColumnValue, columnNamed, Inliner, UNKNOWN } from '../inliner.js';
import { BUILT_IN_COLUMNS, type TableSchema } from '../table-schema.js';
import { mayCall } from './may-call.js';
import { SelectOutputs } from './select-outputs.js';

/** For the whole statement. It is low, so that this work, which only saves reading, takes little of the budget. */
const STEPS_MAX = 50_000;

/** An item of FROM that reads a query. */
interface Use {
  readonly scope: Scope;
  readonly source: Source;
}

/** What the columns of one item of FROM stand for. */
type Columns = (name: string) => Expression | undefined;

export class OuterConditions {
  readonly #schemas: ReadonlyMap<TableName, TableSchema>;
  readonly #budget: Budget;
  readonly #inliner: Inliner;
  readonly #outputs: SelectOutputs;
  /** Where each SELECT is read. It lacks those that are read by anything but FROM. */
  readonly #uses = new Map<Select, Use[]>();
  readonly #hasOneTypeAt = new Map<Query, Map<number, boolean>>();
  readonly #isRowByRow = new Map<Select, boolean>();

  constructor(outline: Outline, schemas: ReadonlyMap<TableName, TableSchema>, budget: Budget) {
    this.#schemas = schemas;
    this.#inliner = new Inliner(outline, budget, STEPS_MAX);
    this.#budget = budget;
    this.#outputs = new SelectOutputs(outline, schemas, this.#inliner, budget);
    for (const scope of outline.scopes.values()) {
      for (const source of scope.sources) {
        for (const select of source.query === undefined ? [] : selectsOf(source.query)) {
          budget.spend(1);
          const uses = this.#uses.get(select) ?? [];
          uses.push({ scope, source });
          this.#uses.set(select, uses);
        }
      }
    }
    const sets = [...outline.commonTableOf].filter(([name]) => name.kind === 'identifier');
    for (const query of new Set(sets.map(([, table]) => table.query)))
      for (const select of selectsOf(query)) this.#uses.delete(select);
  }

  /** Writes an expression of the table's own SELECT in terms of that table. */
  inline(expression: Expression, table: Reference<TableName>): Expression {
    return this.#inliner.inline(expression, table.scope, this.#valuesAround(table));
  }

  /** What a row must pass after the WHERE of the table's own SELECT. It holds only if the joins there keep the row as it is. */
  after(table: Reference<TableName>): Expression {
    return this.#after(table.scope, this.#valuesAround(table));
  }

  #valuesAround(table: Reference<TableName>): ColumnValue {
    const source = sourceOf(table);
    return this.#valuesIn({ scope: table.scope, source }, (name) => this.#anyValue(source, name));
  }

  /** The columns of the other tables in that SELECT are unknown, unless they are constants. */
  #valuesIn({ scope, source }: Use, columns: Columns): ColumnValue {
    return (other, name) => {
      if (other === source) return this.#isConvertedByUsing(name, scope) ? UNKNOWN : columns(name);
      const { query } = other;
      if (query === undefined) return this.#anyValue(other, name) && UNKNOWN;
      const select = firstSelectOf(query);
      const position = this.#outputs.positionOf(select, name);
      if (position === undefined) return undefined;
      if (this.#inliner.oneRowScope(query) === undefined || !isKeptAsItIs(other, scope)) return UNKNOWN;
      const value = this.#outputs.valueAt(select, position, () => UNKNOWN);
      return isConstant(value) ? value : UNKNOWN;
    };
  }

  /** USING converts a column to a type that both sides share. */
  #isConvertedByUsing(name: string, { select, sources }: Scope): boolean {
    if (!this.#inliner.spend(select.joins.length / 16)) return true;
    const isUsed = select.joins.some(
      (join) => join.kind === 'join' && join.using?.some(({ parts }) => parts.includes(name)),
    );
    if (!isUsed) return false;
    return !haveOneType(sources.flatMap((source) => this.#anyValue(source, name) ?? []));
  }

  #after(scope: Scope, columnValue: ColumnValue): Expression {
    const { select } = scope;
    // A group's key has one value in all its rows. Totals have rows of every group.
    const form = select.groupBy?.form ?? 'plain';
    if (select.hasTotals || (form !== 'plain' && form !== 'all')) return UNKNOWN;
    const conditions =
      select.having === undefined ? [] : [this.#inliner.inline(select.having, scope, columnValue)];
    const uses = this.#uses.get(select);
    if (uses !== undefined && this.#passesRowByRow(scope)) {
      const inEachUse = (): Expression[] => uses.map((use) => this.#inUse(use, select, columnValue));
      conditions.push(this.#inliner.within(uses.length, () => call('or', inEachUse(), 0)));
    }
    return call('and', conditions, 0);
  }

  #inUse(use: Use, select: Select, inner: ColumnValue): Expression {
    const { scope, source } = use;
    const columns = this.#columnsOf(source.query as Query, select, inner);
    const columnValue = this.#valuesIn(use, columns);
    return this.#inliner.within(1 + scope.sources.length, () => {
      const conditions = filtersOf(source, scope).map((each) =>
        this.#inliner.inline(each, scope, columnValue),
      );
      if (isKeptAsItIs(source, scope)) conditions.push(this.#after(scope, columnValue));
      return call('and', conditions, 0);
    });
  }

  /** The columns of `query` in the rows that come from one of its SELECTs. */
  #columnsOf(query: Query, select: Select, inner: ColumnValue): Columns {
    return (name) => {
      const position = this.#outputs.positionOf(firstSelectOf(query), name);
      if (position === undefined) return undefined;
      const isConverted = query.kind === 'compound' && !this.#hasOneType(query, position);
      return isConverted ? UNKNOWN : this.#outputs.valueAt(select, position, inner);
    };
  }

  /** A union converts each column to a common type, in which a condition may mean something else. */
  #hasOneType(query: Query, position: number): boolean {
    const known = this.#hasOneTypeAt.get(query) ?? new Map<number, boolean>();
    this.#hasOneTypeAt.set(query, known);
    if (!known.has(position)) {
      const values = selectsOf(query).map((select) =>
        this.#outputs.valueAt(select, position, this.#anyValue),
      );
      known.set(position, haveOneType(values));
    }
    return known.get(position) as boolean;
  }

  /** A column in terms of whichever stored tables it comes from. */
  readonly #anyValue: ColumnValue = ({ table, query }, name) => {
    if (query !== undefined) return this.#columnsOf(query, firstSelectOf(query), this.#anyValue)(name);
    const schema = this.#schemas.get(table as TableName);
    if (schema === undefined) return UNKNOWN;
    const column = schema.columnOf(name);
    return column === undefined ? undefined : columnNamed(column);
  };

  #passesRowByRow(scope: Scope): boolean {
    const { select } = scope;
    const known = this.#isRowByRow.get(select);
    if (known !== undefined) return known;
    const { limit, limitBy, orderBy } = select;
    const isCoupled =
      (limit ?? limitBy) !== undefined ||
      orderBy.some(({ fill }) => fill !== undefined) ||
      mayCall(scope, ({ over }) => over !== undefined, this.#budget);
    this.#isRowByRow.set(select, !isCoupled);
    return !isCoupled;
  }
}

function selectsOf(query: Query): Select[] {
  if (query.kind === 'select') return [query];
  return [query.first, ...query.rest.map(([, later]) => later)].flatMap(selectsOf);
}

/** Whether these inlined expressions are sure to have the same type. */
function haveOneType(values: readonly Expression[]): boolean {
  const keys = new Set(values.map((value) => (value.kind === 'string' ? 'String' : typeKeyOf(value))));
  return keys.size === 1 && !keys.has(undefined);
}

/** Expressions with the same key have the same type. It spells out literals, which can decide a type, as a time zone does. */
function typeKeyOf(node: Expression): string | undefined {
  if (node.kind === 'identifier') return BUILT_IN_COLUMNS.get(node.parts[0]);
  if (node.kind === 'string') return JSON.stringify(node.value);
  if (node.kind === 'number') return node.text;
  if (node.kind !== 'call') return undefined;
  const keys = node.args.map(typeKeyOf);
  return keys.includes(undefined) ? undefined : `${node.name}(${keys})`;
}
