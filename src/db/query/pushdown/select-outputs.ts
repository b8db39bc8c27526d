/** The columns that a SELECT gives to the query around it, as far as that is sure. */

import type { Budget } from '../../sql/budget.js';
import { firstSelectOf, type Outline, type Scope, type Source } from '../../sql/outline.js';
import type { Expression, Select, Star, TableName } from '../../sql/syntax.js';
import { type ColumnValue, type Inliner, UNKNOWN } from '../inliner.js';
import type { TableSchema } from '../table-schema.js';

interface Output {
  /** Those that the engine may give it. None if it is named after its expression. */
  readonly names: readonly string[];
  /** Absent for a column that a `*` takes from the first table. */
  readonly item?: Expression;
}

/** Stands for the position of a column that may be there, but is not sure. */
const UNSURE_POSITION = -1;

export class SelectOutputs {
  readonly #outline: Outline;
  readonly #schemas: ReadonlyMap<TableName, TableSchema>;
  readonly #inliner: Inliner;
  readonly #budget: Budget;
  /** Undefined for a SELECT whose columns are not sure. */
  readonly #known = new Map<Select, readonly Output[] | undefined>();

  constructor(
    outline: Outline,
    schemas: ReadonlyMap<TableName, TableSchema>,
    inliner: Inliner,
    budget: Budget,
  ) {
    this.#outline = outline;
    this.#schemas = schemas;
    this.#inliner = inliner;
    this.#budget = budget;
  }

  /** Undefined only if the SELECT surely has no such column. */
  positionOf(select: Select, name: string): number | undefined {
    const outputs = this.#outputsOf(select);
    if (outputs === undefined || !this.#inliner.spend(outputs.length / 32)) return UNSURE_POSITION;
    const isNamed = ({ names }: Output): boolean => names.includes(name);
    const position = outputs.findIndex(isNamed);
    if (position >= 0) return position === outputs.findLastIndex(isNamed) ? position : UNSURE_POSITION;
    // The engine names other columns after their expressions, as in `count()`.
    return /^[A-Za-z_][\w.]*$/.test(name) ? undefined : UNSURE_POSITION;
  }

  valueAt(select: Select, position: number, columnValue: ColumnValue): Expression {
    const scope = this.#outline.scopes.get(select) as Scope;
    const output = this.#outputsOf(select)?.[position];
    if (output === undefined) return UNKNOWN;
    if (output.item !== undefined) return this.#inliner.inline(output.item, scope, columnValue);
    const name = output.names[0] as string;
    if (scope.aliases.has(name)) return UNKNOWN;
    return this.#inliner.within(1, () => columnValue(scope.sources[0] as Source, name) ?? UNKNOWN);
  }

  #outputsOf(select: Select): readonly Output[] | undefined {
    if (!this.#known.has(select)) {
      const scope = this.#outline.scopes.get(select) as Scope;
      const lists = select.items.map((item) =>
        item.kind === 'star' ? this.#expand(item, scope) : [outputOfItem(item, scope)],
      );
      this.#known.set(select, lists.includes(undefined) ? undefined : (lists as Output[][]).flat());
    }
    return this.#known.get(select);
  }

  /** In a join, the engine may rename, reorder or replace columns. Only those of `first.*`, beside one other table, are sure. */
  #expand({ qualifier, except, transform }: Star, { select, sources: [first] }: Scope): Output[] | undefined {
    if (transform !== undefined) return undefined;
    const [join, secondJoin] = select.joins;
    const isOfFirst = qualifier === undefined ? join === undefined : qualifier === first?.qualifier;
    const isPlain = secondJoin === undefined && join?.kind !== 'array-join' && join?.using === undefined;
    const columns = first && isOfFirst && isPlain ? this.#starOf(first) : undefined;
    if (columns === undefined) return undefined;
    this.#budget.spend(columns.length);
    const excepted = new Set(except);
    return columns.filter((name) => !excepted.has(name)).map((name) => ({ names: [name] }));
  }

  #starOf({ table, query }: Source): readonly string[] | undefined {
    if (query === undefined) return this.#schemas.get(table as TableName)?.star();
    const outputs = this.#outputsOf(firstSelectOf(query));
    if (!outputs?.every(({ names }) => names.length === 1)) return undefined;
    const names = outputs.flatMap((output) => output.names);
    return new Set(names).size === names.length ? names : undefined;
  }
}

function outputOfItem(item: Expression, { sources }: Scope): Output {
  if (item.kind === 'alias') return { names: [item.name], item };
  if (item.kind !== 'identifier') return { names: [], item };
  const { parts } = item;
  const isOfFirst = parts.length === 2 && sources.length <= 2 && parts[0] === sources[0]?.qualifier;
  if (parts.length === 1 || isOfFirst) return { names: parts.slice(-1), item };
  // The engine may keep the table's name in the column's.
  return { names: [0, 1, -1].map((from) => parts.slice(from).join('.')), item: UNKNOWN };
}
