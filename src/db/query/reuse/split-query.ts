/**
 * Splits an aggregation of one table in two. The *partial* query turns rows into a state for each group and aggregate, and the
 * *final* one merges such states, from wherever they come:
 *
 *   query    SELECT lower(path) AS page, sum(bytes) / 1024 FROM web GROUP BY page ORDER BY page
 *   partial  SELECT lower(path) AS _key_0, sumState(bytes) AS _state_0 FROM (…) GROUP BY _key_0
 *   final    SELECT _key_0 AS page, sumMerge(_state_0) / 1024 FROM (…) GROUP BY _key_0 ORDER BY _key_0
 */

import { quoteName } from '../../../base/engine/quote.js';
import { findFunction } from '../../sql/functions.js';
import { guardIntegerSum } from '../../sql/integer-sums.js';
import { stepsOf } from '../../sql/limits.js';
import { printConstant, printQuery } from '../../sql/printer.js';
import {
  type Call,
  call,
  type Expression,
  numberLiteral,
  type Query,
  type Select,
} from '../../sql/syntax.js';
import { descendantsOf, termsOf } from '../../sql/walk.js';
import { ORDER_FREE_AGGREGATES } from './repeatable.js';

/** Aliases can refer to aliases, and so multiply a tree. */
const INLINED_STEPS_MAX = 5000;
/** The split's own names, which the query must not use. */
const OWN_NAME = /^_(key|state|edge)_/;
/** Marks the place of the table in printed SQL. */
const TABLE_MARK = '\0';

/** The SQL before the SELECT that a query reads from, and after it. */
type Around = readonly string[];

export interface SplitQuery {
  readonly partial: Around;
  readonly merged: Around;
  readonly finalItems: readonly string[];
  readonly finalEnd: string;
}

export const partialSql = ({ partial }: SplitQuery, rowsSql: string): string => partial.join(rowsSql);

/** Merges states into fewer states of the same kind. */
export const mergedSql = ({ merged }: SplitQuery, statesSql: string): string => merged.join(statesSql);

export function finalSql(split: SplitQuery, statesSql: string, columnNames: readonly string[]): string {
  const list = split.finalItems.map((sql, at) => `${sql} AS ${quoteName(columnNames[at] as string)}`);
  return `SELECT ${list.join(', ')} FROM (${statesSql}${split.finalEnd}`;
}

class CannotSplit extends Error {}

function insist(condition: boolean): asserts condition {
  if (!condition) throw new CannotSplit();
}

const identifier = (name: string): Expression => ({ kind: 'identifier', parts: [name], at: 0 });
const named = (value: Expression, name: string): Expression => ({ kind: 'alias', name, value, at: 0 });
const isAggregate = (node: Expression | Query): node is Call =>
  node.kind === 'call' && findFunction(node.name)?.kind === 'aggregate';
const hasAggregate = (node: Expression): boolean => [...descendantsOf(node)].some(isAggregate);
const hasColumn = (node: Expression): boolean =>
  [...descendantsOf(node)].some(({ kind }) => kind === 'identifier');

/** Undefined for a query of any other form. The terms of its WHERE at the positions `liftedTerms` are left out. */
export function splitQuery(
  query: Query,
  liftedTerms: readonly number[],
  integerColumns: readonly string[],
  nowMs: number,
): SplitQuery | undefined {
  try {
    insist(query.kind === 'select' && isPlain(query));
    return new Splitter(query, new Set(integerColumns), nowMs).split(liftedTerms);
  } catch (error) {
    if (error instanceof CannotSplit) return undefined;
    throw error;
  }
}

function isPlain(select: Select): boolean {
  const { from, joins, windows, groupBy, orderBy } = select;
  return (
    from?.kind === 'table' &&
    joins.length + windows.length === 0 &&
    !(select.isDistinct || select.hasTotals || select.qualify || select.interpolate) &&
    select.with.every(({ kind }) => kind === 'alias') &&
    ['plain', 'all'].includes(groupBy?.form ?? 'plain') &&
    orderBy.every(({ fill }) => fill === undefined)
  );
}

/** The name to which `State` and `Merge` are added. */
function aggregateName({ name: written, isDistinct }: Call): string {
  const name = findFunction(written)?.name ?? '';
  if (isDistinct ? name === 'count' : name === 'countDistinct') return 'uniqExact';
  insist(!isDistinct && ORDER_FREE_AGGREGATES.has(name.replace(/If$/, '')));
  return name;
}

class Splitter {
  readonly #select: Select;
  readonly #integerColumns: ReadonlySet<string>;
  readonly #nowMs: number;
  readonly #aliases = new Map<string, Expression>();
  /** Both by their SQL. The position of each gives its name. */
  readonly #keys = new Map<string, Expression>();
  readonly #aggregates = new Map<string, Call>();
  #steps = 0;

  constructor(select: Select, integerColumns: ReadonlySet<string>, nowMs: number) {
    this.#integerColumns = integerColumns;
    this.#select = select;
    this.#nowMs = nowMs;
    for (const node of descendantsOf(select)) {
      if (node.kind !== 'alias') continue;
      insist((this.#aliases.get(node.name) ?? node.value) === node.value);
      this.#aliases.set(node.name, node.value);
    }
  }

  split(liftedTerms: readonly number[]): SplitQuery {
    const select = this.#select;
    const items = select.items.map((item) => this.#inline(item));
    for (const key of this.#findKeys(items)) this.#keys.set(this.#print(key), key);
    const finalItems = items.map((item) => this.#print(this.#overStates(item)));
    const keyNames = [...this.#keys.keys()].map((_, at) => identifier(`_key_${at}`));
    const grouped: Select = {
      ...select,
      with: [],
      items: [],
      where: undefined,
      groupBy: keyNames.length > 0 ? { form: 'plain', lists: [keyNames] } : undefined,
      having: undefined,
      orderBy: [],
      limitBy: undefined,
      limit: undefined,
    };
    const [, finalEnd = ''] = this.#printAround({ ...grouped, ...this.#finalClauses() });

    const aggregates = [...this.#aggregates.values()];
    insist(keyNames.length + aggregates.length > 0);
    const terms = select.where === undefined ? [] : termsOf(select.where);
    const kept = terms.filter((_, at) => !liftedTerms.includes(at)).map((term) => this.#inline(term));
    const partial = this.#printAround({
      ...grouped,
      items: [
        ...[...this.#keys.values()].map((key, at) => named(key, `_key_${at}`)),
        ...aggregates.map((each, at) => named({ ...each, name: `${each.name}State` }, `_state_${at}`)),
      ],
      where: kept.length > 0 ? call('and', [...kept, numberLiteral('1', 0)], 0) : undefined,
    });
    const merges = aggregates.map((each, at) => named(mergeCall(each, at, 'MergeState'), `_state_${at}`));
    const merged = this.#printAround({ ...grouped, items: [...keyNames, ...merges] });
    return { partial, merged, finalItems, finalEnd };
  }

  #findKeys(items: readonly Expression[]): Expression[] {
    const { groupBy } = this.#select;
    const keys =
      groupBy?.form === 'all'
        ? items.filter((item) => !hasAggregate(item))
        : (groupBy?.lists[0] ?? []).map((key) =>
            key.kind === 'number' ? (items[Number(key.text) - 1] ?? key) : this.#inline(key),
          );
    // A constant is no longer one once it has been through a file, and some functions take only constants.
    insist(keys.every(hasColumn));
    return keys;
  }

  #finalClauses(): Pick<Select, 'having' | 'orderBy' | 'limitBy' | 'limit'> {
    const { having, orderBy, ordersByAll, limitBy, limit } = this.#select;
    const rewrite = (node: Expression): Expression => {
      const rewritten = this.#overStates(this.#inline(node));
      // A number in the place of an alias would be taken for the position of a column.
      insist(rewritten.kind !== 'number' || node.kind === 'number');
      return rewritten;
    };
    const counts = [limit?.count, limit?.offset, limitBy?.count, limitBy?.offset];
    insist(counts.every((count) => count === undefined || count.kind === 'number'));
    return {
      having: having && rewrite(having),
      orderBy: ordersByAll ? orderBy : orderBy.map((each) => ({ ...each, value: rewrite(each.value) })),
      limitBy: limitBy && { ...limitBy, by: limitBy.by.map(rewrite) },
      limit,
    };
  }

  /** Writes the aliases out, so that each name is a column. `within` has the aliases that `node` is part of, innermost first. */
  #inline(node: Expression, within: readonly string[] = []): Expression {
    this.#steps += stepsOf(node) + within.length;
    insist(this.#steps <= INLINED_STEPS_MAX && node.kind !== 'lambda' && node.kind !== 'subquery');
    if (node.kind === 'alias') {
      insist(!OWN_NAME.test(node.name));
      return this.#inline(node.value, [node.name, ...within]);
    }
    if (node.kind === 'identifier') {
      const name = node.parts.join('.');
      const value = this.#aliases.get(name);
      insist(!node.parts.some((part) => OWN_NAME.test(part)));
      insist(node.parts.length === 1 || (value === undefined && !this.#aliases.has(node.parts[0])));
      // Inside `f(x) AS x`, `x` is the column.
      if (value === undefined || name === within[0]) return node;
      insist(!within.includes(name));
      return this.#inline(value, [name, ...within]);
    }
    insist(node.kind !== 'star');
    if (node.kind !== 'call') return node;
    const { name, kind } = findFunction(node.name) ?? {};
    insist(kind !== 'syntax' && name !== 'arrayJoin' && node.over === undefined && node.nulls === undefined);
    insist((name !== 'in' && name !== 'notIn') || node.args[1]?.kind !== 'identifier');
    const countsAll = name === 'count' && !node.isDistinct && node.args[0]?.kind === 'star';
    const inline = (each: Expression): Expression => this.#inline(each, within);
    const inlined = {
      ...node,
      args: countsAll ? [] : node.args.map(inline),
      parameters: node.parameters?.map(inline),
    };
    // Here, so that the wide sum gets states of its own, and is compared only once all are merged.
    const guarded = guardIntegerSum(inlined, this.#integerColumns);
    if (guarded !== undefined) this.#steps += [...descendantsOf(guarded)].length;
    return guarded ?? inlined;
  }

  /** The same value, computed from the keys and the states. */
  #overStates(node: Expression): Expression {
    const keyAt = [...this.#keys.keys()].indexOf(this.#print(node));
    if (keyAt >= 0) return identifier(`_key_${keyAt}`);
    insist(node.kind !== 'identifier');
    if (node.kind !== 'call') return node;
    if (findFunction(node.name)?.kind !== 'aggregate')
      return { ...node, args: node.args.map((arg) => this.#overStates(arg)) };
    const aggregate = { ...call(aggregateName(node), node.args, 0), parameters: node.parameters };
    const sql = this.#print(aggregate);
    this.#aggregates.set(sql, aggregate);
    return mergeCall(aggregate, [...this.#aggregates.keys()].indexOf(sql), 'Merge');
  }

  #print(node: Expression): string {
    return printConstant(node, this.#nowMs);
  }

  #printAround(select: Select): Around {
    const context = { nowMs: this.#nowMs, commonTableOf: new Map(), hiddenFrom: new Map() };
    return printQuery(select, { ...context, tableSql: () => TABLE_MARK }).split(TABLE_MARK);
  }
}

function mergeCall(aggregate: Call, position: number, ending: 'Merge' | 'MergeState'): Call {
  return { ...aggregate, name: aggregate.name + ending, args: [identifier(`_state_${position}`)] };
}
